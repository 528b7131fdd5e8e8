"""Phrases of several words as single tokens."""

import os

from csm.dtypes import Array
from csm.errors import failed_precondition
from csm.ops.operands import require_rank
from csm.ops.registry import op
from csm.ops.text._strings import join_runs
from csm.ops.tokenizers._flat import FlatTable
from csm.ops.tokenizers._words import find_phrases, split_at_spaces
from csm.ops.tokenizers.rows import in_rows, splits_of, string_vector

# The model's fields.
_PERCENT, _UNKNOWN, _UNKNOWN_ID, _HAS_VOCABULARY, _VOCABULARY, _TRIE, _SPACES, _DETACHES = range(8)
_ENDINGS = (b"'t", b"'s", b"'m", b"'d", b"'re", b"'ll", b"'ve", b".", b",", b"!", b"?")


def _with_ending_apart(word: bytes) -> bytes:
    if not word.endswith(_ENDINGS):
        return word
    ending = next(filter(word.endswith, _ENDINGS))
    return word.removesuffix(ending) + b" " + ending


@op(
    "PhraseTokenize(input_values: string, phrase_model: uint8)"
    " -> output_subwords: string, output_ids: int64, output_row_splits: int64"
)
def split_into_phrases(strings: Array, phrase_model: Array) -> tuple[Array, Array, Array]:
    require_rank(strings, "input_values", 1)
    model = FlatTable(phrase_model, "phrase_model")
    found = split_at_spaces(strings, model.string(_SPACES))
    words = found.spelled()
    if model.flag(_DETACHES):
        words = string_vector(list(map(_with_ending_apart, words)))
    spaced, seed = join_runs(words, found.columns()[3], b" "), os.urandom(8)
    tokens = find_phrases(
        spaced, model, _TRIE, model.integer(_PERCENT), int.from_bytes(seed, "little")
    )
    _, _, ids, splits = tokens.columns()
    ids[ids < 0] = model.integer(_UNKNOWN_ID)
    return tokens.spelled(unknown=model.string(_UNKNOWN)), ids, splits


def _joined_with_endings(phrases: list[bytes]) -> bytes:
    text = bytearray()
    for phrase in phrases:
        text += b" " + phrase if text and phrase not in _ENDINGS else phrase
    return bytes(text)


@op(
    "TFText>PhraseDetokenize(input_values: int32, input_row_splits: int64, phrase_model: uint8)"
    " -> output_words: string"
)
def join_phrases(ids: Array, row_splits: Array, phrase_model: Array) -> Array:
    splits = splits_of(ids, row_splits, "input_values")
    model = FlatTable(phrase_model, "phrase_model")
    if not model.flag(_HAS_VOCABULARY):
        raise failed_precondition("the tokenizer was made without support_detokenization")
    join = _joined_with_endings if model.flag(_DETACHES) else b" ".join
    return string_vector([join(row) for row in in_rows(model.strings(_VOCABULARY, ids), splits)])
