"""Splitting by space, script, byte or label."""

from functools import partial

import numpy as np

from csm.dtypes import Array, DType
from csm.errors import invalid
from csm.ops.operands import require_rank, scalar_of, sizes_of
from csm.ops.ragged.partitions import narrowed, splits_of_lengths
from csm.ops.registry import op
from csm.ops.text._characters import CharacterTable
from csm.ops.text._decoder import cut
from csm.ops.text._strings import substrings
from csm.ops.text.scripts import unicode_script
from csm.ops.tokenizers._words import split_at_spaces, split_by_labels
from csm.ops.tokenizers.properties import WHITE_SPACE
from csm.ops.tokenizers.rows import SPLITS, places_in_rows, sizes_of_strings, splits_of
from csm.process.limits import poll

_SPACES = CharacterTable(lambda code: (code in WHITE_SPACE,))
_OF_CODE_POINTS = (
    "(input_values: int32, input_splits: Tsplits=int64) -> output_values: int32,"
    " output_values_inner_splits: Tsplits, output_offset_starts: int64,"
    " output_offset_limits: int64, output_outer_splits: Tsplits"
)
_splits_op = partial(op, dtypes={"Tsplits": SPLITS})


@op(
    "TFText>WhitespaceTokenizeWithOffsetsV2(input_values: string, input_config: string)"
    " -> output_tokens: string, output_row_splits: int64, output_start_offsets: int32,"
    " output_end_offsets: int32"
)
def split_at_whitespace(strings: Array, config: Array) -> tuple[Array, ...]:
    require_rank(strings, "input_values", 1)
    tokens = split_at_spaces(strings, scalar_of(config, "input_config"))
    starts, ends, _, splits = tokens.columns()
    return tokens.spelled(), splits, starts.astype(np.int32), ends.astype(np.int32)


def _changes(values: Array) -> Array:
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes


def _runs(
    codes: Array, splits: Array, breaks: Array, is_kept: Array, dtype: DType
) -> tuple[Array, ...]:
    """The tokens that the kept code points make, between one break and the next."""
    places, kept = places_in_rows(splits), np.flatnonzero(is_kept)
    run_numbers = np.cumsum(breaks | (places == 0))
    inner = np.append(np.flatnonzero(_changes(run_numbers[kept])), len(kept))
    firsts, lasts = kept[inner[:-1]], kept[inner[1:] - 1]
    inner, outer = narrowed(inner, dtype.numpy), narrowed(firsts.searchsorted(splits), dtype.numpy)
    return codes[kept], inner, places[firsts], places[lasts] + 1, outer


@_splits_op(f"WhitespaceTokenizeWithOffsets{_OF_CODE_POINTS}")
def split_codes_at_whitespace(codes: Array, splits: Array, *, Tsplits: DType) -> tuple[Array, ...]:
    is_space = WHITE_SPACE.holds(codes)
    return _runs(codes, splits_of(codes, splits, "input_values"), is_space, ~is_space, Tsplits)


@_splits_op(f"UnicodeScriptTokenizeWithOffsets{_OF_CODE_POINTS}")
def split_by_script(
    codes: Array, splits: Array, *, Tsplits: DType, keep_whitespace: bool = False
) -> tuple[Array, ...]:
    splits, is_space = splits_of(codes, splits, "input_values"), WHITE_SPACE.holds(codes)
    breaks = _changes(unicode_script(codes)) | (_changes(is_space) & keep_whitespace)
    return _runs(codes, splits, breaks, ~is_space | keep_whitespace, Tsplits)


@op(
    "TFText>ByteSplitWithOffsets(input_values: string) -> output_bytes: uint8,"
    " output_row_splits: int64, output_start_offsets: int32, output_end_offsets: int32"
)
def split_into_bytes(strings: Array) -> tuple[Array, ...]:
    require_rank(strings, "input_values", 1)
    splits = splits_of_lengths(sizes_of_strings(strings))
    starts = places_in_rows(splits).astype(np.int32)
    return np.frombuffer(b"".join(strings), np.uint8).copy(), splits, starts, starts + 1


@op(
    "TFText>ByteSplitByOffsets(input_values: string, input_start_offsets: int32,"
    " input_end_offsets: int32, input_row_splits: int64)"
    " -> output_values: string, output_row_splits: int64"
)
def split_by_offsets(
    strings: Array, starts: Array, ends: Array, row_splits: Array
) -> tuple[Array, Array]:
    require_rank(strings, "input_values", 1)
    splits = splits_of(starts, row_splits, "input_start_offsets", len(strings))
    sizes_of(ends, "input_end_offsets", len(starts))
    sources = strings.repeat(np.diff(splits))
    if (strays := (starts < 0) | (starts > ends) | (ends > sizes_of_strings(sources))).any():
        start, end, string = starts[strays][0], ends[strays][0], sources[strays][0]
        raise invalid(f"a string of {len(string)} bytes has no part from {start} to {end}")
    poll(int((ends - starts).sum(dtype=np.int64)))
    return substrings(sources, starts, ends - starts, False), splits


def _split_and_merge(
    strings: Array, starts_token: Array, splits: Array, splits_at_spaces: bool
) -> tuple[Array, ...]:
    labels = starts_token.tobytes()
    text, tokens = split_by_labels(strings, labels, splits, _SPACES, splits_at_spaces)
    starts, ends, ends_in_text, token_splits = tokens.columns()
    return cut(text, np.append(0, ends_in_text)), token_splits, starts, ends


@op(
    "SplitMergeTokenizeWithOffsets(input_values: string, labels: int32, row_splits: int32)"
    " -> output_values: string, output_row_splits: int64, start_values: int64, limit_values: int64"
)
def split_and_merge(
    strings: Array, labels: Array, row_splits: Array, *, force_split_at_break_character: bool = True
) -> tuple[Array, ...]:
    splits = splits_of(labels, row_splits, "labels", strings.size)
    return _split_and_merge(strings, labels == 0, splits, force_split_at_break_character)


@op(
    "TokenizerFromLogits(strings: string, logits: float32, force_split_at_break_character: bool)"
    " -> output_values: string, row_splits: int64, start_values: int64, limit_values: int64"
)
def split_by_logits(strings: Array, logits: Array, forced: Array) -> tuple[Array, ...]:
    rows, length, _ = sizes_of(logits, "logits", strings.size, None, 2)
    splits_at_spaces = scalar_of(forced, "force_split_at_break_character")
    starts_token = logits[..., 0] > logits[..., 1]
    return _split_and_merge(strings, starts_token, np.arange(rows + 1) * length, splits_at_spaces)
