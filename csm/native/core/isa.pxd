cdef extern from "micro/microkernels.h" nogil:
    ctypedef enum Format "csm_format":
        CSM_FLOAT32, CSM_FLOAT16, CSM_BFLOAT16, CSM_INT8, CSM_FLOAT64

    enum:
        CSM_ADD, CSM_MULTIPLY, CSM_ADD_RESIDUAL

    ctypedef struct Epilogue "csm_epilogue":
        unsigned steps
        const float* terms
        Py_ssize_t term_step
        const float* residual
        float lowest, highest

    ctypedef struct ProductJob "csm_product":
        Py_ssize_t rows, width, taps, depth
        const float* left
        const float** table
        Py_ssize_t left_stride, table_offset
        const float* panel
        Py_ssize_t panel_stride
        float* out
        Py_ssize_t out_stride
        bint resume
        const Epilogue* epilogue
        const float* upcoming
        Py_ssize_t upcoming_size

    ctypedef enum Packing "csm_packing":
        CSM_PAIRS, CSM_FUSED_PAIRS, CSM_NARROW_PAIRS, CSM_QUADS

    int csm_per_word(Packing)
    int csm_step_bytes(Packing)

    ctypedef struct Blocks "csm_blocks":
        Packing packing
        Py_ssize_t depth, length, header, row_words
        bint is_exact

    ctypedef struct IntegerKernels "csm_integer_kernels":
        bint has_dot_products() noexcept nogil
        bint pairs_pay
        void narrow_rows(float*, const float*, Py_ssize_t, Py_ssize_t, const Blocks*) noexcept nogil
        bint narrow_weights(
            char*, const float*, Py_ssize_t, Py_ssize_t, const Blocks*
        ) noexcept nogil
        void multiply(const ProductJob*, const Blocks*) noexcept nogil

    ctypedef enum WindowKind "csm_window_kind":
        CSM_WEIGHTED_SUM, CSM_AVERAGE, CSM_LARGEST

    ctypedef struct WindowJob "csm_window":
        WindowKind kind
        Py_ssize_t pixels, channels, tap_rows, tap_columns
        const float* source "in"
        Py_ssize_t pixel_step, row_step, column_step
        const float* weights
        Py_ssize_t weights_row_step
        float* out
        Epilogue epilogue
        float floor
        bint pads_first, pads_last

    ctypedef struct WinogradJob "csm_winograd":
        Py_ssize_t channels
        float* points
        Py_ssize_t point_step
        float* pixels
        Py_ssize_t row_step, column_step
        int top, bottom, left, right
        const Epilogue* epilogue

    enum:
        CSM_LARGEST_RADIX

    ctypedef struct FourierJob "csm_fourier":
        Py_ssize_t length, count
        bint is_real, is_inverse
        const float* source "in"
        float* out
        Py_ssize_t in_step, out_step, point_step
        const float* roots
        float* scratch

    ctypedef void (*Map "csm_map")(void*, const void**, Py_ssize_t, Py_ssize_t) noexcept nogil

    ctypedef struct NamedMap "csm_named_map":
        const char* name
        Map function

    ctypedef struct Microkernels "csm_microkernels":
        const char* name
        Py_ssize_t lanes, tile_rows, panel_width
        void multiply(const ProductJob*) noexcept nogil
        void multiply_row_widening(const ProductJob*, Format) noexcept nogil
        void multiply_by_columns(const ProductJob*) noexcept nogil
        void multiply_doubles(const ProductJob*) noexcept nogil
        void claim(float* out, Py_ssize_t stride, int rows) noexcept nogil
        void slide(const WindowJob*) noexcept nogil
        void slide_doubles(const WindowJob*) noexcept nogil
        void slide_three(const WindowJob*) noexcept nogil
        void filter_to_points(const WinogradJob*) noexcept nogil
        void image_to_points(const WinogradJob*) noexcept nogil
        void points_to_image(const WinogradJob*) noexcept nogil
        int suspect_windows(const WinogradJob*, float) noexcept nogil
        void transpose(
            float*, Py_ssize_t, const float*, Py_ssize_t, Py_ssize_t, Py_ssize_t
        ) noexcept nogil
        void copy_padded(float*, const float*, Py_ssize_t, Py_ssize_t, Py_ssize_t) noexcept nogil
        void fourier(const FourierJob*) noexcept nogil
        const IntegerKernels* integers
        const NamedMap* maps


cdef const Microkernels* microkernels() noexcept nogil
cdef Map find_map(str name) except NULL
