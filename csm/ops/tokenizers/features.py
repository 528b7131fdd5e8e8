"""Features of tokens: their n-grams, and the bits of their characters."""

import math

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid, unimplemented
from csm.ops.context import Context
from csm.ops.operands import require_min_rank, require_rank
from csm.ops.registry import op
from csm.ops.text._decoder import decode
from csm.ops.text._tokens import NGrams
from csm.ops.tokenizers.rows import places_in_rows, sizes_of_strings, splits_of
from csm.process.limits import poll
from csm.proto.attrs import Attrs, attr_bytes


def _check_axis(attrs: Attrs) -> None:
    if attrs["axis"] != -1:
        raise unimplemented(f"n-grams along axis {attrs['axis']} are not supported")


@op(
    "TFText>NgramsStringJoin(input_values: string, input_row_splits: RAGGED_RANK*Tsplits=int64)"
    " -> output_values: string, output_row_splits: RAGGED_RANK*Tsplits",
    ignores={"axis": ...},
    dtypes={"Tsplits": (DType.int64,)},
    check=_check_axis,
)
def join_ngrams(
    tokens: Array,
    nested_splits: list[Array],
    *,
    context: Context,
    width: int,
    string_separator: str,
) -> tuple[Array, list[Array]]:
    if not 0 < width < 1 << 31:
        raise invalid(f"an n-gram cannot have width {width}")
    require_min_rank(tokens.shape, 1, "input_values")
    if nested_splits:
        splits = splits_of(tokens, nested_splits[-1], "input_values")
    else:
        splits = np.arange(math.prod(tokens.shape[:-1]) + 1) * tokens.shape[-1]
    separator = attr_bytes(string_separator)

    def reserve(count: int) -> None:
        context.reserve((count,), tokens.dtype)
        poll(
            min(width, count) * int(sizes_of_strings(tokens).sum()) + count * width * len(separator)
        )

    ngrams, splits = NGrams((separator, b"", b""), (width,), 0, False).build(
        tokens, splits, reserve
    )
    if nested_splits:
        return ngrams, [*nested_splits[:-1], splits]
    return ngrams.reshape(*tokens.shape[:-1], max(tokens.shape[-1] - width + 1, 0)), []


@op("TFText>Utf8Binarize(input_tokens: string) -> output_binarizations: float32")
def binarize(
    tokens: Array, *, context: Context, word_length: int, bits_per_char: int, replacement_char: int
) -> Array:
    require_rank(tokens, "input_tokens", 1)
    if min(word_length, bits_per_char) < 0:
        raise invalid("word_length and bits_per_char must not be negative")
    context.reserve((len(tokens) + 1, word_length + 1, bits_per_char + 1), np.dtype(np.float32))
    codes, _, splits = decode(tokens, 1, "", None)
    codes[codes < 0] = replacement_char
    table = np.zeros((len(tokens), word_length), np.int32)
    table[np.arange(word_length) < np.diff(splits)[:, None]] = codes[
        places_in_rows(splits) < word_length
    ]
    bits = table[..., None] >> np.minimum(np.arange(bits_per_char), 31).astype(np.int32) & 1
    return bits.astype(np.float32).reshape(len(tokens), word_length * bits_per_char)
