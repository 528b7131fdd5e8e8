# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: auto_pickle=False
# distutils: extra_compile_args = -ftree-vectorize -funroll-loops
"""Take a block of rows down shallow trees all at once, with a bit for each row.

Every condition in the forest becomes a mask of the rows that meet it. A row is marked once for each
slot, in the mask of its category or of the highest threshold that it reaches, and unions do the
rest. A split then costs a few instructions for the whole block.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from csm.ops.forests.nodes cimport LANES

import numpy as np


cdef extern from *:
    int _trailing_zeros "__builtin_ctz"(unsigned) nogil

cdef enum:
    DEPTH = 8  # so that a path is a byte
    WORDS = SWEPT_ROWS >> 6
    GROUPS = 8 * WORDS

cdef enum:  # the columns of `runs` and `unions`
    FIRST
    COUNT
    THRESHOLDS

MOST_DEPTH, MOST_ROWS = DEPTH, SWEPT_ROWS

cdef struct Mask:  # lane l of group g is bit g // WORDS of byte l of word g % WORDS
    uint64_t words[WORDS]

cdef union Paths:
    uint64_t groups[GROUPS]
    uint8_t rows[SWEPT_ROWS]


cdef class Sweeper:
    """It pays for blocks of `fewest_rows` or more. `clear`, `mark` each group, and then `add`."""

    def __init__(self, sweep, double fewest_rows):
        self.fewest_rows = fewest_rows
        self.runs, self.thresholds, self.unions, self.members, self.depths, self.conditions = [
            np.ascontiguousarray(table, np.uint32) for table in sweep[:6]
        ]
        addends = np.empty(len(sweep.values), "i4, f4")
        addends["f0"], addends["f1"] = sweep.columns, sweep.values
        self.addends = addends
        self.marked_masks = 1 + sweep.runs[:, <int>COUNT].sum()
        self.scratch_bytes = (self.marked_masks + len(sweep.unions)) * sizeof(Mask)

    cdef void clear(self, char* scratch) noexcept nogil:
        memset(scratch, 0, self.marked_masks * sizeof(Mask))

    cdef void mark(self, char* scratch, const Cell* cells, Py_ssize_t group) noexcept nogil:
        cdef const uint32_t* thresholds = &self.thresholds[0]
        cdef Mask* masks = <Mask*>scratch
        cdef uint8_t bit = 1 << group // WORDS
        cdef uint8_t* marks
        cdef uint32_t ranks[LANES]
        cdef Py_ssize_t slot, lane, count
        for slot in range(self.runs.shape[0]):
            if self.runs[slot, <int>COUNT]:
                count = self.runs[slot, <int>THRESHOLDS]
                if count:
                    _rank(thresholds, count, cells, ranks)
                    thresholds += count
                else:
                    for lane in range(LANES):
                        ranks[lane] = 32 * cells[lane].word + _trailing_zeros(cells[lane].bits)
                marks = <uint8_t*>&masks[self.runs[slot, <int>FIRST]].words[group % WORDS]
                for lane in range(LANES):
                    marks[ranks[lane] * sizeof(Mask) + lane] |= bit
            cells += LANES

    cdef void add(
        self, char* scratch, float* sums, Py_ssize_t width, Py_ssize_t groups
    ) noexcept nogil:
        """Add each tree's leaves to the rows' sums."""
        cdef Mask* masks = <Mask*>scratch
        cdef const Addend* addends
        cdef const Addend* addend
        cdef Paths paths
        cdef Py_ssize_t index, tree, row, start = 0
        for index in range(self.runs.shape[0]):
            _accumulate(masks + self.runs[index, <int>FIRST], self.runs[index, <int>THRESHOLDS])
        for index in range(self.unions.shape[0]):
            masks[self.marked_masks + index] = _union(
                masks, &self.members[self.unions[index, <int>FIRST]], self.unions[index, <int>COUNT]
            )
        for tree in range(self.depths.shape[0]):
            _find_paths(masks, &self.conditions[start], self.depths[tree], &paths)
            addends = &self.addends[start]
            for row in range(groups * LANES):
                addend = addends + paths.rows[row]
                sums[row * width + addend.column] += addend.value
            start += 1 << self.depths[tree]


cdef inline void _rank(
    const uint32_t* thresholds, size_t count, const Cell* cells, uint32_t* ranks
) noexcept nogil:
    """How many of the thresholds each lane reaches."""
    cdef size_t lane, half
    cdef size_t low[LANES]
    for lane in range(LANES):
        low[lane] = 0
    while count > 1:
        half = count // 2
        for lane in range(LANES):
            low[lane] += half & -<size_t>(thresholds[low[lane] + half] <= cells[lane].bits)
        count -= half
    for lane in range(LANES):
        ranks[lane] = low[lane] + (thresholds[low[lane]] <= cells[lane].bits)


cdef inline void _accumulate(Mask* run, Py_ssize_t thresholds) noexcept nogil:
    """A row that reaches a threshold reaches those below it."""
    cdef Mask total
    cdef Py_ssize_t rank, word
    memset(&total, 0, sizeof(total))
    for rank in range(thresholds, 0, -1):
        for word in range(WORDS):
            total.words[word] |= run[rank].words[word]
        run[rank] = total


cdef inline Mask _union(const Mask* masks, const uint32_t* members, size_t count) noexcept nogil:
    cdef Mask total
    cdef size_t index, word
    memset(&total, 0, sizeof(total))
    for index in range(count):
        for word in range(WORDS):
            total.words[word] |= masks[members[index]].words[word]
    return total


cdef inline void _find_paths(
    const Mask* masks, const uint32_t* conditions, int depths, Paths* paths
) noexcept nogil:
    cdef Mask reaching[1 << DEPTH]  # by path
    cdef Mask turned, passing, met
    cdef Py_ssize_t depth, path, word, bit, count
    memset(reaching, 0xFF, sizeof(Mask))
    memset(paths, 0, sizeof(Paths))
    for depth in range(depths):
        memset(&turned, 0, sizeof(turned))
        count = 1 << depth
        for path in range(count):
            met = masks[conditions[count + path]]
            for word in range(WORDS):
                passing.words[word] = reaching[path].words[word] & met.words[word]
                reaching[path].words[word] ^= passing.words[word]
                turned.words[word] |= passing.words[word]
            reaching[count + path] = passing
        for bit in range(8):
            for word in range(WORDS):
                paths.groups[bit * WORDS + word] |= (
                    (turned.words[word] >> bit & 0x0101010101010101ULL) << depth
                )
