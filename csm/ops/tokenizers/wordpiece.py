"""WordPiece, from a lookup table or a prebuilt trie."""

from weakref import WeakKeyDictionary

import numpy as np

from csm.dtypes import Array, DType
from csm.ops.context import Context
from csm.ops.operands import check_choice, require_rank
from csm.ops.registry import op
from csm.ops.resources import expect
from csm.ops.tables.table import StaticTable, Table
from csm.ops.text._characters import CharacterTable
from csm.ops.tokenizers._fast_wordpiece import FastWordpiece
from csm.ops.tokenizers._flat import FlatTable
from csm.ops.tokenizers._vocabulary import Vocabulary
from csm.ops.tokenizers._wordpiece import Wordpiece
from csm.ops.tokenizers.properties import PUNCTUATION, WHITE_SPACE, Ranges
from csm.ops.tokenizers.rows import in_rows, splits_of, string_vector
from csm.ops.traits import Effect
from csm.process.limits import poll
from csm.proto.attrs import attr_bytes

# BERT makes a word of each punctuation mark, ASCII symbol and Chinese character.
_STANDING_ALONE = PUNCTUATION | Ranges(
    "24 2b 3c-3e 5e 60 7c 7e 3400-4dbf 4e00-9fff f900-faff 20000-2a6df 2a700-2ceaf 2f800-2fa1f"
)
_KINDS = CharacterTable(lambda code: (code in WHITE_SPACE, code in _STANDING_ALONE))
# With each, how many edits the model's resources had had, unless the table cannot change.
_VOCABULARIES: WeakKeyDictionary[Table, tuple[int | None, Vocabulary]] = WeakKeyDictionary()


def _vocabulary(resource: object, context: Context) -> Vocabulary:
    table = expect(resource, Table)  # type: ignore[type-abstract]
    table.check_dtypes(DType.string, DType.int64)
    with context.resources.lock:
        edits = None if isinstance(table, StaticTable) else context.resources.edits.count
        if table not in _VOCABULARIES or _VOCABULARIES[table][0] != edits:
            keys = table.keys()
            is_known = table.find(keys, np.array(-1)) != -1
            _VOCABULARIES[table] = edits, Vocabulary(keys, np.flatnonzero(is_known))
        return _VOCABULARIES[table][1]


@op(
    "WordpieceTokenizeWithOffsets(input_values: string, vocab_lookup_table: resource)"
    " -> output_values: string, output_row_lengths: int64, start_values: int64,"
    " limit_values: int64",
    effect=Effect.READS,
)
def wordpiece(
    words: Array,
    table: object,
    *,
    context: Context,
    suffix_indicator: str,
    max_bytes_per_word: int,
    use_unknown_token: bool,
    unknown_token: str,
    max_chars_per_token: int = 0,
    split_unknown_characters: bool = False,
    output_row_partition_type: str = "row_lengths",
) -> tuple[Array, ...]:
    partition = output_row_partition_type
    check_choice(partition, ("row_lengths", "row_splits"), "output_row_partition_type")
    vocabulary, prefix = _vocabulary(table, context), attr_bytes(suffix_indicator)
    unknown = attr_bytes(unknown_token) if use_unknown_token else None
    tokenizer = Wordpiece(vocabulary, prefix, max_chars_per_token, split_unknown_characters)
    pieces, starts, ends, _, splits = tokenizer.cut(words, max_bytes_per_word, unknown)
    return pieces, splits if partition == "row_splits" else np.diff(splits), starts, ends


@op(
    "FastWordpieceTokenizeWithOffsets(input_values: string, wp_model: uint8)"
    " -> output_subwords: string, output_ids: int64, output_row_splits: int64,"
    " start_values: int64, end_values: int64"
)
def fast_wordpiece(strings: Array, model: Array) -> tuple[Array, ...]:
    require_rank(strings, "input_values", 1)
    tokenizer = FastWordpiece(FlatTable(model, "wp_model"), _KINDS)
    pieces, starts, ends, ids, splits = tokenizer.cut(strings)
    return pieces, ids, splits, starts, ends


@op(
    "TFText>FastWordpieceDetokenize(input_values: int32, input_row_splits: int64, wp_model: uint8)"
    " -> output_words: string"
)
def join_wordpieces(ids: Array, row_splits: Array, model: Array) -> Array:
    splits = splits_of(ids, row_splits, "input_values")
    tokenizer = FastWordpiece(FlatTable(model, "wp_model"), _KINDS)
    pieces, continue_word, prefix = tokenizer.vocabulary(ids)
    poll(len(splits) * len(prefix))
    starts = set(splits.tolist())
    for index, continues in enumerate(continue_word):
        if bool(continues) == (index in starts):
            pieces[index] = (prefix if continues else b" ") + pieces[index]
    return string_vector([b"".join(row) for row in in_rows(pieces, splits)])
