"""A SentencePiece model. Its makers' library does all but find a unigram model's best path."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from csm.errors import Code, Error, invalid
from csm.ops.tokenizers._lattice import Lattice
from csm.ops.tokenizers.rows import in_rows, sizes_of_strings, string_vector
from csm.process.forking import delaying_fork

# Kinds of piece.
_NORMAL, _USER_DEFINED = 1, 4
_UNKNOWN_PENALTY = 10


class Piece(NamedTuple):
    id: int
    text: bytes
    start: int
    end: int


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
    """Threads share it, since nothing changes it. A `form` is int, bytes or `Piece`."""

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

    def encode_best(self, texts: list[bytes], form: type) -> list[list[Any]]:
        """The library has changed how it rounds scores, and so breaks ties unlike TensorFlow."""
        if self._lattice is None:
            return [self.encode(text, form, 1, 0) for text in texts]
        normalized = self.processor.Normalize(texts, with_offsets=form is Piece)
        strings = [text for text, _ in normalized] if form is Piece else normalized
        tokens = self._lattice.search(string_vector(strings))
        starts, ends, ids, splits = tokens.columns()
        if form is int:
            return in_rows(ids.tolist(), splits)
        pieces = self._lattice.spell(tokens).tolist()
        if form is bytes:
            return in_rows(pieces, splits)
        rows = in_rows(
            [*zip(ids.tolist(), pieces, starts.tolist(), ends.tolist(), strict=True)], splits
        )
        return [
            [
                Piece(number, piece, sources[start], sources[end])
                for number, piece, start, end in row
            ]
            for row, (_, sources) in zip(rows, normalized, strict=True)
        ]

    def encode(self, text: bytes, form: type, choices: int, alpha: float) -> list[Any]:
        """The best pieces, or a sample from that many choices. All of them, if it is negative."""
        options = {"enable_sampling": choices not in (0, 1), "nbest_size": choices, "alpha": alpha}
        if form is not Piece:
            return self.processor.Encode(text, return_type=form, **options)  # type: ignore[no-any-return]
        found = self.processor.Encode(text, return_type="offset_mapping", **options)
        columns = zip(found["ids"], found["pieces"], found["offsets"], strict=True)
        return [Piece(number, piece, *offsets) for number, piece, offsets in columns]

    def encode_several(self, text: bytes, form: type, count: int) -> list[list[Any]]:
        """Up to that many ways to cut the text, best first."""
        if form is not Piece:
            return self.processor.NBestEncode(text, nbest_size=count, return_type=form)  # type: ignore[no-any-return]
        return [
            [Piece(x.id, _as_bytes(x.piece), x.begin, x.end) for x in way.pieces]
            for way in self.processor.NBestEncode(
                text, nbest_size=count, return_type="proto"
            ).nbests
        ]

    def marker(self, name: str, form: type) -> Any:
        """The piece "bos" or "eos"."""
        if (number := getattr(self.processor, f"{name}_id")()) < 0:
            raise invalid(f"add_{name} is set, but the SentencePiece model has no such piece")
        piece = Piece(number, self.processor.IdToPiece(number).encode(), 0, 0)
        return {int: piece.id, bytes: piece.text, Piece: piece}[form]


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
