"""Trees as `_reader` lays them out and `_walker` follows them.

A row gives each feature two slots, each a `Cell`. A node goes to `child`, or to `child + 1` if

    cell.bits & words[node.mask + cell.word] >= node.threshold

so that one step, with no branch, serves numbers, categories and leaves:

- A number's bits sort as it does, its word is 0, and its mask is `ALL_BITS`. A missing one is the
  lowest of all in its first slot, and the highest in its second.
- A category is one bit in one word of its node's bitmap, and the threshold is 1. Bit 0 stands for
  a missing category, and bit n + 1 for category n.
- A leaf is its own child, and its mask is `NO_BITS`. Its threshold is 1 more than its number.

Any other node has the slot `TESTED`, and its mask is where a `Test` lies among the words.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy


cdef enum Kind:  # of a feature, in the order of the ops' inputs
    NUMBER
    BOOLEAN
    CATEGORY
    SET

cdef enum:  # the first two words
    ALL_BITS
    NO_BITS

cdef enum:
    TESTED = -1
    LANES = 8  # the rows of a group, whose cells lie by slot and then by lane

cdef struct Cell:
    uint32_t bits, word

cdef struct Node:
    int slot
    uint32_t mask, threshold, child

cdef struct Input:  # a feature
    int kind
    int position  # among the features of its kind
    int categories

cdef enum Form:
    IS_MISSING
    IN_BITMAP
    IN_LIST  # a sorted one, of the numbers of the bits that a bitmap would have set
    OBLIQUE

cdef struct Test:  # followed by `length` words or, if it is oblique, terms
    int form, feature, length, if_missing
    float threshold

cdef struct Term:
    int position
    float weight
    float if_missing  # NaN if the test's own `if_missing` decides


cdef inline uint32_t sortable(float number) noexcept nogil:
    """Above 0 and below 2**32 - 1, for anything but NaN."""
    cdef uint32_t bits
    number += <float>0  # -0 becomes 0
    memcpy(&bits, &number, sizeof(bits))
    return bits ^ (-(bits >> 31) | <uint32_t>1 << 31)
