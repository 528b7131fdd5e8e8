# cython: cdivision=True
"""Winograd's method with its products in int16. Each point of a tile has scales of its own.

The operands are `Winograd`'s, with what `narrow_filter` gives for the transformed filter.
"""

from libc.math cimport isnan

from csm.native.core.isa cimport Blocks, Microkernels, ProductJob, WinogradJob, microkernels
from csm.native.core.kernel cimport Pool
from csm.native.kernels.narrowing cimport IntegerLayout
from csm.native.kernels.winograd cimport ALL_SUSPECT, POINTS, Winograd

import numpy as np

from csm.native.core.alignment import aligned_empty
from csm.native.kernels.packing import unpack
from csm.native.kernels.winograd import transform_filter

cdef const Microkernels* micro = microkernels()
# More than the magnitudes in a window of rows that could be narrowed can add up to.
cdef double LEAST_CEILING = 1e30
cdef int FILTERS_AT_ONCE = 64  # a whole number of panels


def narrow_filter(weights, Pool pool not None):
    """Of [3, 3, channels, filters], a few panels at a time: their floats are twice as large."""
    *_, channels, filters = weights.shape
    cdef IntegerLayout layout = IntegerLayout("int16", POINTS, channels, filters)
    panels, is_usable = aligned_empty((layout.flag_offset + 1,), np.dtype(np.uint8)), True
    for first in range(0, filters, FILTERS_AT_ONCE):
        some = np.ascontiguousarray(weights[..., first : first + FILTERS_AT_ONCE])
        floats = transform_filter(some, pool)
        points = np.empty((1, POINTS * channels, some.shape[-1]), np.float32)
        unpack(floats[:-1], points)
        part = IntegerLayout("int16", POINTS, channels, some.shape[-1]).narrowed(points[0], pool)
        panels[first * layout.column_bytes :][: len(part) - 1] = part[:-1]
        is_usable &= bool(part[-1] and floats[-1] >= LEAST_CEILING)
    panels[-1] = is_usable
    return panels


cdef class IntegerWinograd(Winograd):
    cdef IntegerLayout layout
    cdef Blocks points  # the layout's rows, as far apart as a tile's points are

    def __init__(self, image_shape, window, filters, epilogue, threads):
        self.layout = IntegerLayout("int16", POINTS, image_shape[3], filters)
        self.tile_step = self.layout.row_words
        self.column_bytes = self.layout.column_bytes // POINTS
        self._configure(image_shape, window, filters, epilogue, threads)
        self.points = self.layout.blocks
        self.points.row_words = self.input_step

    cdef int _transform(self, WinogradJob* job, const char* weights, float* spare) noexcept nogil:
        if not weights[self.layout.flag_offset]:
            return ALL_SUSPECT
        cdef float* rows = job.points
        cdef float scales = 0
        cdef Py_ssize_t point
        job.points, job.point_step = spare, self.sum_step
        micro.image_to_points(job)
        micro.integers.narrow_rows(rows, spare, self.sum_step, POINTS, &self.points)
        for point in range(POINTS):
            scales += rows[point * self.input_step + self.points.header]
        return ALL_SUSPECT if isnan(scales) else 0

    cdef void _multiply_point(self, ProductJob* job) noexcept nogil:
        micro.integers.multiply(job, &self.layout.blocks)
