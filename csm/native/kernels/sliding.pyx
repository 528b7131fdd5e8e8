# cython: cdivision=True
"""Depthwise convolution and pooling. Its operands: out, image, filter, `Epilogue`'s."""

from libc.float cimport FLT_MAX

from csm.native.kernels.bands cimport ByLines, Span
from csm.native.kernels.epilogue_steps cimport EpilogueSteps, epilogue_at, steps_of
from csm.native.core.isa cimport (
    CSM_AVERAGE, CSM_LARGEST, CSM_WEIGHTED_SUM, Microkernels, WindowJob, WindowKind, microkernels,
)
from csm.native.core.kernel cimport count_tasks, divide_up

cdef const Microkernels* micro = microkernels()


cdef struct Axis:
    Py_ssize_t extent, size, stride, dilation, before, output


cdef struct Taps:
    # The taps that fall inside the image, and where the first of them does.
    Py_ssize_t first, count, position


cdef inline Taps _taps_inside(const Axis* axis, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t start = index * axis.stride - axis.before, first = 0, end = axis.size
    if start < 0:
        first = divide_up(-start, axis.dilation)
    if start + (end - 1) * axis.dilation >= axis.extent:
        end = divide_up(max(axis.extent - start, 0), axis.dilation)
    return Taps(first, max(end - first, 0), start + first * axis.dilation)


cdef class Sliding(ByLines):
    """Combines each window of a channels-last image, channel by channel, skipping the padding.

    With `pads_with_zeros`, the largest of a window that reaches the padding is at least zero.
    `dtype` is float32, or float64 with no epilogue.
    """

    cdef WindowKind kind
    cdef Axis down, across
    cdef Py_ssize_t channels, lines, last_whole, overhang
    cdef bint is_three_wide, pads_with_zeros, is_double
    cdef EpilogueSteps steps

    def __init__(
        self, kind, image_shape, window, epilogue, threads, pads_with_zeros=False, dtype="float32"
    ):
        kinds = {"weighted": CSM_WEIGHTED_SUM, "average": CSM_AVERAGE, "largest": CSM_LARGEST}
        self.kind, self.steps = kinds[kind], steps_of(epilogue)
        self.pads_with_zeros, self.is_double = pads_with_zeros, dtype == "float64"
        fields = ("extent", "size", "stride", "dilation", "before", "output")
        axes = zip(image_shape[1:3], *window)
        self.down, self.across = [dict(zip(fields, axis)) for axis in axes]
        self.channels = image_shape[3] * (2 if self.is_double else 1)  # in floats
        self.lines = image_shape[0] * self.down.output
        reach = (self.across.size - 1) * self.across.dilation
        room = self.across.extent + self.across.before - reach - 1
        self.last_whole = min(room // self.across.stride, self.across.output - 1)
        self.overhang = (self.across.output - 1) * self.across.stride - room
        self.is_three_wide = (
            self.kind == CSM_WEIGHTED_SUM and self.across.size == 3 and self.across.dilation == 1
            and self.across.stride <= 2 and 0 <= self.across.before <= 1 and self.overhang <= 1
            and self.channels % micro.lanes == 0 and not self.is_double
        )
        outputs = self.lines * self.across.output * image_shape[3]
        self.flops = 2.0 * outputs * self.down.size * self.across.size
        self.tasks = count_tasks(self.flops / micro.lanes, self.lines, threads)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t line
        for line in range(self.lines * task // self.tasks, self.lines * (task + 1) // self.tasks):
            self._slide_along(operands, line)
        return True

    cdef Span lines_read(self, Span written) noexcept nogil:
        cdef const Axis* down = &self.down
        cdef Py_ssize_t image = written.first // down.output
        cdef Py_ssize_t top = (written.first - image * down.output) * down.stride - down.before
        cdef Py_ssize_t bottom = top + (written.end - written.first - 1) * down.stride
        bottom += (down.size - 1) * down.dilation + 1
        top, bottom = min(max(top, 0), down.extent), min(max(bottom, 0), down.extent)
        return Span(image * down.extent + top, image * down.extent + bottom)

    cdef void run_lines(
        self, char** operands, Span span, Py_ssize_t lines, char* scratch
    ) noexcept nogil:
        cdef Py_ssize_t line
        for line in range(span.first, span.end):
            self._slide_along(operands, line)

    cdef void _slide_along(self, char** operands, Py_ssize_t line) noexcept nogil:
        cdef Taps columns, rows = _taps_inside(&self.down, line % self.down.output)
        cdef Py_ssize_t line_size = self.across.extent * self.channels, x = 0, offset
        cdef Py_ssize_t top = line // self.down.output * self.down.extent + rows.position
        cdef WindowJob job
        job.kind, job.channels, job.tap_rows = self.kind, self.channels, rows.count
        job.pixel_step = self.across.stride * self.channels
        job.row_step = self.down.dilation * line_size
        job.column_step = self.across.dilation * self.channels
        job.weights_row_step = self.across.size * self.channels
        while x < self.across.output:
            if self.is_three_wide:
                columns, job.pixels = Taps(0, 3, -self.across.before), self.across.output
            else:
                columns = _taps_inside(&self.across, x)
                job.pixels = self.last_whole + 1 - x if columns.count == self.across.size else 1
            job.tap_columns, job.floor = columns.count, -FLT_MAX
            if rows.count < self.down.size or columns.count < self.across.size:
                job.floor = 0 if self.pads_with_zeros else -FLT_MAX
            job.source = <float*>operands[1] + top * line_size + columns.position * self.channels
            job.weights = <float*>operands[2] + (
                rows.first * job.weights_row_step + columns.first * self.channels
            )
            offset = (line * self.across.output + x) * self.channels
            job.out = <float*>operands[0] + offset
            job.epilogue = epilogue_at(&self.steps, operands, 0, offset)
            if self.is_three_wide:
                job.pads_first, job.pads_last = self.across.before == 1, self.overhang == 1
                micro.slide_three(&job)
            elif self.is_double:
                micro.slide_doubles(&job)
            else:
                micro.slide(&job)
            x += job.pixels
