"""SentencePiece, through `csm[text]`."""

from functools import partial
from typing import Any

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import scalar
from csm.ops.operands import scalar_of, sizes_of
from csm.ops.ragged.partitions import narrowed, splits_of_lengths
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.sharing import share_calls
from csm.ops.tokenizers.piece_model import Encoded, Form, PieceModel, joined, refusals
from csm.ops.tokenizers.rows import SPLITS, in_rows, places_in_rows, splits_of, string_vector
from csm.ops.traits import Effect, Extra
from csm.proto.attrs import attr_bytes

_CYCLES_PER_BYTE = 200
_PIECES = (DType.int32, DType.string)
_ENCODING = (
    "(sp_handle: resource, input: string, nbest_size: int32, alpha: float32, add_bos: bool,"
    " add_eos: bool, reverse: bool) -> output_values: out_type=int32, output_splits: Tsplits=int64"
)
_op = partial(op, effect=Effect.READS, extra=Extra("text", "sentencepiece"))
# It may sample, so two alike are not one.
_encoding_op = partial(_op, effect=Effect.ACTS, dtypes={"out_type": _PIECES, "Tsplits": SPLITS})


@_op(
    "SentencepieceOp() -> handle: resource",
    shape=scalar,
    ignores={"container": "", "shared_name": "", "use_node_name_sharing": False},
)
def load(*, context: Context, model: str = "") -> PieceModel:
    """A model cannot change, so its bytes serve as its name."""
    if not model:
        raise invalid("the attribute 'model' is empty")
    return context.resources.shared(PieceModel, "", model, lambda: PieceModel(attr_bytes(model)))


def _for_each(value: Array, name: str, count: int) -> list[Any]:
    if value.ndim:
        sizes_of(value, name, count)
    return value.tolist() if value.ndim else [value.item()] * count


def _marked(encoded: Encoded, marker: object, places: Array) -> Encoded:
    lengths, values, offsets = encoded
    values = np.insert(values, places, np.array(marker, values.dtype))
    return Encoded(lengths + 1, values, np.insert(offsets, places, 0, axis=0))


def _encode(
    inputs: tuple[Any, ...], form: Form, gives_several: bool, dtype: DType, context: Context
) -> tuple[Array, ...]:
    handle, strings, nbest_size, alpha, add_bos, add_eos, reverse = inputs
    model, texts = expect(handle, PieceModel), strings.ravel().tolist()
    choices = _for_each(nbest_size, "nbest_size", len(texts))
    alphas = _for_each(alpha, "alpha", len(texts))
    if gives_several and scalar_of(nbest_size, "nbest_size") < 1:
        raise invalid(f"with return_nbest, nbest_size must be positive, not {nbest_size}")
    parts: dict[int, list[Encoded]] = {}

    def encode_some(part: slice) -> None:
        rows = range(part.start, part.stop)
        if gives_several:
            parts[part.start] = [model.encode_several(texts[x], form, choices[x]) for x in rows]
        elif {0, 1}.issuperset(choices[part]):
            parts[part.start] = [model.encode_best(texts[part], form)]
        else:
            parts[part.start] = [model.sample(texts[x], form, choices[x], alphas[x]) for x in rows]

    with refusals():
        share_calls(context, encode_some, len(texts), _CYCLES_PER_BYTE * sum(map(len, texts)))
        encoded = joined([x for start in sorted(parts) for x in parts[start]], form)
        for name, is_added, side in [("bos", add_bos, slice(-1)), ("eos", add_eos, slice(1, None))]:
            if scalar_of(is_added, f"add_{name}"):
                places = splits_of_lengths(encoded.lengths)[side]
                encoded = _marked(encoded, model.marker(name, form), places)
    lengths, values, offsets = encoded
    splits = splits_of_lengths(lengths)
    if scalar_of(reverse, "reverse"):
        order = (splits[1:] - 1).repeat(lengths) - places_in_rows(splits)
        values, offsets = values[order], offsets[order]
    return values, narrowed(splits, dtype.numpy), *offsets.T.copy()


@_encoding_op(f"SentencepieceTokenizeOp{_ENCODING}")
def encode(
    *inputs: Any, context: Context, out_type: DType, Tsplits: DType, return_nbest: bool = False
) -> tuple[Array, ...]:
    return _encode(inputs, Form(out_type is DType.string, False), return_nbest, Tsplits, context)


@_encoding_op(
    f"SentencepieceTokenizeWithOffsetsOp{_ENCODING},"
    " output_offset_starts: int64, output_offset_limits: int64"
)
def encode_with_offsets(
    *inputs: Any, context: Context, out_type: DType, Tsplits: DType, return_nbest: bool = False
) -> tuple[Array, ...]:
    return _encode(inputs, Form(out_type is DType.string, True), return_nbest, Tsplits, context)


@_op(
    "SentencepieceDetokenizeOp(sp_handle: resource, input_values: T=int32,"
    " input_splits: Tsplits=int64, add_bos: bool, add_eos: bool, reverse: bool) -> output: string",
    dtypes={"T": _PIECES, "Tsplits": SPLITS},
)
def decode(
    handle: object, pieces: Array, row_splits: Array, add_bos: Array, add_eos: Array, reverse: Array
) -> Array:
    """The marks of a start and an end have no text, so adding them changes nothing."""
    processor = expect(handle, PieceModel).processor
    rows = in_rows(pieces.tolist(), splits_of(pieces, row_splits, "input_values"))
    step = -1 if scalar_of(reverse, "reverse") else 1
    with refusals():
        return string_vector([processor.Decode(row[::step], return_type=bytes) for row in rows])


@_op("SentencepieceVocabSizeOp(sp_handle: resource) -> vocab_size: int32", shape=scalar)
def vocabulary_size(handle: object) -> np.int32:
    return np.int32(expect(handle, PieceModel).processor.GetPieceSize())


@_op("SentencepieceIdToStringOp(sp_handle: resource, input: int32) -> values: string")
def pieces_of(handle: object, ids: Array) -> Array:
    with refusals():
        pieces = map(expect(handle, PieceModel).processor.IdToPiece, ids.ravel().tolist())
        return string_vector([piece.encode() for piece in pieces]).reshape(ids.shape)


@_op("SentencepieceStringToIdOp(sp_handle: resource, input: string) -> values: int32")
def ids_of(handle: object, pieces: Array) -> Array:
    ids = map(expect(handle, PieceModel).processor.PieceToId, pieces.flat)
    return np.fromiter(ids, np.int32, pieces.size).reshape(pieces.shape)
