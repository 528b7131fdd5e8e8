# cython: cdivision=True
"""Attention, a few queries at a time, so that their scores never leave a thread's own cache."""

from libc.string cimport memcpy

from csm.native.core.kernel cimport MAX_OPERANDS, Kernel, count_tasks, divide_up, round_up
from csm.native.kernels.bands cimport Span
from csm.native.kernels.chain cimport Chain
from csm.native.kernels.product cimport Product
from csm.native.kernels.walk cimport Cursor, Walk, seek, walk_of


cdef enum:
    PRODUCT_INPUTS = 4
    # Each block packs the keys and values anew, which fewer queries would not repay.
    BLOCK_QUERIES = 96
    TILE_QUERIES = 6


cdef class Attention(Kernel):
    """`scoring` multiplies queries by keys, `weighing` maps the scores, and `mixing` multiplies
    those by values. Each is as it would be alone, but is told where all the scores would start.

    The operands are the output and then the inputs of the two products and the chain. Of the
    chain's, those in `scored` are the scores. `batch` is the shape and strides of the output's
    matrices, whose rows are `out_stride` apart.
    """

    cdef Product scoring, mixing
    cdef Chain weighing
    cdef Walk matrices
    cdef Py_ssize_t count, blocks, chain_inputs, scores_offset
    cdef bint is_scores[MAX_OPERANDS]

    def __init__(
        self, *, Product scoring not None, Chain weighing not None, Product mixing not None,
        scored, batch, out_stride, threads,
    ):
        self.scoring, self.weighing, self.mixing = scoring, weighing, mixing
        self.matrices, mixing.out_stride = walk_of(batch[0], batch[1], sizeof(float)), out_stride
        self.chain_inputs = len(scored)
        for place, is_scores in enumerate([True, *scored]):
            self.is_scores[place] = is_scores
        self.count = weighing.rows * weighing.length // scoring.out_step
        self.blocks = divide_up(scoring.rows, BLOCK_QUERIES)
        self.flops = scoring.flops + weighing.flops + mixing.flops
        self.tasks = count_tasks(self.flops / 16, self.count * self.blocks, threads)
        self.scores_offset = round_up(
            max(scoring.scratch_bytes, weighing.scratch_bytes, mixing.scratch_bytes), 64
        )
        rows = min(scoring.rows, BLOCK_QUERIES + 2 * TILE_QUERIES)
        self.scratch_bytes = self.scores_offset + rows * scoring.columns * sizeof(float)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t piece, block, pieces = self.count * self.blocks
        for piece in range(pieces * task // self.tasks, pieces * (task + 1) // self.tasks):
            block = piece % self.blocks
            self._attend(
                operands, piece // self.blocks,
                Span(self._first_query(block), self._first_query(block + 1)), scratch,
            )
        return True

    cdef Py_ssize_t _first_query(self, Py_ssize_t block) noexcept nogil:
        if block == self.blocks:
            return self.scoring.rows
        return self.scoring.rows // TILE_QUERIES * block // self.blocks * TILE_QUERIES

    cdef void _attend(
        self, char** operands, Py_ssize_t index, Span queries, char* scratch
    ) noexcept nogil:
        cdef Py_ssize_t place, keys = self.scoring.columns
        cdef Py_ssize_t first = index * self.scoring.out_step + queries.first * keys
        cdef Py_ssize_t end = first + (queries.end - queries.first) * keys
        cdef char* scores = scratch + self.scores_offset - first * sizeof(float)
        cdef char* own[MAX_OPERANDS]
        own[0] = scores
        memcpy(own + 1, operands + 1, PRODUCT_INPUTS * sizeof(char*))
        self.scoring._multiply_block(own, index, queries, Span(0, keys), scratch)

        for place in range(1 + self.chain_inputs):
            own[place] = scores if self.is_scores[place] else operands[2 * PRODUCT_INPUTS + place]
        self.weighing.run_rows(
            own, first // self.weighing.length, end // self.weighing.length, scratch
        )

        cdef Cursor matrix
        seek(&self.matrices, &matrix, index)
        memcpy(own + 1, operands + 1 + PRODUCT_INPUTS, PRODUCT_INPUTS * sizeof(char*))
        own[0] = operands[0] + matrix.offset - index * self.mixing.out_step * sizeof(float)
        own[1] = scores
        self.mixing._multiply_block(own, index, queries, Span(0, self.mixing.columns), scratch)
