"""A SentencePiece model. Its makers' library does all but find a unigram model's best path."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from csm.dtypes import Array
from csm.errors import Code, Error, invalid
from csm.ops.tokenizers._lattice import Lattice
from csm.ops.tokenizers.rows import sizes_of_strings, splits_of_rows, string_vector
from csm.process.forking import delaying_fork
from csm.process.limits import poll

# Kinds of piece.
_NORMAL, _USER_DEFINED = 1, 4
_UNKNOWN_PENALTY = 10


class Form(NamedTuple):
    """What is wanted of each piece."""

    is_text: bool
    has_offsets: bool


class Encoded(NamedTuple):
    lengths: Array
    values: Array
    # The start and the end of each piece, or no columns.
    offsets: Array


def joined(parts: Iterable[Encoded], form: Form) -> Encoded:
    nothing = _row([], [], form)._replace(lengths=np.empty(0, np.int64))
    return Encoded(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def _row(values: list[Any], offsets: list[tuple[int, int]], form: Form) -> Encoded:
    flat = np.fromiter(chain.from_iterable(offsets if form.has_offsets else ()), np.int64)
    return Encoded(
        np.array([len(values)]),
        np.fromiter(values, object if form.is_text else np.int32, len(values)),
        flat.reshape(len(values), 2 * form.has_offsets),
    )


@contextmanager
def refusals(subject: str = "SentencePiece refuses this") -> Iterator[None]:
    """Around any use of a model."""
    try:
        yield
    except IndexError as error:
        raise Error(Code.OUT_OF_RANGE, f"{subject}: {str(error)!r}") from None
    except (RuntimeError, ValueError, OSError, DecodeError) as error:
        raise invalid(f"{subject}: {str(error)!r}") from None


class PieceModel:
    """Threads share it, since nothing changes it."""

    def __init__(self, serialized: bytes) -> None:
        with delaying_fork():
            library = import_module("sentencepiece")
            schema = import_module("sentencepiece.sentencepiece_model_pb2")
            import_module("sentencepiece.sentencepiece_pb2")
        self.processor: Any = library.SentencePieceProcessor()
        with refusals("the SentencePiece model is damaged"):
            self.processor.LoadFromSerializedProto(serialized)
            proto = schema.ModelProto.FromString(serialized)
            is_unigram = proto.trainer_spec.model_type == schema.TrainerSpec.UNIGRAM
            self._lattice = _lattice_of(proto, self.processor) if is_unigram else None

    def encode_best(self, texts: list[bytes], form: Form) -> Encoded:
        """The library has changed how it rounds scores, and so breaks ties unlike TensorFlow."""
        if self._lattice is None:
            return joined([self._encode(text, form) for text in texts], form)
        normalized, sources = [], []
        for text in texts:
            result = self.processor.Normalize(text, with_offsets=form.has_offsets)
            normalized.append(result[0] if form.has_offsets else result)
            sources += [np.array(result[1], np.int64)] if form.has_offsets else []
        tokens = self._lattice.search(string_vector(normalized))
        starts, ends, ids, splits = tokens.columns()
        lengths, offsets = np.diff(splits), np.empty((len(ids), 2 * form.has_offsets), np.int64)
        if sources:
            bases = splits_of_rows(sources)[:-1].repeat(lengths)
            offsets = np.concatenate(sources)[np.column_stack([bases + starts, bases + ends])]
        values = self._lattice.spell(tokens) if form.is_text else ids.astype(np.int32)
        return Encoded(lengths, values, offsets)

    def sample(self, text: bytes, form: Form, choices: int, alpha: float) -> Encoded:
        """From that many of the best ways to cut the text, or from all if it is negative."""
        if choices in (0, 1):
            return self.encode_best([text], form)
        return self._encode(text, form, enable_sampling=True, nbest_size=choices, alpha=alpha)

    def encode_several(self, text: bytes, form: Form, count: int) -> Encoded:
        """Up to that many rows, best first."""
        poll()
        rows = []
        for way in self.processor.NBestEncode(text, nbest_size=count, return_type="proto").nbests:
            values = [_as_bytes(x.piece) if form.is_text else x.id for x in way.pieces]
            rows.append(_row(values, [(x.begin, x.end) for x in way.pieces], form))
        return joined(rows, form)

    def marker(self, name: str, form: Form) -> int | bytes:
        """The piece "bos" or "eos"."""
        number: int = getattr(self.processor, f"{name}_id")()
        if number < 0:
            raise invalid(f"add_{name} is set, but the SentencePiece model has no such piece")
        return _as_bytes(self.processor.IdToPiece(number)) if form.is_text else number

    def _encode(self, text: bytes, form: Form, **options: object) -> Encoded:
        poll()
        if not form.has_offsets:
            kind = bytes if form.is_text else int
            return _row(self.processor.Encode(text, return_type=kind, **options), [], form)
        found = self.processor.Encode(text, return_type="offset_mapping", **options)
        return _row(found["pieces" if form.is_text else "ids"], found["offsets"], form)


def _lattice_of(proto: Any, processor: Any) -> Lattice:
    entries = [(_as_bytes(x.piece), x.score, x.type) for x in proto.pieces]
    texts, scores, kinds = zip(*entries, strict=True)
    pieces, own = string_vector(texts), np.array(scores, np.float32)
    is_normal, is_given = np.equal(kinds, _NORMAL), np.equal(kinds, _USER_DEFINED)
    highest = own.max(initial=np.finfo(np.float32).tiny, where=is_normal)
    lowest = own.min(initial=np.finfo(np.float32).max, where=is_normal)
    bonuses = (sizes_of_strings(pieces).astype(np.float32) * highest).astype(np.float64) - 0.1
    fallbacks = range(256 if proto.trainer_spec.byte_fallback else 0)
    return Lattice(
        pieces,
        np.flatnonzero(is_normal | is_given),
        np.where(is_given, bonuses, own),
        processor.unk_id(),
        lowest - np.float32(_UNKNOWN_PENALTY),
        np.array([processor.PieceToId(f"<0x{byte:02X}>") for byte in fallbacks], np.int64),
    )


def _as_bytes(text: str | bytes) -> bytes:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return text.encode() if isinstance(text, str) else text
