# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: auto_pickle=False
# distutils: extra_compile_args = -funroll-loops -fno-tree-vectorize -ffp-contract=off
"""Take rows down the trees of a forest.

A step waits on three loads in turn, so eight walks go on at once: eight rows down one tree, or one
row down eight trees. Many rows go to the `Sweeper`, if the trees have one. Every way adds up a
row's leaves in the order of the trees, and so gives the same bits.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport expf, isnan
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from csm.native.core.kernel cimport count_tasks, divide_up, round_up
from csm.ops.forests._sweeper cimport SWEPT_ROWS, Sweeper
from csm.ops.forests.nodes cimport (
    CATEGORY, IN_BITMAP, IS_MISSING, LANES, NUMBER, OBLIQUE, SET, TESTED, Cell, Input, Node, Term,
    Test, sortable,
)
from csm.ops.sharing cimport share
from csm.ops.text.spans cimport new_matrix

import numpy as np

cnp.import_array()

cdef enum Link:
    IDENTITY
    CLAMP
    SIGMOID
    SOFTMAX
    EXPONENTIAL

cdef enum:
    # The more rows go down a tree together, the less often it is fetched; but their cells, too,
    # should stay in a cache.
    MOST_ROWS_IN_A_BLOCK = 256
    BYTES_FOR_CELLS = 1 << 17
    CYCLES_PER_STEP = 3
    LARGEST_EXPONENT = 19  # where YDF clamps a Poisson regression


@cython.final
cdef class Walker:
    """It never changes, so any number of threads may use it at once."""

    cdef const Node[::1] nodes
    cdef const uint32_t[::1] words
    cdef const int[::1] roots, depths, first_leaves, columns
    cdef const Input[::1] inputs
    cdef const float[::1] biases
    cdef const float[:, ::1] values
    cdef Sweeper sweeper
    cdef int link
    cdef bint is_binary, has_tests, rounds_booleans
    cdef int counts[4]  # of the features of each kind
    cdef double steps, cycles  # for a row

    def __init__(self, features, trees, scores, Sweeper sweeper, bint rounds_booleans):
        self.inputs = np.array([(x.kind, x.position, x.categories) for x in features], "i4, i4, i4")
        for feature in features:
            self.counts[feature.kind] += 1
        self.nodes, self.words, self.has_tests = trees.nodes, trees.words, trees.has_tests
        self.roots, self.depths, self.first_leaves = trees.roots, trees.depths, trees.first_leaves
        self.biases = np.ascontiguousarray(scores.biases, np.float32)
        self.columns = np.ascontiguousarray(scores.columns, np.intc)
        self.values = np.ascontiguousarray(scores.values, np.float32)
        self.link, self.is_binary = scores.link, scores.is_binary
        self.sweeper, self.rounds_booleans = sweeper, rounds_booleans
        self.steps = trees.depths.sum(dtype=np.int64) + len(self.roots) * self.values.shape[1]
        self.cycles = CYCLES_PER_STEP * (self.steps + trees.terms + len(features))

    def predict(self, Py_ssize_t rows, tuple inputs, context):
        """`inputs` are the three matrices, and the sets' items and splits, all found to fit."""
        out = new_matrix(rows, len(self.biases), cnp.NPY_FLOAT32)
        return _Walk(self, inputs, out, False).finish(context)

    def find_leaves(self, Py_ssize_t rows, tuple inputs, context):
        out = new_matrix(rows, len(self.roots), cnp.NPY_INT32)
        return _Walk(self, inputs, out, True).finish(context)


cdef inline cnp.ndarray _dense(tensor, int type_number):
    return cnp.PyArray_FROM_OTF(tensor, type_number, cnp.NPY_ARRAY_IN_ARRAY)


@cython.final
cdef class _Walk:
    """One call, which threads share by blocks of rows."""

    cdef Walker forest
    cdef cnp.ndarray numbers, booleans, categories, items, splits, out
    cdef Py_ssize_t rows, block, group_size
    cdef bint wants_leaves, sweeps

    def __cinit__(self, Walker forest, tuple inputs, cnp.ndarray out, bint wants_leaves):
        self.forest, self.out, self.wants_leaves = forest, out, wants_leaves
        self.numbers = _dense(inputs[0], cnp.NPY_FLOAT32)
        self.booleans = _dense(inputs[1], cnp.NPY_FLOAT32)
        self.categories = _dense(inputs[2], cnp.NPY_INT32)
        self.items = _dense(inputs[3], cnp.NPY_INT32)
        self.splits = _dense(inputs[4], cnp.NPY_INT64)
        self.rows = out.shape[0]
        self.group_size = 2 * max(len(forest.inputs), 1) * LANES  # a leaf reads slot 0

    cdef cnp.ndarray finish(self, context):
        cdef double cycles = self.forest.cycles * self.rows
        cycles += self.forest.steps * cnp.PyArray_SIZE(self.items)
        cdef Py_ssize_t blocks, scratch_bytes
        if self.rows:
            scratch_bytes = self.choose_block(cycles, context.pool.threads)
            blocks = divide_up(self.rows, self.block)
            share(context, _run, <void*>self, blocks, cycles, scratch_bytes)
        return self.out

    cdef Py_ssize_t choose_block(self, double cycles, int threads) noexcept:
        """Gives the bytes of scratch that a block needs."""
        cdef Py_ssize_t groups = divide_up(self.rows, LANES)
        cdef Py_ssize_t blocks = count_tasks(cycles, groups, threads)
        cdef Py_ssize_t group_bytes = self.group_size * sizeof(Cell)
        cdef Py_ssize_t sweeps = round_up(divide_up(self.rows, SWEPT_ROWS), min(blocks, threads))
        self.block = LANES * divide_up(groups, sweeps)
        self.sweeps = self.forest.sweeper is not None and not self.wants_leaves
        self.sweeps = self.sweeps and self.block >= max(self.forest.sweeper.fewest_rows, 2 * LANES)
        if self.sweeps:
            return group_bytes + self.forest.sweeper.scratch_bytes
        groups = min(divide_up(groups, blocks), max(BYTES_FOR_CELLS // group_bytes, 1))
        self.block = min(LANES * groups, MOST_ROWS_IN_A_BLOCK)
        return self.block // LANES * group_bytes

    cdef void run_block(self, Py_ssize_t first, char* scratch) noexcept nogil:
        cdef Py_ssize_t row, end = min(first + self.block, self.rows)
        cdef Py_ssize_t groups = (end - first) // LANES, width = self.forest.biases.shape[0]
        for row in range(first, first if self.wants_leaves else end):
            memcpy(self.sums_of(row), &self.forest.biases[0], width * sizeof(float))
        if groups and self.sweeps:
            self.sweep_groups(first, groups, <Cell*>scratch)
        elif groups:
            self.walk_groups(first, groups, <Cell*>scratch)
        for row in range(first + groups * LANES, end):
            self.walk_alone(row, <Cell*>scratch)
        for row in range(first, first if self.wants_leaves else end):
            _apply(self.forest.link, self.forest.is_binary, self.sums_of(row), width)

    cdef inline float* sums_of(self, Py_ssize_t row) noexcept nogil:
        return <float*>self.out.data + row * self.forest.biases.shape[0]

    cdef void sweep_groups(self, Py_ssize_t first, Py_ssize_t groups, Cell* cells) noexcept nogil:
        cdef char* masks = <char*>(cells + self.group_size)
        cdef Py_ssize_t group, lane
        self.forest.sweeper.clear(masks)
        for group in range(groups):
            for lane in range(LANES):
                self.fill(cells + lane, first + group * LANES + lane)
            self.forest.sweeper.mark(masks, cells, group)
        self.forest.sweeper.add(masks, self.sums_of(first), self.out.shape[1], groups)

    cdef void walk_groups(self, Py_ssize_t first, Py_ssize_t groups, Cell* cells) noexcept nogil:
        cdef uint32_t at[LANES]
        cdef Py_ssize_t tree, group, lane
        for group in range(groups):
            for lane in range(LANES):
                self.fill(cells + group * self.group_size + lane, first + group * LANES + lane)
        for tree in range(self.forest.roots.shape[0]):
            for group in range(groups):
                for lane in range(LANES):
                    at[lane] = self.forest.roots[tree]
                self.descend(
                    at, self.forest.depths[tree], cells + group * self.group_size,
                    first + group * LANES, 1,
                )
                self.record(at, LANES, first + group * LANES, 1, tree, 0)

    cdef void walk_alone(self, Py_ssize_t row, Cell* cells) noexcept nogil:
        cdef uint32_t at[LANES]
        cdef Py_ssize_t slot, lane, tree, first = 0, trees = self.forest.roots.shape[0]
        cdef int depth
        self.fill(cells, row)
        for slot in range(self.group_size // LANES):
            for lane in range(1, LANES):
                cells[slot * LANES + lane] = cells[slot * LANES]
        while first < trees:
            depth = 0
            for lane in range(LANES):
                tree = min(first + lane, trees - 1)
                at[lane], depth = self.forest.roots[tree], max(depth, self.forest.depths[tree])
            self.descend(at, depth, cells, row, 0)
            self.record(at, min(LANES, trees - first), row, 0, first, 1)
            first += LANES

    cdef void fill(self, Cell* cells, Py_ssize_t row) noexcept nogil:
        """Write one lane of every slot."""
        cdef Py_ssize_t feature, index
        cdef const Input* source
        cdef uint32_t bit
        cdef float number
        cells[0] = Cell(0, 0)
        for feature in range(self.forest.inputs.shape[0]):
            source = &self.forest.inputs[feature]
            index = row * self.forest.counts[source.kind] + source.position
            if source.kind == CATEGORY:
                bit = _bit_of((<const int32_t*>self.categories.data)[index], source)
                cells[0] = Cell(<uint32_t>1 << bit % 32, bit // 32)
            elif source.kind != SET:
                if source.kind == NUMBER:
                    number = (<const float*>self.numbers.data)[index]
                else:
                    number = (<const float*>self.booleans.data)[index]
                    if not (self.forest.rounds_booleans or isnan(number)):
                        number = number != 0
                cells[0] = Cell(0 if isnan(number) else sortable(number), 0)
                cells[LANES] = Cell(UINT32_MAX if isnan(number) else sortable(number), 0)
            cells += 2 * LANES

    cdef inline void descend(
        self, uint32_t* at, int depth, const Cell* cells, Py_ssize_t row, int row_step
    ) noexcept nogil:
        """Move each lane from its root to a leaf."""
        cdef const Node* nodes = &self.forest.nodes[0]
        cdef const uint32_t* words = &self.forest.words[0]
        cdef const Node* node
        cdef uint32_t following
        cdef int lane
        cdef bint moved = True
        if not self.forest.has_tests:
            _descend(nodes, words, at, depth, cells)
            return
        while moved:
            moved = False
            for lane in range(LANES):
                node = nodes + at[lane]
                if node.slot == TESTED:
                    following = self.passes(<const Test*>(words + node.mask), row + lane * row_step)
                    following += node.child
                else:
                    following = _step(node, words, cells + lane)
                moved |= following != at[lane]
                at[lane] = following

    cdef bint passes(self, const Test* test, Py_ssize_t row) noexcept nogil:
        if test.form == OBLIQUE:
            row *= self.forest.counts[<int>NUMBER]
            return _is_above(test, <const float*>self.numbers.data + row)
        cdef const Input* source = &self.forest.inputs[test.feature]
        cdef Py_ssize_t index = row * self.forest.counts[source.kind] + source.position
        if source.kind == CATEGORY:
            return _meets(test, source, <const int32_t*>self.categories.data + index, 1)
        cdef const int64_t* split = <const int64_t*>self.splits.data + index
        return _meets(test, source, <const int32_t*>self.items.data + split[0], split[1] - split[0])

    cdef inline void record(
        self, const uint32_t* at, int lanes, Py_ssize_t row, int row_step, Py_ssize_t tree,
        int tree_step,
    ) noexcept nogil:
        cdef const Node* nodes = &self.forest.nodes[0]
        cdef const int* columns = &self.forest.columns[0]
        cdef const float* values = &self.forest.values[0, 0]
        cdef Py_ssize_t lane, index, leaf, span = self.forest.values.shape[1]
        cdef Py_ssize_t width = self.out.shape[1], step = row_step * width
        cdef int32_t* leaves = <int32_t*>self.out.data + row * width + tree
        cdef float* sums = <float*>self.out.data + row * width
        if self.wants_leaves:
            for lane in range(lanes):
                leaf = nodes[at[lane]].threshold - 1
                leaf -= self.forest.first_leaves[tree + lane * tree_step]
                leaves[lane * (step + tree_step)] = leaf
        elif span == 1:
            for lane in range(lanes):
                leaf = nodes[at[lane]].threshold - 1
                sums[lane * step + columns[leaf]] += values[leaf]
        else:
            for lane in range(lanes):
                leaf = nodes[at[lane]].threshold - 1
                for index in range(span):
                    sums[lane * step + columns[leaf] + index] += values[leaf * span + index]


cdef bint _run(const void* walk, Py_ssize_t first, Py_ssize_t end, char* scratch) noexcept nogil:
    cdef Py_ssize_t block
    for block in range(first, end):
        (<_Walk>walk).run_block(block * (<_Walk>walk).block, scratch)
    return True


cdef inline size_t _step(const Node* node, const uint32_t* words, const Cell* lane) noexcept nogil:
    cdef const Cell* cell = lane + <size_t>node.slot * LANES
    return node.child + (cell.bits & words[node.mask + cell.word] >= node.threshold)


cdef inline void _descend(
    const Node* nodes, const uint32_t* words, uint32_t* lanes, int depth, const Cell* cells
) noexcept nogil:
    cdef size_t at[LANES]  # in registers
    cdef size_t total, before = 0
    cdef Py_ssize_t lane
    for lane in range(LANES):
        at[lane] = lanes[lane]
    for _ in range(depth):
        total = 0
        for lane in range(LANES):
            at[lane] = _step(nodes + at[lane], words, cells + lane)
            total += at[lane]
        if total == before:  # children come after their parents, so none has moved
            break
        before = total
    for lane in range(LANES):
        lanes[lane] = at[lane]


cdef inline uint32_t _bit_of(int32_t category, const Input* source) noexcept nogil:
    """-1 is a missing category, and one that the model does not know counts as category 0."""
    return category + 1 if -1 <= category < source.categories else 1


cdef inline bint _meets(
    const Test* test, const Input* source, const int32_t* items, Py_ssize_t count
) noexcept nogil:
    cdef const uint32_t* words = <const uint32_t*>(test + 1)
    cdef Py_ssize_t index
    cdef uint32_t bit
    cdef bint is_missing = count and items[0] == -1  # whatever follows
    if test.form == IS_MISSING:
        return is_missing
    for index in range(1 if is_missing else count):
        bit = _bit_of(items[index], source)
        if test.form == IN_BITMAP:
            if words[bit // 32] >> bit % 32 & 1:
                return True
        elif _lists(test, bit):
            return True
    return False


cdef bint _lists(const Test* test, uint32_t bit) noexcept nogil:
    cdef const uint32_t* listed = <const uint32_t*>(test + 1)
    cdef int half, length = test.length
    while length > 1:
        half = length // 2
        listed += half if listed[half] <= bit else 0
        length -= half
    return length and listed[0] == bit


cdef inline bint _is_above(const Test* test, const float* numbers) noexcept nogil:
    cdef const Term* terms = <const Term*>(test + 1)
    cdef float number, total = 0
    cdef int index
    for index in range(test.length):
        number = numbers[terms[index].position]
        if isnan(number):
            number = terms[index].if_missing
            if isnan(number):
                return test.if_missing
        total += terms[index].weight * number
    return total >= test.threshold


cdef void _apply(int link, bint is_binary, float* sums, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t index
    if link == SOFTMAX:
        _softmax(sums, width)
    for index in range(is_binary, width):
        if link == SIGMOID:
            sums[index] = 1 / (1 + expf(-sums[index]))
        elif link == EXPONENTIAL:
            sums[index] = expf(_clamp(sums[index], -LARGEST_EXPONENT, LARGEST_EXPONENT))
        if link == CLAMP or is_binary:
            sums[index] = _clamp(sums[index], 0, 1)
    if is_binary:
        sums[0] = 1 - sums[1]


cdef void _softmax(float* sums, Py_ssize_t width) noexcept nogil:
    cdef float total = 0, largest = sums[0]
    cdef Py_ssize_t index
    for index in range(width):
        largest = max(largest, sums[index])
    for index in range(width):
        sums[index] = expf(sums[index] - largest)
        total += sums[index]
    for index in range(width):
        sums[index] /= total


cdef inline float _clamp(float number, float lowest, float highest) noexcept nogil:
    return lowest if number < lowest else highest if number > highest else number
