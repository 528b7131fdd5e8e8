"""Unicode normal forms and case folding."""

import numpy as np

from csm.dtypes import Array, box
from csm.errors import invalid
from csm.ops.facts import unchanged
from csm.ops.operands import check_choice, require_rank
from csm.ops.ragged.partitions import splits_of_lengths
from csm.ops.registry import op
from csm.ops.tokenizers._fast_bert import replace_characters
from csm.ops.tokenizers._flat import FlatTable
from csm.ops.tokenizers.forms import CASE_FOLDED, normalizer
from csm.ops.tokenizers.rows import SPLITS, sizes_of_strings, splits_of
from csm.ops.variants import unbox


class OffsetsMap:
    """For each byte of a normalised string, and for its end, the offset that it came from."""

    def __init__(self, sources: Array) -> None:
        self.sources = sources


def _normalize(strings: Array, form: str, with_sources: bool) -> tuple[Array, Array]:
    check_choice(form.upper(), ("NFC", "NFD", "NFKC", "NFKD"), "normalization_form")
    return normalizer(form.upper()).apply(strings, with_sources)


@op("CaseFoldUTF8(input: string) -> output: string", shape=unchanged)
def case_fold(strings: Array) -> Array:
    return normalizer(CASE_FOLDED).apply(strings, False)[0]


@op("NormalizeUTF8(input: string) -> output: string", shape=unchanged)
def normalize(strings: Array, *, normalization_form: str) -> Array:
    return _normalize(strings, normalization_form, False)[0]


@op("NormalizeUTF8WithOffsetsMap(input: string) -> output: string, offsets_map: variant")
def normalize_with_map(strings: Array, *, normalization_form: str) -> tuple[Array, Array]:
    normalized, sources = _normalize(strings, normalization_form, True)
    rows = np.split(sources, np.cumsum(sizes_of_strings(normalized) + 1))[:-1]
    return normalized, np.fromiter(map(OffsetsMap, rows), object, len(rows)).reshape(strings.shape)


@op(
    "FindSourceOffsets(offsets_map: variant, input_offsets_values: int64,"
    " input_offsets_splits: Tsplits=int64) -> output_offsets_values: int64",
    dtypes={"Tsplits": SPLITS},
)
def find_source_offsets(maps: Array, offsets: Array, row_splits: Array) -> Array:
    counts = np.diff(splits_of(offsets.ravel(), row_splits, "input_offsets_values"))
    counts = counts[counts > 0]  # TensorFlow spends no map on an empty row
    if len(counts) != maps.size:
        raise invalid(f"there are {len(counts)} rows with offsets, but {maps.size} offsets maps")
    rows = np.split(offsets.ravel(), np.cumsum(counts))
    found = [
        unbox(box(held), OffsetsMap).sources.take(row, mode="clip")
        for held, row in zip(maps.flat, rows, strict=False)
    ]
    return np.concatenate([np.empty(0, np.int64), *found])


@op(
    "FastBertNormalize(input_values: string, fast_bert_normalizer_model: uint8)"
    " -> output_values: string, output_offsets: int64, output_row_splits: int64"
)
def fast_bert_normalize(
    strings: Array, model: Array, *, get_offsets: bool = False
) -> tuple[Array, Array, Array]:
    require_rank(strings, "input_values", 1)
    table = FlatTable(model, "fast_bert_normalizer_model")
    normalized, sources = replace_characters(strings, table, get_offsets)
    if not get_offsets:
        return normalized, sources, np.zeros(len(strings) + 1, np.int64)
    return normalized, sources, splits_of_lengths(sizes_of_strings(normalized) + 1)
