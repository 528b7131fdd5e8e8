/* Which optional instructions an arm64 CPU has. Only the kernel can tell. */
#ifndef CSM_ARM_FEATURES_H
#define CSM_ARM_FEATURES_H

#if defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#define CSM_ARM_HAS_CRC (!!(getauxval(AT_HWCAP) & HWCAP_CRC32))
#define CSM_ARM_HAS_DOT_PRODUCTS (!!(getauxval(AT_HWCAP) & HWCAP_ASIMDDP))
#elif defined(__APPLE__) /* every Mac with an arm64 CPU has both */
#define CSM_ARM_HAS_CRC 1
#define CSM_ARM_HAS_DOT_PRODUCTS 1
#else
#define CSM_ARM_HAS_CRC 0
#define CSM_ARM_HAS_DOT_PRODUCTS 0
#endif

#endif
