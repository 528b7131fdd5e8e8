cdef extern from "float_mode.h" nogil:
    ctypedef struct FloatMode "csm_float_mode":
        pass

    enum:
        KEEP_DENORMALS "CSM_KEEP_DENORMALS"
        FLUSH_DENORMALS "CSM_FLUSH_DENORMALS"

    FloatMode standard_floats "csm_standard_floats"(int flushes)
    void restore_floats "csm_restore_floats"(FloatMode host)
