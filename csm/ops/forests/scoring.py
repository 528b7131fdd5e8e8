"""How each algorithm and task turns leaves into predictions."""

import math
from typing import Any

import numpy as np

from csm.dtypes import Array
from csm.errors import data_loss, unimplemented
from csm.ops.forests.parts import Link, Output, Scores, Trees


def output_of(header: Any, details: Any) -> Output:
    if header.algorithm == "ISOLATION_FOREST":
        return Output.EXAMPLES
    if header.algorithm == "GRADIENT_BOOSTED_TREES":
        return Output.VALUE
    if header.task == header.CLASSIFICATION:
        return Output.VOTE if details.votes or not details.HasField("votes") else Output.SHARES
    is_uplift = header.task in (header.CATEGORICAL_UPLIFT, header.NUMERICAL_UPLIFT)
    return Output.EFFECT if is_uplift else Output.VALUE


def averaged(trees: Trees, output: Output, width: int) -> Scores:
    """A random forest, or CART's one tree."""
    columns, values = np.zeros(len(trees.outputs), int), trees.outputs
    if output is Output.VOTE:
        columns, values = values[:, 0] - 1, np.ones_like(values)
        if ((columns < 0) | (columns >= width)).any():
            raise data_loss(f"a leaf votes for a class that is not among the {width}")
    values = values / len(trees.roots)
    if output in (Output.VOTE, Output.SHARES):
        return Scores(np.zeros(width), columns, values, Link.CLAMP, is_binary=width == 2)
    return Scores(np.zeros(1), columns, values, Link.IDENTITY)


def boosted(trees: Trees, details: Any, width: int) -> Scores:
    loss, biases, link = details.loss, np.array(details.biases), Link.IDENTITY
    tree_numbers = trees.first_leaves.searchsorted(np.arange(len(trees.outputs)), "right") - 1
    if not details.BINOMIAL <= loss <= details.COX:
        raise unimplemented(f"loss {loss} is not supported")
    if loss in (details.BINOMIAL, details.FOCAL, details.MULTINOMIAL) and not details.gives_logits:
        link = Link.SOFTMAX if loss == details.MULTINOMIAL else Link.SIGMOID
    elif loss == details.POISSON:
        link = Link.EXPONENTIAL
    elif loss == details.MULTINOMIAL:
        biases[:] = 0  # YDF leaves the classes' priors out of their logits
    if loss in (details.BINOMIAL, details.FOCAL) and (len(biases), width) == (1, 2):
        columns = np.ones_like(tree_numbers)
        return Scores(biases.repeat(2), columns, trees.outputs, link, is_binary=True)
    return Scores(biases, tree_numbers % width, trees.outputs, link)


def isolating(trees: Trees, details: Any) -> Scores:
    """2 to the power of minus the mean depth, as a share of the depth that is to be expected."""
    expected = float(_usual_depth(np.array(details.examples_per_tree, float)))
    depths = trees.leaf_depths[:, None] + _usual_depth(trees.outputs)
    columns = np.zeros(len(depths), int)
    if not expected:
        return Scores(np.zeros(1), columns, np.zeros_like(depths), Link.IDENTITY)
    values = depths * -math.log(2) / (expected * len(trees.roots))
    return Scores(np.zeros(1), columns, values, Link.EXPONENTIAL)


def _usual_depth(examples: Array) -> Array:
    """Of a search that fails in a random binary tree of that many keys."""
    many = np.maximum(examples, 3)
    depths = 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many
    return np.asarray(np.where(examples > 2, depths, examples == 2))
