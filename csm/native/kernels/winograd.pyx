# cython: cdivision=True
"""Float32 3x3 convolution of stride 1 by Winograd's minimal filtering, in tiles of 2x2 outputs.

The method mixes a window's values before it weighs them, so each is rounded as if it met the
largest weight near it, and infinities cancel. That goes unseen where many values and weights share
in a sum. Every other output is a suspect, and is computed again directly.

The operands are out, image, what `transform_filter` gives, `Epilogue`'s, and the filter.
"""

cimport numpy as cnp
from libc.float cimport FLT_MAX
from libc.string cimport memcpy

from csm.native.kernels.bands cimport Span
from csm.native.kernels.epilogue_steps cimport epilogue_at, steps_of
from csm.native.core.isa cimport Epilogue, Microkernels, ProductJob, WinogradJob, microkernels
from csm.native.core.kernel cimport Kernel, Pool, count_tasks, divide_up, round_up
from csm.native.kernels.packing cimport rearranged

import numpy as np

from csm.native.kernels.convolution import Convolution

cnp.import_array()

cdef const Microkernels* micro = microkernels()

cdef enum:
    # Keeps a tile's points from falling into one set of the cache.
    STAGGER = 16
    # The transformed tiles of a task stay in the second-level cache.
    BLOCK_FLOATS = 64 * 1024
    FEWEST_TILES = 24


def transform_filter(cnp.ndarray weights, Pool pool not None):
    """A contiguous [3, 3, channels, filters], as panels that hold a matrix for each point.

    The last float is the ceiling: the most that a trusted window's magnitudes may add up to.
    """
    channels, filters = weights.shape[2], weights.shape[3]
    floats = POINTS * channels * round_up(filters, micro.lanes)
    panels = rearranged(_FilterTransform(channels, filters), weights, floats + 1, pool)
    panels[floats] = _ceiling(weights.reshape(-1, filters))
    return panels


cdef double _ceiling(columns):
    """Low enough that nothing overflows. Negative for filters that were designed, not learnt.

    One of a single sign must keep its sums' sign, and a masked one must not see what it masks.
    """
    lowest, highest = columns.min(0), columns.max(0)
    is_masked = (columns == 0).sum(0, np.int32) >= 0.1 * len(columns)
    is_designed = (lowest >= 0) | (highest <= 0) | is_masked
    largest = np.maximum(highest, -lowest)
    if not np.isfinite(largest).all() or (is_designed & (largest > 0)).any():
        return -1
    return FLT_MAX / (4 * POINTS * max(float(largest.max()), 1.0))


cdef class _FilterTransform(Kernel):
    cdef Py_ssize_t channels, filters

    def __init__(self, channels, filters):
        self.channels, self.filters = channels, filters
        self.tasks = divide_up(filters, micro.panel_width)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t channel, column = task * micro.panel_width
        cdef WinogradJob job
        job.top, job.bottom, job.left, job.right = 0, 3, 0, 3
        job.column_step = self.channels * self.filters
        job.row_step = 3 * job.column_step
        job.channels = min(micro.panel_width, self.filters - column)
        cdef Py_ssize_t padded = round_up(job.channels, micro.lanes)
        job.point_step = self.channels * padded
        for channel in range(self.channels):
            job.pixels = <float*>operands[1] + channel * self.filters + column
            job.points = <float*>operands[0] + column * POINTS * self.channels + channel * padded
            micro.filter_to_points(&job)
        return True


cdef class Winograd(Kernel):
    def __init__(self, image_shape, window, filters, epilogue, threads):
        self.tile_step = round_up(image_shape[3], micro.lanes)
        self.column_bytes = image_shape[3] * sizeof(float)
        self._configure(image_shape, window, filters, epilogue, threads)

    cdef _configure(self, image_shape, window, filters, epilogue, threads):
        batch, self.height, self.width, self.channels = image_shape
        self.filters, self.steps = filters, steps_of(epilogue)
        self.pad_top, self.pad_left = window.before
        self.out_height, self.out_width = window.output
        self.tiles_down = divide_up(self.out_height, 2)
        self.tiles_across = divide_up(self.out_width, 2)
        self.tiles = batch * self.tiles_down * self.tiles_across
        self.direct = Convolution(
            image_shape, window, filters, epilogue, threads=1, groups=1, packed=False
        )
        self.flops = self.direct.flops
        fitting = max(BLOCK_FLOATS // (POINTS * self.tile_step), FEWEST_TILES)
        self.tile_blocks = max(self.tiles // fitting, 1)
        if self.tile_blocks > threads:
            self.tile_blocks = min(round_up(self.tile_blocks, threads), self.tiles // 2)
        # Tasks that share tiles each transform them, so there are no more than threads need.
        panels = divide_up(filters, micro.panel_width)
        wanted = count_tasks(self.flops / (8 * micro.lanes), threads, threads)
        self.column_blocks = min(divide_up(wanted, self.tile_blocks), panels)
        self.tasks = self.tile_blocks * self.column_blocks
        block = divide_up(self.tiles, self.tile_blocks)
        self.input_step = block * self.tile_step + STAGGER
        self.sum_step = max(block * micro.panel_width, round_up(self.channels, STAGGER)) + STAGGER
        cdef Py_ssize_t points_bytes = POINTS * (self.input_step + self.sum_step) * sizeof(float)
        self.suspects_offset = max(points_bytes, self.direct.scratch_bytes)
        self.scratch_bytes = self.suspects_offset + block

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t block = task // self.column_blocks, part = task % self.column_blocks
        cdef Span tiles = Span(
            self.tiles * block // self.tile_blocks, self.tiles * (block + 1) // self.tile_blocks
        )
        cdef Span columns = Span(self._first_column(part), self._first_column(part + 1))
        cdef float* sums = <float*>scratch + POINTS * self.input_step
        cdef char* suspects = scratch + self.suspects_offset
        cdef int in_all = ALL_SUSPECT, in_any = 0
        cdef WinogradJob job
        cdef Py_ssize_t tile
        for tile in range(tiles.end - tiles.first):
            self._locate_input(&job, <float*>operands[1], tiles.first + tile)
            job.points = <float*>scratch + tile * self.tile_step
            suspects[tile] = self._transform(&job, operands[2], sums)
            in_all, in_any = in_all & suspects[tile], in_any | suspects[tile]
        if in_all != ALL_SUSPECT:
            self._finish_tiles(operands, tiles, columns, <float*>scratch)
        if in_any:
            self._redo_suspects(operands, tiles, columns, scratch)
        return True

    cdef Py_ssize_t _first_column(self, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t panels = divide_up(self.filters, micro.panel_width)
        return min(panels * part // self.column_blocks * micro.panel_width, self.filters)

    cdef Corner _corner(self, Py_ssize_t tile) noexcept nogil:
        cdef Py_ssize_t band = tile // self.tiles_across
        return Corner(
            band // self.tiles_down, band % self.tiles_down * 2, tile % self.tiles_across * 2
        )

    cdef Py_ssize_t _pixel(self, Corner at) noexcept nogil:
        return (at.image * self.out_height + at.y) * self.out_width + at.x

    cdef void _locate_input(self, WinogradJob* job, float* images, Py_ssize_t tile) noexcept nogil:
        cdef Corner at = self._corner(tile)
        cdef Py_ssize_t y = at.y - self.pad_top, x = at.x - self.pad_left
        job.channels, job.point_step = self.channels, self.input_step
        job.row_step, job.column_step = self.width * self.channels, self.channels
        job.pixels = images + (at.image * self.height + y) * job.row_step + x * job.column_step
        job.top, job.bottom = _within_tile(-y), _within_tile(self.height - y)
        job.left, job.right = _within_tile(-x), _within_tile(self.width - x)

    cdef int _transform(self, WinogradJob* job, const char* weights, float* spare) noexcept nogil:
        """Gives the tile's suspects. `spare` has room for its points, `sum_step` apart."""
        cdef Py_ssize_t size = POINTS * self.column_bytes * round_up(self.filters, micro.lanes)
        micro.image_to_points(job)
        return micro.suspect_windows(job, (<float*>(weights + size))[0])

    cdef void _finish_tiles(
        self, char** operands, Span tiles, Span columns, float* inputs
    ) noexcept nogil:
        cdef float* sums = inputs + POINTS * self.input_step
        cdef Py_ssize_t tile, column = columns.first, step = micro.panel_width
        while column < columns.end:
            self._multiply(operands, inputs, sums, tiles, column)
            for tile in range(tiles.end - tiles.first):
                self._write_output(operands, tiles.first + tile, column, sums + tile * step)
            column += step

    cdef void _multiply(
        self, char** operands, float* inputs, float* sums, Span tiles, Py_ssize_t column
    ) noexcept nogil:
        cdef ProductJob job
        cdef Py_ssize_t point, tile = tiles.first
        job.rows = tiles.end - tiles.first
        job.width = round_up(min(micro.panel_width, self.filters - column), micro.lanes)
        job.taps, job.depth, job.table, job.left_stride = 1, self.channels, NULL, self.tile_step
        job.panel_stride, job.out_stride = job.width, micro.panel_width
        job.resume, job.epilogue = False, NULL
        job.upcoming = <float*>(operands[2] + column * POINTS * self.column_bytes)
        job.upcoming_size = job.width * self.column_bytes // <Py_ssize_t>sizeof(float)
        for point in range(POINTS):
            job.left, job.out = inputs + point * self.input_step, sums + point * self.sum_step
            job.panel = job.upcoming
            job.upcoming += job.upcoming_size
            self._multiply_point(&job)
            while tile < tiles.first + job.rows * (point + 1) // POINTS:
                self._claim_output(operands, tile, column)
                tile += 1

    cdef void _claim_output(
        self, char** operands, Py_ssize_t tile, Py_ssize_t column
    ) noexcept nogil:
        """Ask for its lines well before they are written, since another core may have them."""
        cdef Py_ssize_t y, pixel = self._pixel(self._corner(tile))
        for y in range(2):
            micro.claim(
                <float*>operands[0] + (pixel + y * self.out_width) * self.filters + column,
                self.filters, 2,
            )

    cdef void _multiply_point(self, ProductJob* job) noexcept nogil:
        micro.multiply(job)

    cdef void _write_output(
        self, char** operands, Py_ssize_t tile, Py_ssize_t column, float* points
    ) noexcept nogil:
        cdef Corner at = self._corner(tile)
        cdef Py_ssize_t offset = self._pixel(at) * self.filters + column
        cdef Epilogue epilogue = epilogue_at(&self.steps, operands, column, offset)
        cdef WinogradJob job
        job.channels = min(micro.panel_width, self.filters - column)
        job.points, job.point_step = points, self.sum_step
        job.pixels, job.epilogue = <float*>operands[0] + offset, &epilogue
        job.row_step, job.column_step = self.out_width * self.filters, self.filters
        job.bottom = _within_tile(self.out_height - at.y)
        job.right = _within_tile(self.out_width - at.x)
        micro.points_to_image(&job)

    cdef void _redo_suspects(
        self, char** operands, Span tiles, Span columns, char* scratch
    ) noexcept nogil:
        """Neighbours along a line go together, which is as fast as the direct method can be."""
        cdef const char* suspects = scratch + self.suspects_offset - tiles.first
        cdef char* own[5]
        memcpy(own, operands, sizeof(own))
        own[2] = operands[5]
        cdef Span run = Span(0, 0)
        cdef Corner at
        cdef Py_ssize_t y, x, tile, pixel
        for y in range(2):
            for tile in range(tiles.first, tiles.end):
                at = self._corner(tile)
                for x in range(min(2, self.out_width - at.x) if at.y + y < self.out_height else 0):
                    if not suspects[tile] >> (2 * y + x) & 1:
                        continue
                    pixel = self._pixel(at) + y * self.out_width + x
                    if pixel != run.end or run.end - run.first == self.direct.block_rows:
                        self._convolve_directly(own, run, columns, scratch)
                        run.first = pixel
                    run.end = pixel + 1
        self._convolve_directly(own, run, columns, scratch)

    cdef void _convolve_directly(
        self, char** operands, Span pixels, Span columns, char* scratch
    ) noexcept nogil:
        if pixels.first < pixels.end:
            self.direct._multiply_block(operands, 0, pixels, columns, scratch)


cdef inline int _within_tile(Py_ssize_t place) noexcept nogil:
    return min(max(place, 0), 4)
