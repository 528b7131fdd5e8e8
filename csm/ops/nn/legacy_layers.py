"""Layers found only in early frozen graphs."""

from typing import Any

import numpy as np

from csm.dtypes import Array
from csm.ops.facts import unchanged
from csm.ops.nn.normalization import check_per_channel
from csm.ops.operands import sizes_of
from csm.ops.registry import op


@op(
    "BatchNormWithGlobalNormalization(t: T, m: T, v: T, beta: T, gamma: T) -> result: T",
    shape=unchanged,
)
def global_batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    beta: Array,
    gamma: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Any:
    channels = sizes_of(x, "the input", None, None, None, None)[-1]
    check_per_channel(channels, m=mean.shape, v=variance.shape, beta=beta.shape, gamma=gamma.shape)
    scale = (gamma if scale_after_normalization else 1) / np.sqrt(variance + variance_epsilon)
    return (x - mean) * scale + beta
