import unicodedata

import numpy as np
import pytest
import tensorflow_text as text

from csm import Code
from csm.ops.tokenizers import recent
from tests.oracle.companions.text.samples import (
    ILL_FORMED,
    all_characters,
    mixed,
    splits,
    strings,
    texts,
)

FORMS = ["NFC", "NFD", "NFKC", "NFKD"]
CHANGING = [
    x for x in all_characters() if unicodedata.decomposition(x) or ord(x) in recent.CANONICAL
]
MARKS = [
    x for x in all_characters() if unicodedata.combining(x) or ord(x) in recent.COMBINING_CLASSES
]
PARTS = sorted(
    {part for x in CHANGING if x < "\uf900" for part in unicodedata.normalize("NFD", x)[:3]}
    | {chr(part) for parts in recent.CANONICAL.values() for part in parts}
)


def tangles(rng, count):
    """Characters that decompose, combine and change places, next to each other."""
    common = [*"aeouAS\u0301\u0308\u0323\u0327\u0304\u0345\u0316\u1100\u1161\u11a8가각\u200d"]
    groups = [CHANGING, CHANGING[:1500], MARKS, PARTS, common, common]
    picked = [group[index] for group in groups for index in rng.integers(len(group), size=1000)]
    return mixed(rng, picked + ILL_FORMED * 10, count, 6)


def normalize(ops, form, given):
    if form == "fold":
        return ops.CaseFoldUTF8(input=given)
    return ops.NormalizeUTF8(input=given, normalization_form=form)


@pytest.mark.parametrize("form", [*FORMS, "fold"])
def test_random_text(ops, rng, form):
    normalize(ops, form, texts(rng).reshape(-1, 3))
    normalize(ops, form, tangles(rng, 4000))
    normalize(ops, form, strings(["a" + "".join(rng.choice(MARKS, 3000))]).reshape(()))


@pytest.mark.parametrize("form", ["NFD", "fold"])
def test_every_character(ops, form):
    """The marks around each show its combining class."""
    characters = all_characters()
    lines = [characters[start : start + 64] for start in range(0, len(characters), 64)]
    normalize(ops, form, strings("\u0301 a\u0316".join(line) for line in lines))


def test_every_pair_composes(ops):
    characters = strings([*CHANGING, *map(chr, recent.COMPATIBLE), *"가각힣"])
    for form in ("NFC", "NFKC"):
        normalize(ops, form, normalize(ops, "NFD", characters))


def test_names_of_forms(ops):
    assert normalize(ops, "nfkc", strings(["ﬁ"])) == b"fi"
    assert normalize(ops, "NFX", strings(["a"])) == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("form", FORMS)
def test_source_offsets(ops, rng, form):
    given = np.concatenate([texts(rng), tangles(rng, 3000)])
    normalized, maps = ops.NormalizeUTF8WithOffsetsMap(input=given, normalization_form=form)
    rows = [np.arange(-1, len(x) + 2) for x in normalized]
    offsets = {"offsets_map": maps, "input_offsets_values": np.concatenate(rows)}
    ops.FindSourceOffsets(**offsets, input_offsets_splits=splits([0, *map(len, rows)], np.int32))
    one_row = splits([sum(map(len, rows))])
    assert ops.FindSourceOffsets(**offsets, input_offsets_splits=one_row) == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("lowers", [False, True])
def test_fast_bert_normalizer(ops, rng, lowers):
    model = text.FastBertNormalizer(lower_case_nfd_strip_accents=lowers)._model.numpy()
    for given in (texts(rng), tangles(rng, 300), strings([])):
        for offsets in (False, True):
            ops.FastBertNormalize(
                input_values=given, fast_bert_normalizer_model=model, get_offsets=offsets
            )
