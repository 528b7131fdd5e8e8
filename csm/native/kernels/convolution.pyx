# cython: cdivision=True, boundscheck=False
"""Convolution, as a product that finds its rows through a table of pointers."""

cimport numpy as cnp
from libc.string cimport memcpy

from csm.native.core.isa cimport Microkernels, ProductJob, microkernels
from csm.native.core.kernel cimport round_up
from csm.native.kernels.product cimport Product

import math

import numpy as np

cnp.import_array()

cdef const Microkernels* micro = microkernels()

cdef enum:
    # With fewer channels than this, each row of a window is one tap, so that taps are not tiny.
    SHALLOW_CHANNELS = 16


cdef class Convolution(Product):
    """Over a channels-last image with up to three spatial axes. Padding is a pointer to zeros.

    The filter, [taps, channels of a group, filters], is contiguous or packed group by group.
    """

    cdef Py_ssize_t image[3]
    cdef Py_ssize_t sizes[3]
    cdef Py_ssize_t strides[3]
    cdef Py_ssize_t dilations[3]
    cdef Py_ssize_t before[3]
    cdef Py_ssize_t output[3]
    cdef Py_ssize_t room[3]  # the last corner at which a window is wholly inside
    cdef Py_ssize_t channels, tap_pixels
    cdef cnp.ndarray zeros, tap_offsets

    def __init__(
        self, image_shape, window, filters, epilogue, threads, groups, packed, dtype="float32"
    ):
        self._set_dtype(dtype)
        channels, group_filters = image_shape[-1], filters // groups
        flat = (1,) * (5 - len(image_shape))
        self.image, self.channels = flat + image_shape[1:-1], channels * self.span
        self.sizes, self.strides = flat + window.sizes, flat + window.strides
        self.dilations, self.output = flat + window.dilations, flat + window.output
        self.before = (0,) * len(flat) + window.before
        for axis in range(3):
            self.room[axis] = self.image[axis] - 1 - (self.sizes[axis] - 1) * self.dilations[axis]
        joins_pixels = self.channels < SHALLOW_CHANNELS and groups == self.dilations[2] == 1
        self.tap_pixels = self.sizes[2] if joins_pixels else 1
        self.sizes[2] //= self.tap_pixels
        self.taps = self.sizes[0] * self.sizes[1] * self.sizes[2]
        self.depth = self.tap_pixels * channels // groups
        self.zeros = np.zeros(self.depth * self.span, np.float32)
        self.tap_offsets = self._offsets_of_taps()

        self.rows = image_shape[0] * math.prod(window.output)
        self.columns = group_filters * self.span
        self.out_stride, self.out_step = filters * self.span, self.columns
        self.channel_step = self.columns
        self.packed, self.right_row_stride, self.right_column_stride = packed, filters, 1
        packed_group = self.taps * self.depth * round_up(self.columns, micro.lanes) // self.span
        batch = [(groups, channels // groups, packed_group if packed else group_filters)]
        fresh_pixels = min(math.prod(window.strides), math.prod(window.sizes))
        tap_bytes = sizeof(void*) + (self.zeros.nbytes if self.tap_pixels > 1 else 0)
        row_floats = fresh_pixels * self.channels // groups + self.taps
        self._configure(batch, epilogue, row_floats, self.taps * tap_bytes, threads)

    cdef cnp.ndarray _offsets_of_taps(self):
        cdef cnp.ndarray offsets = np.empty(self.taps, np.intp)
        cdef Py_ssize_t* offset = <Py_ssize_t*>cnp.PyArray_DATA(offsets)
        cdef Py_ssize_t z, y, x
        for z in range(self.sizes[0]):
            for y in range(self.sizes[1]):
                for x in range(self.sizes[2]):
                    offset[0] = self._offset(
                        z * self.dilations[0], y * self.dilations[1], x * self.dilations[2]
                    )
                    offset += 1
        return offsets

    cdef inline Py_ssize_t _offset(self, Py_ssize_t z, Py_ssize_t y, Py_ssize_t x) noexcept nogil:
        return ((z * self.image[1] + y) * self.image[2] + x) * self.channels

    cdef void _locate_rows(
        self, ProductJob* job, const float* left, Py_ssize_t first, char* scratch
    ) noexcept nogil:
        cdef const Py_ssize_t* offsets = <Py_ssize_t*>cnp.PyArray_DATA(self.tap_offsets)
        cdef const float** table = <const float**>scratch
        cdef float* spare = <float*>(table + job.rows * self.taps)
        cdef Py_ssize_t row = 0, taps = self.taps, tap, line, x, z, y, column, run
        cdef const float* image
        cdef const float* corner
        cdef bint line_is_inside
        job.left, job.table, job.left_stride = NULL, table, taps
        while row < job.rows:
            line, column = (first + row) // self.output[2], (first + row) % self.output[2]
            y = line % self.output[1] * self.strides[1] - self.before[1]
            line //= self.output[1]
            z = line % self.output[0] * self.strides[0] - self.before[0]
            image = left + self._offset(line // self.output[0] * self.image[0], 0, 0)
            line_is_inside = 0 <= z <= self.room[0] and 0 <= y <= self.room[1]
            run = min(job.rows - row, self.output[2] - column)
            for column in range(column, column + run):
                x = column * self.strides[2] - self.before[2]
                if line_is_inside and 0 <= x <= self.room[2]:
                    corner = image + self._offset(z, y, x)
                    for tap in range(taps):
                        table[tap] = corner + offsets[tap]
                else:
                    spare = self._locate_edge(table, image, z, y, x, spare)
                table += taps
            row += run

    cdef float* _locate_edge(
        self, const float** table, const float* image, Py_ssize_t front, Py_ssize_t top,
        Py_ssize_t left, float* spare,
    ) noexcept nogil:
        """A window that reaches the padding. A tap that is only partly there is copied."""
        cdef const float* zeros = <float*>cnp.PyArray_DATA(self.zeros)
        cdef Py_ssize_t i, j, k, z, y, x, start, end, pixel_bytes = self.channels * sizeof(float)
        for i in range(self.sizes[0]):
            for j in range(self.sizes[1]):
                for k in range(self.sizes[2]):
                    z, y = front + i * self.dilations[0], top + j * self.dilations[1]
                    x = left + k * self.dilations[2]
                    start, end = max(x, 0), min(x + self.tap_pixels, self.image[2])
                    if not (0 <= z < self.image[0] and 0 <= y < self.image[1] and start < end):
                        table[0] = zeros
                    elif end - start == self.tap_pixels:
                        table[0] = image + self._offset(z, y, x)
                    else:
                        memcpy(spare, zeros, self.tap_pixels * pixel_bytes)
                        memcpy(
                            spare + (start - x) * self.channels,
                            image + self._offset(z, y, start),
                            (end - start) * pixel_bytes,
                        )
                        table[0], spare = spare, spare + self.depth * self.span
                    table += 1
        return spare
