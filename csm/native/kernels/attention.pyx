# cython: cdivision=True
"""Attention, a few queries at a time, so that their scores never leave a thread's own cache."""

from libc.string cimport memcpy

from csm.native.core.isa cimport Microkernels, microkernels
from csm.native.core.kernel cimport MAX_OPERANDS, Kernel, count_tasks, divide_up, round_up
from csm.native.kernels.bands cimport Span
from csm.native.kernels.chain cimport Chain
from csm.native.kernels.packing cimport pack_panel
from csm.native.kernels.product cimport RIGHT, Product
from csm.native.kernels.walk cimport Cursor, Walk, seek, walk_of

cdef const Microkernels* micro = microkernels()

cdef enum:
    PRODUCT_INPUTS = 4
    # A block's scores stay in the second-level cache, but for very many keys.
    BLOCK_SCORES = 48 * 1024
    FEWEST_QUERIES = 24
    MOST_QUERIES = 192
    # A thread's blocks share one packing of the keys and values, up to this size. Past it, each
    # packs them anew, which only the most queries repay.
    MOST_PACKED_BYTES = 16 << 20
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
    cdef Py_ssize_t count, blocks, chain_inputs, scores_offset, keys_offset, values_offset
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
        fits = _packed_bytes(scoring) + _packed_bytes(mixing) <= MOST_PACKED_BYTES
        queries = max(BLOCK_SCORES // scoring.columns, FEWEST_QUERIES) if fits else MOST_QUERIES
        queries = min(queries, MOST_QUERIES)
        self.blocks = divide_up(scoring.rows, queries)
        self.flops = scoring.flops + weighing.flops + mixing.flops
        self.tasks = count_tasks(self.flops / 16, self.count * self.blocks, threads)
        self.scores_offset = round_up(
            max(scoring.scratch_bytes, weighing.scratch_bytes, mixing.scratch_bytes), 64
        )
        scores = min(scoring.rows, queries + 2 * TILE_QUERIES) * scoring.columns
        self.scratch_bytes = self.keys_offset = self.scores_offset + round_up(4 * scores, 64)
        if fits and self.blocks > 1:
            scoring.packed = mixing.packed = True
            self.values_offset = self.keys_offset + _packed_bytes(scoring)
            self.scratch_bytes = self.values_offset + _packed_bytes(mixing)

    cdef bint run(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        self._run_pieces(operands, task, scratch, False)
        return True

    cdef bint run_next(self, char** operands, Py_ssize_t task, char* scratch) noexcept nogil:
        self._run_pieces(operands, task, scratch, True)
        return True

    cdef void _run_pieces(
        self, char** operands, Py_ssize_t task, char* scratch, bint is_packed
    ) noexcept nogil:
        cdef Py_ssize_t piece, index, block, pieces = self.count * self.blocks
        cdef char* keys = operands[2]
        cdef char* values = operands[2 + PRODUCT_INPUTS]
        for piece in range(pieces * task // self.tasks, pieces * (task + 1) // self.tasks):
            index, block = piece // self.blocks, piece % self.blocks
            if self.scoring.packed:
                is_packed &= block > 0
                keys = _packed(
                    self.scoring, operands[2], index, scratch + self.keys_offset, is_packed
                )
                values = _packed(
                    self.mixing, operands[2 + PRODUCT_INPUTS], index, scratch + self.values_offset,
                    is_packed,
                )
                is_packed = True
            self._attend(
                operands, keys, values, index,
                Span(self._first_query(block), self._first_query(block + 1)), scratch,
            )

    cdef Py_ssize_t _first_query(self, Py_ssize_t block) noexcept nogil:
        if block == self.blocks:
            return self.scoring.rows
        return self.scoring.rows // TILE_QUERIES * block // self.blocks * TILE_QUERIES

    cdef void _attend(
        self, char** operands, char* keys, char* values, Py_ssize_t index, Span queries,
        char* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t place, length = self.scoring.columns
        cdef Py_ssize_t first = index * self.scoring.out_step + queries.first * length
        cdef Py_ssize_t end = first + (queries.end - queries.first) * length
        cdef char* scores = scratch + self.scores_offset - first * sizeof(float)
        cdef char* own[MAX_OPERANDS]
        memcpy(own + 1, operands + 1, PRODUCT_INPUTS * sizeof(char*))
        own[0], own[2] = scores, keys
        self.scoring._multiply_block(own, index, queries, Span(0, length), scratch)

        for place in range(1 + self.chain_inputs):
            own[place] = scores if self.is_scores[place] else operands[2 * PRODUCT_INPUTS + place]
        self.weighing.run_rows(
            own, first // self.weighing.length, end // self.weighing.length, scratch
        )

        cdef Cursor matrix
        seek(&self.matrices, &matrix, index)
        memcpy(own + 1, operands + 1 + PRODUCT_INPUTS, PRODUCT_INPUTS * sizeof(char*))
        own[0] = operands[0] + matrix.offset - index * self.mixing.out_step * sizeof(float)
        own[1], own[2] = scores, values
        self.mixing._multiply_block(own, index, queries, Span(0, self.mixing.columns), scratch)


cdef Py_ssize_t _packed_bytes(Product product):
    return product.depth * round_up(product.columns, micro.lanes) * sizeof(float)


cdef char* _packed(
    Product product, char* right, Py_ssize_t index, char* panels, bint is_done
) noexcept nogil:
    """Pack one right matrix of the batch, and give where all of them would then start."""
    cdef Py_ssize_t column = 0, start = product._start(index, RIGHT) * sizeof(float)
    while column < product.columns and not is_done:
        pack_panel(
            panels + column * product.depth * sizeof(float),
            right + start + column * product.right_column_stride * sizeof(float),
            product.right_row_stride, product.right_column_stride, product.depth,
            min(micro.panel_width, product.columns - column), sizeof(float),
        )
        column += micro.panel_width
    return panels - start
