cdef extern from "hints.h" nogil:
    void populate "csm_populate"(void* start, size_t size)
    void prefer_huge_pages "csm_prefer_huge_pages"(void* start, size_t size)
    enum: CSM_COARSE_CLOCK
