# cython: cdivision=True
"""Float32 3x3 convolution of stride 1 by Winograd's minimal filtering, in tiles of 2 or 4.

The operands are out, image, the filter as `transform_filter` gives it, and `Finish`'s.
"""

cimport numpy as cnp

from csm.native.finishing cimport Finish, epilogue_at, finish_of
from csm.native.isa cimport Epilogue, Microkernels, ProductJob, WinogradJob, microkernels
from csm.native.kernel cimport Kernel, Pool, count_tasks, divide_up, round_up
from csm.native.packing cimport rearranged

cnp.import_array()

cdef const Microkernels* micro = microkernels()

cdef enum:
    # Keeps a tile's points from falling into one set of the cache.
    STAGGER = 16
    # The transformed tiles of a task stay in the second-level cache.
    BLOCK_FLOATS = 64 * 1024
    FEWEST_TILES = 24


def transform_filter(int size, cnp.ndarray weights, Pool pool not None):
    """A contiguous [3, 3, channels, filters], as panels that hold a matrix for each point."""
    channels, filters = weights.shape[2], weights.shape[3]
    floats = (size + 2) ** 2 * channels * round_up(filters, micro.lanes)
    return rearranged(_FilterTransform(size, channels, filters), weights, floats, pool)


cdef class _FilterTransform(Kernel):
    cdef int size
    cdef Py_ssize_t channels, filters

    def __init__(self, size, channels, filters):
        self.size, self.channels, self.filters = size, channels, filters
        self.tasks = divide_up(filters, micro.panel_width)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t channel, column = task * micro.panel_width
        cdef Py_ssize_t points = (self.size + 2) * (self.size + 2)
        cdef WinogradJob job
        job.size, job.top, job.bottom, job.left, job.right = self.size, 0, 3, 0, 3
        job.column_step = self.channels * self.filters
        job.row_step = 3 * job.column_step
        job.channels = min(micro.panel_width, self.filters - column)
        cdef Py_ssize_t padded = round_up(job.channels, micro.lanes)
        job.point_step = self.channels * padded
        for channel in range(self.channels):
            job.pixels = <float*>operands[1] + channel * self.filters + column
            job.points = <float*>operands[0] + column * points * self.channels + channel * padded
            micro.filter_to_points(&job)
        return True


cdef class Winograd(Kernel):
    cdef int size
    cdef Py_ssize_t height, width, channels, filters, pad_top, pad_left, out_height, out_width
    cdef Py_ssize_t tiles_down, tiles_across, tiles, tile_blocks, column_blocks, points
    cdef Py_ssize_t tile_step, input_step, sum_step
    cdef Finish finish

    def __init__(self, *, size, image_shape, window, filters, finish, threads):
        batch, self.height, self.width, self.channels = image_shape
        self.size, self.filters, self.finish = size, filters, finish_of(finish)
        self.pad_top, self.pad_left = window.before
        self.out_height, self.out_width = window.output
        self.tiles_down = divide_up(self.out_height, size)
        self.tiles_across = divide_up(self.out_width, size)
        self.tiles, self.points = batch * self.tiles_down * self.tiles_across, (size + 2) ** 2
        self.flops = 18.0 * batch * self.out_height * self.out_width * self.channels * filters
        fitting = max(BLOCK_FLOATS // (self.points * self.channels), FEWEST_TILES)
        self.tile_blocks = max(self.tiles // fitting, 1)
        if self.tile_blocks > threads:
            self.tile_blocks = min(round_up(self.tile_blocks, threads), self.tiles // 2)
        # Tasks that share tiles each transform them, so there are no more than threads need.
        panels = divide_up(filters, micro.panel_width)
        wanted = count_tasks(self.flops / (8 * micro.lanes), threads, threads)
        self.column_blocks = min(divide_up(wanted, self.tile_blocks), panels)
        self.tasks = self.tile_blocks * self.column_blocks
        block = divide_up(self.tiles, self.tile_blocks)
        self.tile_step = round_up(self.channels, micro.lanes)
        self.input_step = block * self.tile_step + STAGGER
        self.sum_step = block * micro.panel_width + STAGGER
        self.scratch_bytes = self.points * (self.input_step + self.sum_step) * sizeof(float)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t block = task // self.column_blocks, part = task % self.column_blocks
        cdef Py_ssize_t first = self.tiles * block // self.tile_blocks, tile, panel
        cdef Py_ssize_t count = self.tiles * (block + 1) // self.tile_blocks - first
        cdef Py_ssize_t panels = divide_up(self.filters, micro.panel_width), column
        cdef float* inputs = <float*>scratch
        cdef float* sums = inputs + self.points * self.input_step
        for tile in range(count):
            self._transform_input(<float*>operands[1], first + tile, inputs + tile * self.tile_step)
        for panel in range(
            panels * part // self.column_blocks, panels * (part + 1) // self.column_blocks
        ):
            column = panel * micro.panel_width
            self._multiply(inputs, <float*>operands[2], sums, count, column)
            for tile in range(count):
                self._write_output(operands, first + tile, column, sums + tile * micro.panel_width)
        return True

    cdef void _transform_input(self, float* image, Py_ssize_t tile, float* points) noexcept nogil:
        cdef Py_ssize_t band = tile // self.tiles_across
        cdef Py_ssize_t y = band % self.tiles_down * self.size - self.pad_top
        cdef Py_ssize_t x = tile % self.tiles_across * self.size - self.pad_left
        cdef WinogradJob job
        job.size, job.channels = self.size, self.channels
        job.points, job.point_step = points, self.input_step
        job.row_step, job.column_step = self.width * self.channels, self.channels
        job.pixels = image + (band // self.tiles_down * self.height + y) * job.row_step
        job.pixels += x * job.column_step
        job.top, job.bottom = _within_tile(-y), _within_tile(self.height - y)
        job.left, job.right = _within_tile(-x), _within_tile(self.width - x)
        micro.image_to_points(&job)

    cdef void _multiply(
        self, float* inputs, float* weights, float* sums, Py_ssize_t tiles, Py_ssize_t column
    ) noexcept nogil:
        cdef ProductJob job
        cdef Py_ssize_t point
        job.rows = tiles
        job.width = round_up(min(micro.panel_width, self.filters - column), micro.lanes)
        job.taps, job.depth, job.table, job.left_stride = 1, self.channels, NULL, self.tile_step
        job.panel_stride, job.out_stride = job.width, micro.panel_width
        job.resume, job.epilogue, job.upcoming_size = False, NULL, self.channels * job.width
        job.upcoming = weights + column * self.points * self.channels
        for point in range(self.points):
            job.left, job.out = inputs + point * self.input_step, sums + point * self.sum_step
            job.panel = job.upcoming
            job.upcoming += job.upcoming_size
            micro.multiply(&job)

    cdef void _write_output(
        self, char** operands, Py_ssize_t tile, Py_ssize_t column, float* points
    ) noexcept nogil:
        cdef Py_ssize_t band = tile // self.tiles_across
        cdef Py_ssize_t y = band % self.tiles_down * self.size
        cdef Py_ssize_t x = tile % self.tiles_across * self.size
        cdef Py_ssize_t pixel = (band // self.tiles_down * self.out_height + y) * self.out_width + x
        cdef Py_ssize_t offset = pixel * self.filters + column
        cdef Epilogue epilogue = epilogue_at(&self.finish, operands, self.filters, column, offset)
        cdef WinogradJob job
        job.size, job.channels = self.size, min(micro.panel_width, self.filters - column)
        job.points, job.point_step = points, self.sum_step
        job.pixels, job.epilogue = <float*>operands[0] + offset, &epilogue
        job.row_step, job.column_step = self.out_width * self.filters, self.filters
        job.bottom, job.right = _within_tile(self.out_height - y), _within_tile(self.out_width - x)
        micro.points_to_image(&job)


cdef inline int _within_tile(Py_ssize_t place) noexcept nogil:
    return min(max(place, 0), 6)
