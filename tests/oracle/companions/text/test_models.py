"""Whole models, as the libraries' own classes export them."""

import os

import keras_hub
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text as text

import csm
from tests.oracle.companions.text.samples import SPACES, WORDS, mixed, texts
from tests.oracle.companions.text.test_sentencepiece import trained
from tests.oracle.lockstep import assert_same

PIECES = sorted({"[PAD]", "[CLS]", "[SEP]", *WORDS, *(f"##{x}" for x in ["s", "ing", "a"])})


def byte_pairs():
    merges = ["t h", "th e", "Ġ the", "i n", "in g", "Ã ©", "Ġ a"]
    letters = [*map(chr, range(33, 0x144)), "<|end|>"]
    tokens = letters + [merge.replace(" ", "") for merge in merges]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    return keras_hub.tokenizers.BytePairTokenizer(
        vocabulary, merges, unsplittable_tokens=["<|end|>"]
    )


def there_and_back(tokenizer):
    return tokenizer, lambda x: [ids := tokenizer.tokenize(x), tokenizer.detokenize(ids)]


def packed_pairs():
    tokenizer = text.FastBertTokenizer(PIECES, lower_case_nfd_strip_accents=True)

    def pack(x):
        ids, *offsets = tokenizer.tokenize_with_offsets(x)
        segments = text.RoundRobinTrimmer(9).trim([ids, ids[::-1]])
        return offsets, text.pad_model_inputs(text.combine_segments(segments, 1, 2)[0], 12)

    return None, pack


MODELS = {
    "byte pairs": lambda: there_and_back(byte_pairs()),
    "hub pieces": lambda: there_and_back(
        keras_hub.tokenizers.SentencePieceTokenizer(trained("bpe"))
    ),
    "hub words": lambda: there_and_back(
        keras_hub.tokenizers.WordPieceTokenizer(
            PIECES,
            lowercase=True,
            strip_accents=True,
            special_tokens=["[SEP]"],
            special_tokens_in_strings=True,
        )
    ),
    "hub bytes": lambda: (None, keras_hub.tokenizers.ByteTokenizer(normalization_form="NFKC")),
    "packed pairs": packed_pairs,
    "sentences": lambda: (None, text.StateBasedSentenceBreaker().break_sentences_with_offsets),
    "n-grams": lambda: (
        None,
        lambda x: text.ngrams(
            text.WhitespaceTokenizer().tokenize(x), 2, reduction_type=text.Reduction.STRING_JOIN
        ),
    ),
}
SLOW = ("byte pairs", "hub words", "packed pairs")


@pytest.mark.parametrize("name", MODELS)
def test_exported(name, rng, tmp_path, monkeypatch):
    if name in SLOW and not os.environ.get("CSM_ALL_MODELS"):
        pytest.skip("slow to export; set CSM_ALL_MODELS=1")
    root = tf.Module()
    root.tracked, function = MODELS[name]()
    function(tf.constant(["some build their tables on first use"]))
    serve = tf.function(
        lambda x: tf.nest.flatten(function(x), expand_composites=True),
        input_signature=[tf.TensorSpec([None], tf.string)],
        autograph=False,
    )
    tf.saved_model.save(root, tmp_path, serve)
    batches = [mixed(rng, [*WORDS, *SPACES, "<|end|>", "[SEP]"], 20), texts(rng, 20)]
    for optimize in "10":
        monkeypatch.setenv("CSM_OPTIMIZE", optimize)
        signature = csm.load(tmp_path).signatures["serving_default"]
        for batch in batches:
            ours = signature(x=batch)
            for number, theirs in enumerate(serve(batch)):
                assert_same(ours[f"output_{number}"], np.asarray(theirs.numpy()))
