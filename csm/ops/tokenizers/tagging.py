"""Between spans of text and BOISE tags on tokens."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from csm.dtypes import Array
from csm.errors import invalid
from csm.ops.operands import scalar_of
from csm.ops.registry import op
from csm.ops.tokenizers.rows import in_rows, splits_of, splits_of_rows, string_vector
from csm.process.limits import poll

# A start, an end, and a tag or a type.
_Labelled = tuple[int, int, bytes]


def _zipped(name: str, columns: tuple[Array, ...], splits: tuple[Array, ...]) -> list[list[Any]]:
    """Ragged tensors of one shape, as rows of tuples."""
    for values, own in zip(columns, splits, strict=True):
        if not np.array_equal(splits_of(values, own, name), splits[0]):
            raise invalid(f"the parts of the {name} must have the same row splits")
    return in_rows([*zip(*(values.tolist() for values in columns), strict=True)], splits[0])


def _tags(
    tokens: list[tuple[int, int]], spans: list[_Labelled], is_strict: bool
) -> Iterator[bytes]:
    """A token that overlaps several spans takes its tag from the last."""
    spans = spans[::-1]
    for start, end in tokens:
        tag = b"O"
        while spans and end > spans[-1][0]:
            first, last, kind = spans[-1]
            begins, finishes = start <= first and end <= last, start >= first and end >= last
            if start >= last:
                spans.pop()
            elif begins and finishes:
                tag = b"S-" + spans.pop()[2]
                break
            elif begins:
                tag = tag if is_strict and start != first else b"B-" + kind
                break
            elif finishes:
                spans.pop()
                if is_strict and end != last:
                    break
                tag = b"E-" + kind
            elif start > first:
                tag = b"I-" + kind
                break
            else:
                tag = b"B-" + spans.pop()[2]
        yield tag


@op(
    "TFText>OffsetsToBoiseTags(input_token_begin_offsets: int32, input_token_end_offsets: int32,"
    " input_span_begin_offsets: int32, input_span_end_offsets: int32, input_span_type: string,"
    " input_token_begin_row_splits: int64, input_token_end_row_splits: int64,"
    " input_span_begin_row_splits: int64, input_span_end_row_splits: int64,"
    " input_span_type_row_splits: int64, input_use_strict_boundary_mode: bool)"
    " -> output_boise_tags: string"
)
def spans_to_tags(*inputs: Array) -> Array:
    tokens = _zipped("tokens", inputs[:2], inputs[5:7])
    spans = _zipped("spans", inputs[2:5], inputs[7:10])
    is_strict = scalar_of(inputs[10], "input_use_strict_boundary_mode")
    if len(tokens) != len(spans):
        raise invalid(f"there are {len(tokens)} rows of tokens, but {len(spans)} of spans")
    poll(inputs[0].size * max(map(len, inputs[4]), default=0))
    rows = zip(tokens, spans, strict=True)
    return string_vector([tag for row in rows for tag in _tags(*row, is_strict)])


def _spans(tokens: list[_Labelled]) -> Iterator[_Labelled]:
    opened, kind, last_end = None, b"", 0
    for start, end, tag in tokens:
        if tag.startswith((b"B-", b"I-", b"E-", b"S-")):
            opened, kind = start if opened is None else opened, tag[2:].partition(b"\0")[0]
        if opened is not None and tag.startswith((b"O", b"E-", b"S-")):
            yield opened, last_end if tag.startswith(b"O") else end, kind
            opened = None
        last_end = end
    if opened is not None:
        yield opened, last_end, kind


@op(
    "TFText>BoiseTagsToOffsets(input_token_begin_offsets: int32, input_token_end_offsets: int32,"
    " input_boise_tags: string, input_token_begin_row_splits: int64,"
    " input_token_end_row_splits: int64, input_boise_tags_row_splits: int64)"
    " -> output_span_begin_offsets: int32, output_span_end_offsets: int32,"
    " output_span_type: string, output_row_splits: int64"
)
def tags_to_spans(*inputs: Array) -> tuple[Array, ...]:
    rows = [list(_spans(row)) for row in _zipped("tokens", inputs[:3], inputs[3:])]
    starts, ends, kinds = [*zip(*(span for row in rows for span in row), strict=True)] or [()] * 3
    offsets = np.array(starts, np.int32), np.array(ends, np.int32)
    return *offsets, string_vector(kinds), splits_of_rows(rows)
