# cython: cdivision=True
"""Floats as blocks of int16 or int8 that each have a scale: weights once, and rows at each call."""

cimport numpy as cnp

from csm.native.core.float_mode cimport FLUSH_DENORMALS, restore_floats, standard_floats
from csm.native.core.isa cimport (
    CSM_FUSED_PAIRS, CSM_NARROW_PAIRS, CSM_PAIRS, CSM_QUADS, Microkernels, csm_per_word,
    csm_step_bytes, microkernels,
)
from csm.native.core.kernel cimport Kernel, Pool, count_tasks, divide_up, round_up
from csm.native.kernels.packing cimport pack_panel

import numpy as np

from csm.native.core.alignment import aligned_empty
from csm.native.core.isa import HAS_DOT_PRODUCTS

cnp.import_array()

cdef const Microkernels* micro = microkernels()

cdef enum:
    # Longer blocks are converted to floats less often, and have more values share a scale.
    LONGEST_BLOCK = 256
    # Rows of an image that are this long are never joined with their neighbours.
    FEWEST_ROW_WORDS = 16


def pays(str precision):
    """Whether this CPU multiplies faster in that precision than in float32."""
    return micro.integers.pairs_pay or (precision == "int8" and HAS_DOT_PRODUCTS)


cdef class IntegerLayout:
    """Of [taps, depth, columns] weights and the rows that meet them: see `csm_blocks`.

    `precision` is "int16" or "int8". With `is_exact`, the floats are already such integers. After
    the panels comes a byte, which says whether every weight is finite.
    """

    def __init__(self, str precision, taps, depth, columns, is_exact=False):
        self.taps, self.depth, self.columns = taps, depth, columns
        if precision == "int16":
            self.blocks.packing = CSM_FUSED_PAIRS if HAS_DOT_PRODUCTS else CSM_PAIRS
        else:
            self.blocks.packing = CSM_QUADS if HAS_DOT_PRODUCTS else CSM_NARROW_PAIRS
        self.blocks.depth, self.blocks.is_exact = depth, is_exact
        count = 1 if self.blocks.is_exact else divide_up(depth, LONGEST_BLOCK)
        self.blocks.length = round_up(divide_up(depth, count), 16)
        count, per_word = divide_up(depth, self.blocks.length), csm_per_word(self.blocks.packing)
        self.blocks.header = round_up(depth, 16) // per_word
        self.row_words = max(round_up(self.blocks.header + 2 * count, 4), FEWEST_ROW_WORDS)
        self.blocks.row_words = self.row_words
        steps = divide_up(depth, per_word) * csm_step_bytes(self.blocks.packing)
        self.column_bytes = taps * (count * 2 * sizeof(float) + steps)
        self.flag_offset = round_up(columns, micro.lanes) * self.column_bytes

    @property
    def is_exact(self):
        return bool(self.blocks.is_exact)

    def narrowed(self, cnp.ndarray matrix not None, Pool pool not None):
        """The panels of a float32 matrix of shape [taps * depth, columns], with any strides."""
        assert (<object>matrix).shape == (self.taps * self.depth, self.columns)
        cdef Kernel kernel = _WeightNarrowing(self, (<object>matrix).strides, pool.threads)
        cdef cnp.ndarray panels = aligned_empty((self.flag_offset + 1,), np.dtype(np.uint8))
        cdef cnp.ndarray scratch = np.empty(pool.scratch_bytes(kernel), np.uint8)
        cdef char* operands[2]
        operands[0], operands[1] = panels.data, matrix.data
        with nogil:
            mode = standard_floats(FLUSH_DENORMALS)
            panels.data[self.flag_offset] = pool.run(kernel, operands, scratch.data)
            restore_floats(mode)
        return panels


cdef class _WeightNarrowing(Kernel):
    """A task takes some blocks of the depth across all the panels, as they mostly lie in memory."""

    cdef IntegerLayout layout
    cdef Py_ssize_t row_stride, column_stride, blocks, panels

    def __init__(self, IntegerLayout layout, strides, threads):
        self.row_stride, self.column_stride = [n // <Py_ssize_t>sizeof(float) for n in strides]
        self.layout, self.blocks = layout, divide_up(layout.depth, layout.blocks.length)
        self.panels = divide_up(layout.columns, micro.panel_width)
        self.scratch_bytes = layout.blocks.length * micro.panel_width * sizeof(float)
        cycles = layout.taps * layout.depth * layout.columns
        self.tasks = count_tasks(cycles, layout.taps * self.blocks * self.panels, threads)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t piece, pieces = self.layout.taps * self.blocks * self.panels
        cdef bint is_finite = True
        for piece in range(pieces * task // self.tasks, pieces * (task + 1) // self.tasks):
            is_finite &= self._narrow(
                operands, piece // self.panels // self.blocks, piece // self.panels % self.blocks,
                piece % self.panels * micro.panel_width, <float*>scratch,
            )
        return is_finite

    cdef bint _narrow(
        self, char** operands, Py_ssize_t tap, Py_ssize_t block, Py_ssize_t column, float* floats
    ) noexcept nogil:
        cdef const Blocks* blocks = &self.layout.blocks
        cdef Py_ssize_t first = block * blocks.length
        cdef Py_ssize_t count = min(blocks.length, blocks.depth - first)
        cdef Py_ssize_t width = min(micro.panel_width, self.layout.columns - column)
        cdef Py_ssize_t padded = round_up(width, micro.lanes)
        cdef Py_ssize_t before = (  # in each column
            tap * (self.layout.column_bytes // self.layout.taps) + block * 2 * sizeof(float)
            + first // csm_per_word(blocks.packing) * csm_step_bytes(blocks.packing)
        )
        cdef const float* corner = <float*>operands[1] + column * self.column_stride
        corner += (tap * blocks.depth + first) * self.row_stride
        pack_panel(
            <char*>floats, <char*>corner, self.row_stride, self.column_stride, count, width,
            sizeof(float),
        )
        cdef char* out = operands[0] + column * self.layout.column_bytes + before * padded
        return micro.integers.narrow_weights(out, floats, padded, count, blocks)


cdef class Narrowing(Kernel):
    """Of the pixels of an image, which a convolution then reads once for each tap."""

    cdef Blocks blocks
    cdef Py_ssize_t rows

    def __init__(self, IntegerLayout layout not None, rows, threads):
        self.blocks, self.rows = layout.blocks, rows
        self.tasks = count_tasks(rows * (40 + layout.depth / 2), rows, threads)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t first = self.rows * task // self.tasks, depth = self.blocks.depth
        cdef Py_ssize_t count = self.rows * (task + 1) // self.tasks - first
        cdef float* out = <float*>operands[0] + first * self.blocks.row_words
        cdef float* rows = <float*>operands[1] + first * depth
        micro.integers.narrow_rows(out, rows, depth, count, &self.blocks)
        return True
