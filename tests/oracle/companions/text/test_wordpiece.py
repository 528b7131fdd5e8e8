import itertools

import numpy as np
import pytest
import tensorflow_text as text

from csm import Code
from tests.oracle.companions.text.samples import (
    WORDS,
    all_characters,
    mixed,
    splits,
    strings,
    text_op,
    texts,
)

LETTERS = [*"abc", "é", "你", "#", "##", "."]


def vocabulary(rng, prefix):
    pieces = [x.decode() for x in mixed(rng, LETTERS, 60, 4) if x] + WORDS
    return sorted({"[UNK]", *(prefix * rng.integers(2) + x for x in pieces * 2)})


def words(rng):
    return np.concatenate(
        [mixed(rng, [*LETTERS * 6, b"\xe4\xbd", "\0"], 300, 7), texts(rng, 60, 3)]
    )


@pytest.mark.parametrize("prefix", ["##", "", "é"])
def test_from_a_table(ops, rng, prefix):
    keys = np.append(strings(vocabulary(rng, prefix)), strings([b"\xe4\xbd", b"b\xe4"]))
    table = ops.HashTableV2(key_dtype="string", value_dtype="int64", shared_name=f"pieces{prefix}")
    ops.LookupTableImportV2(table_handle=table, keys=keys, values=np.arange(len(keys)) % 9 - 1)
    for uses, splits_unknown, most in itertools.product([False, True], [False, True], [0, 1, 2]):
        ops.WordpieceTokenizeWithOffsets(
            input_values=words(rng),
            vocab_lookup_table=table,
            suffix_indicator=prefix,
            max_bytes_per_word=9,
            max_chars_per_token=most,
            use_unknown_token=uses,
            unknown_token="[UNK]",
            split_unknown_characters=splits_unknown,
            output_row_partition_type="row_splits" if most else "row_lengths",
        )


@pytest.mark.parametrize("kind", ["MutableHashTableV2", "MutableDenseHashTableV2"])
def test_from_a_table_that_changes(ops, rng, kind):
    markers = {"empty_key": np.array(b"<", object), "deleted_key": np.array(b">", object)}
    options = markers | {"initial_num_buckets": 8} if "Dense" in kind else {"key_dtype": "string"}
    table = getattr(ops, kind)(value_dtype="int64", shared_name=kind, **options)
    for keys in np.array_split(rng.permutation(strings(vocabulary(rng, "##"))), 3):
        ops.LookupTableInsertV2(table_handle=table, keys=keys, values=np.arange(len(keys)))
        ops.LookupTableRemoveV2(table_handle=table, keys=keys[:5])
        ops.WordpieceTokenizeWithOffsets(
            input_values=mixed(rng, LETTERS, 200, 4),
            vocab_lookup_table=table,
            suffix_indicator="##",
            max_bytes_per_word=100,
            use_unknown_token=True,
            unknown_token="?",
        )


def fast_model(pieces, **options):
    return text.FastWordpieceTokenizer(pieces, **options)._model.numpy()


@pytest.mark.parametrize("prefix", ["##", "", "é"])
@pytest.mark.parametrize("is_split", [False, True])
def test_fast(ops, rng, prefix, is_split):
    for most in (7, 100, 100):
        pieces = vocabulary(rng, prefix)
        model = fast_model(
            pieces,
            suffix_indicator=prefix,
            max_bytes_per_word=most,
            no_pretokenization=is_split,
            support_detokenization=True,
        )
        for given in (words(rng), texts(rng), strings([])):
            _, ids, rows, *_ = ops.FastWordpieceTokenizeWithOffsets(
                input_values=given, wp_model=model
            )
            text_op(ops, "FastWordpieceDetokenize")(
                input_values=rng.permutation(ids).astype(np.int32),
                input_row_splits=rows,
                wp_model=model,
            )


def test_fast_knows_each_space_and_punctuation_mark(ops):
    characters = [*all_characters(), *map(chr, range(0x20000, 0x2F800, 0x10))]
    given = strings("a".join(characters[x : x + 500]) for x in range(0, len(characters), 500))
    ops.FastWordpieceTokenizeWithOffsets(input_values=given, wp_model=fast_model(["a", "[UNK]"]))


def test_fast_without_a_vocabulary(ops):
    given = {"input_values": np.int32([0]), "input_row_splits": splits([1])}
    code = text_op(ops, "FastWordpieceDetokenize")(**given, wp_model=fast_model(["a", "[UNK]"]))
    assert code == Code.FAILED_PRECONDITION


@pytest.mark.parametrize("detaches", [False, True])
@pytest.mark.parametrize("chance", [0, 100])
def test_phrases(ops, rng, detaches, chance):
    few = ["a ", "b ", "it", "'s", "'ll ", ".", " ", "é "]
    phrases = {" ".join(x.decode().split()) for x in mixed(rng, few, 60, 4)} | {"'s", ".", "<UNK>"}
    model = text.PhraseTokenizer(
        sorted(phrases - {""}), prob=chance, split_end_punctuation=detaches
    )._model.numpy()
    for given in (mixed(rng, few), texts(rng)):
        _, ids, rows = ops.PhraseTokenize(input_values=given, phrase_model=model)
        text_op(ops, "PhraseDetokenize")(
            input_values=ids.astype(np.int32), input_row_splits=rows, phrase_model=model
        )
