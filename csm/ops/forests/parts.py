"""What a forest is made of, between its files and the compiled loops."""

from enum import Enum, IntEnum, auto
from typing import NamedTuple

import numpy as np

from csm.dtypes import Array

NODE = np.dtype([("slot", "i4"), ("mask", "u4"), ("threshold", "u4"), ("child", "u4")])


class Kind(IntEnum):
    """Which input of the ops holds a feature. `nodes.pxd` numbers these alike."""

    NUMBER = 0
    BOOLEAN = 1
    CATEGORY = 2
    SET = 3


class Feature(NamedTuple):
    column: int  # as conditions name it
    kind: Kind
    position: int  # among the features of its kind
    categories: int
    boundaries: list[float]  # between the bins of a number that was discretised
    stand_in: float  # for a missing value: the mean, or the commonest


class Output(Enum):
    """What to read from each leaf."""

    VALUE = auto()
    VOTE = auto()  # a class, counted from 1
    SHARES = auto()  # of each class
    EFFECT = auto()  # of a treatment
    EXAMPLES = auto()  # how many reached it in training


class Trees(NamedTuple):
    """`nodes.pxd` explains the first two. Leaves are numbered across the whole forest."""

    nodes: Array
    words: Array
    roots: Array
    depths: Array
    first_leaves: Array
    leaf_depths: Array
    outputs: Array  # a row for each leaf
    has_tests: bool
    terms: int  # of all the oblique conditions
    # The kinds for which some condition, with no oblique one above it, sends a missing value one
    # way and its stand-in the other.
    disputed: set[Kind]


class Link(IntEnum):
    """What becomes of a row's sums. `_walker.pyx` numbers these alike."""

    IDENTITY = 0
    CLAMP = 1  # to [0, 1]
    SIGMOID = 2
    SOFTMAX = 3
    EXPONENTIAL = 4


class Scores(NamedTuple):
    """A row's sums start as `biases`. Each leaf adds its `values` to those from its `column` on."""

    biases: Array
    columns: Array
    values: Array
    link: Link
    # Whether there are two classes, and the first has what the second leaves of 1.
    is_binary: bool = False


class Sweep(NamedTuple):
    """Trees as `_sweeper.pyx` takes them."""

    runs: Array  # for each slot: its first mask, and how many masks and thresholds it has
    thresholds: Array  # distinct, and sorted within each slot
    unions: Array  # for each bitmap: where its `members` start, and how many there are
    members: Array
    depths: Array
    # A tree has 2**depth entries in each of these. Bit d of a path says which way it took at
    # depth d. A split's mask is at 2**d + its path, and a leaf's score at its path.
    conditions: Array
    columns: Array
    values: Array
