"""SentencePiece from prebuilt tries, which needs no library."""

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import unimplemented
from csm.ops.operands import scalar_of
from csm.ops.ragged.partitions import narrowed
from csm.ops.registry import op
from csm.ops.tokenizers._flat import FlatTable
from csm.ops.tokenizers._unigram import Unigram
from csm.ops.tokenizers.rows import SPLITS, in_rows, splits_of, string_vector

# The decoder's fields.
_VERSION, _ID_OFFSET, _PIECES, _REMOVES_SPACE = 0, 1, 2, 5


@op(
    "TFText>FastSentencepieceTokenize(sp_model: uint8, input: string, nbest_size: int32,"
    " alpha: float32, add_bos: bool, add_eos: bool, reverse: bool)"
    " -> output_values: out_type=int32, output_splits: Tsplits=int32",
    dtypes={"out_type": (DType.int32,), "Tsplits": SPLITS},
)
def encode(
    model: Array,
    strings: Array,
    nbest_size: Array,
    alpha: Array,
    add_bos: Array,
    add_eos: Array,
    reverse: Array,
    *,
    Tsplits: DType,
) -> tuple[Array, Array]:
    """As in TensorFlow, it never samples."""
    ids, splits = Unigram(FlatTable(model, "sp_model")).encode(
        strings,
        scalar_of(add_bos, "add_bos"),
        scalar_of(add_eos, "add_eos"),
        scalar_of(reverse, "reverse"),
    )
    return ids.astype(np.int32), narrowed(splits, Tsplits.numpy)


@op(
    "TFText>FastSentencepieceDetokenize(sp_model: uint8, input_values: int32,"
    " input_splits: Tsplits=int64) -> output: string",
    dtypes={"Tsplits": SPLITS},
)
def decode(sp_model: Array, ids: Array, row_splits: Array) -> Array:
    splits, model = splits_of(ids, row_splits, "input_values"), FlatTable(sp_model, "sp_model")
    if model.flag(_VERSION):
        raise unimplemented("sp_model is of an unknown version")
    pieces = model.strings(_PIECES, ids.astype(np.int64) - model.integer(_ID_OFFSET))
    rows = in_rows([piece.partition(b"\0")[0] for piece in pieces], splits)
    for row in filter(None, rows) if model.flag(_REMOVES_SPACE) else ():
        row[0] = row[0].removeprefix(b" ")
    return string_vector([b"".join(row) for row in rows])
