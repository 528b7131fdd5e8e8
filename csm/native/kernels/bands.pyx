# cython: cdivision=True
"""Run several layers over an image a band of lines at a time, so that what passes between them
never leaves a thread's own cache."""

from libc.string cimport memmove, memset

from csm.native.core.kernel cimport divide_up, round_up


cdef enum:
    _MOST_LAYERS = 8
    OPERANDS = 6
    BAND_BYTES = 256 * 1024

MOST_LAYERS = _MOST_LAYERS


cdef class ByLines(Kernel):
    """A kernel with `Epilogue`'s operands that can compute just some lines of a batch of images."""

    cdef Span lines_read(self, Span written) noexcept nogil:
        """Of operand 1, for lines of one image."""
        return written

    cdef void run_lines(
        self, char** operands, Span span, Py_ssize_t lines, char* scratch
    ) noexcept nogil:
        """`lines` is how many the output has in all."""


cdef struct Layer:
    void* kernel
    Py_ssize_t lines, line_bytes, band_offset


cdef class Bands(Kernel):
    """`layers` has each kernel and the [batch, height, width, channels] of its output.

    The operands are the last one's output, and then the five inputs of each. A task computes
    for itself the few lines that it shares with the one before, unless its thread did that one too.
    """

    cdef list kernels
    cdef Layer layers[_MOST_LAYERS]
    cdef Py_ssize_t last, height, step, held_offset

    def __init__(self, *, layers, tasks):
        assert 1 < len(layers) <= _MOST_LAYERS
        cdef ByLines kernel
        self.kernels, self.last, self.tasks = [], len(layers) - 1, tasks
        for index, (kernel, (batch, self.height, width, channels)) in enumerate(layers):
            self.kernels.append(kernel)
            self.layers[index] = Layer(<void*>kernel, batch * self.height, 4 * width * channels, 0)
            self.flops += kernel.flops
            self.scratch_bytes = max(self.scratch_bytes, round_up(kernel.scratch_bytes, 64))
        self.step = 1
        while self.step < self.height and sum(self._band_sizes(self.step + 1)) <= BAND_BYTES:
            self.step += 1
        for index, size in enumerate(self._band_sizes(self.step)):
            self.layers[index].band_offset = self.scratch_bytes
            self.scratch_bytes += round_up(size, 64)
        self.held_offset = self.scratch_bytes  # which lines each band holds
        self.scratch_bytes += self.last * sizeof(Span)

    cdef list _band_sizes(self, Py_ssize_t step):
        """The most bytes of each layer's output that any `step` lines of the last one's need."""
        cdef Span spans[_MOST_LAYERS]
        cdef Py_ssize_t most[_MOST_LAYERS]
        cdef Py_ssize_t first, index
        for index in range(self.last):
            most[index] = 0
        for first in range(self.height):
            self._trace_back(Span(first, min(first + step, self.height)), spans)
            for index in range(self.last):
                most[index] = max(most[index], spans[index].end - spans[index].first)
        return [most[index] * self.layers[index].line_bytes for index in range(self.last)]

    cdef void _trace_back(self, Span wanted, Span* spans) noexcept nogil:
        cdef Py_ssize_t index
        spans[self.last] = wanted
        for index in range(self.last, 0, -1):
            spans[index - 1] = spans[index]
            if spans[index].first < spans[index].end:
                spans[index - 1] = (<ByLines>self.layers[index].kernel).lines_read(spans[index])

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        memset(scratch + self.held_offset, 0, self.last * sizeof(Span))
        return self.run_next(operands, task, scratch)

    cdef bint run_next(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Span spans[_MOST_LAYERS]
        cdef Py_ssize_t lines = self.layers[self.last].lines
        cdef Py_ssize_t end = lines * (task + 1) // self.tasks, stop
        cdef Span band = Span(0, lines * task // self.tasks)
        while band.end < end:
            stop = min(end, round_up(band.end + 1, self.height))
            band.first = band.end
            band.end += divide_up(stop - band.first, divide_up(stop - band.first, self.step))
            self._trace_back(band, spans)
            self._run_band(operands, spans, <Span*>(scratch + self.held_offset), scratch)
        return True

    cdef void _run_band(
        self, char** operands, const Span* spans, Span* held, char* scratch
    ) noexcept nogil:
        cdef char* own[OPERANDS]
        cdef char* band
        cdef const Layer* layer
        cdef Span missing
        cdef Py_ssize_t index, place
        own[0] = operands[1]
        for index in range(self.last + 1):
            layer, missing, own[1] = &self.layers[index], spans[index], own[0]
            for place in range(2, OPERANDS):
                own[place] = operands[index * (OPERANDS - 1) + place]
            if index == self.last:
                own[0] = operands[0]
            else:
                # The kernel is told where the whole image would start, and touches only the band.
                band = scratch + layer.band_offset
                own[0] = band - missing.first * layer.line_bytes
                if held[index].first <= missing.first < held[index].end <= missing.end:
                    memmove(
                        band,
                        band + (missing.first - held[index].first) * layer.line_bytes,
                        (held[index].end - missing.first) * layer.line_bytes,
                    )
                    missing.first = held[index].end
                held[index] = spans[index]
            if missing.first < missing.end:
                (<ByLines>layer.kernel).run_lines(own, missing, layer.lines, scratch)
