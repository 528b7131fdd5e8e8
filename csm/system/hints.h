/* Faster ways that Linux has. Elsewhere the result is the same without them. */
#ifndef CSM_HINTS_H
#define CSM_HINTS_H

#include <sys/mman.h>
#include <time.h>

#ifdef __linux__
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* newer than some headers; an old kernel just refuses */
#endif
#define csm_populate(start, size) ((void)madvise(start, size, MADV_POPULATE_WRITE))
#define csm_prefer_huge_pages(start, size) ((void)madvise(start, size, MADV_HUGEPAGE))
#define CSM_COARSE_CLOCK CLOCK_MONOTONIC_COARSE
#else
#define csm_populate(start, size) ((void)0)
#define csm_prefer_huge_pages(start, size) ((void)0)
#define CSM_COARSE_CLOCK CLOCK_MONOTONIC
#endif

#endif
