import io
import itertools
from functools import cache

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf
import tensorflow_text as text

from csm import Code
from tests.oracle.companions.text.samples import WORDS, mixed, splits, strings, text_op, texts

KINDS = {
    "unigram": {"model_type": "unigram"},
    "spaces": {"remove_extra_whitespaces": False, "add_dummy_prefix": False},
    "symbols": {"byte_fallback": True, "user_defined_symbols": ["[UNK]", "th", "he", "e▁"]},
    "bpe": {"model_type": "bpe", "user_defined_symbols": ["[UNK]"]},
    "bytes": {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"},
    "char": {"model_type": "char"},
    "word": {"model_type": "word"},
}
FLAGS = [
    dict(zip(["add_bos", "add_eos", "reverse"], map(np.array, flags), strict=True))
    for flags in itertools.product([False, True], repeat=3)
]
BEST = {"nbest_size": np.int32(0), "alpha": np.float32(1)}


@cache
def trained(kind):
    rng, out = np.random.default_rng(0), io.BytesIO()
    lines = [" ".join(map("".join, rng.choice(WORDS, (4, 2)))) for _ in range(200)]
    sentencepiece.SentencePieceTrainer.Train(
        sentence_iterator=iter(lines),
        model_writer=out,
        vocab_size=400 if "byte_fallback" in KINDS[kind] else 140,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        **KINDS[kind],
    )
    return out.getvalue()


def loaded(ops, kind):
    return ops.SentencepieceOp(model=trained(kind), shared_name=kind)


@pytest.mark.parametrize("kind", KINDS)
def test_there_and_back(ops, rng, kind):
    handle = loaded(ops, kind)
    for flags, out_type in zip(FLAGS, itertools.cycle([tf.int32, tf.string, tf.string])):
        given = {
            "sp_handle": handle,
            "input": texts(rng, 60),
            "out_type": out_type,
            **BEST,
            **flags,
        }
        ops.SentencepieceTokenizeWithOffsetsOp(**given, Tsplits=tf.int32)
        pieces, rows = ops.SentencepieceTokenizeOp(**given)
        for values in (pieces, rng.permutation(pieces)):
            ops.SentencepieceDetokenizeOp(
                sp_handle=handle, input_values=values, input_splits=rows, **flags
            )


@pytest.mark.parametrize("kind", ["unigram", "symbols", "bpe"])
def test_ties_fall_alike(ops, rng, kind):
    """Runs of one character can be cut in several ways that differ only by rounding."""
    given = mixed(rng, [*"###.. !n", "a", "the"], 1000, 14)
    given[0] = b" ".join(given) * 10
    ops.SentencepieceTokenizeOp(sp_handle=loaded(ops, kind), input=given, **BEST, **FLAGS[0])


def test_vocabulary(ops, rng):
    handle = loaded(ops, "bytes")
    ids = np.arange(ops.SentencepieceVocabSizeOp(sp_handle=handle), dtype=np.int32)
    pieces = ops.SentencepieceIdToStringOp(sp_handle=handle, input=ids[:, None])
    for given in (pieces, texts(rng, 50, 3)):
        ops.SentencepieceStringToIdOp(sp_handle=handle, input=given)
    assert ops.SentencepieceOp(model="", shared_name="none") == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("name", ["SentencepieceTokenizeOp", "SentencepieceTokenizeWithOffsetsOp"])
def test_several_best(ops, name):
    given = strings(["playing", "", "the city", b"a\xffn"])
    for count, out_type in [(1, tf.int32), (3, tf.string), (0, tf.int32)]:
        options = FLAGS[count] | {"nbest_size": np.int32(count), "alpha": np.float32(1)}
        getattr(ops, name)(
            sp_handle=loaded(ops, "unigram"),
            input=given,
            out_type=out_type,
            return_nbest=True,
            **options,
        )


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_samples_vary_and_spell_the_text(ops, kind):
    handle, given = loaded(ops, kind), strings(["the city of new york"] * 60)
    pieces, rows = ops.SentencepieceTokenizeOp(
        compare=lambda ours, theirs: None,
        sp_handle=handle,
        input=given,
        nbest_size=np.int32([-1, 8, 1] * 20),
        alpha=np.float32(0.2),
        out_type=tf.string,
        **FLAGS[0],
    )
    ways = [tuple(row) for row in np.split(pieces, rows[1:-1])]
    assert {b"".join(way) for way in ways} == {"▁the▁city▁of▁new▁york".encode()}
    assert len(set(ways[2::3])) == 1 < min(len(set(ways[::3])), len(set(ways[1::3])))


@pytest.mark.parametrize("kind", ["unigram", "spaces", "bpe"])
def test_fast(ops, rng, kind):
    tokenizer = text.FastSentencepieceTokenizer(trained(kind))
    encoder, decoder = tokenizer._converted_model, tokenizer._converted_model_detokenizer
    for flags in FLAGS:
        ids, rows = text_op(ops, "FastSentencepieceTokenize")(
            sp_model=encoder.numpy(), input=texts(rng), **BEST, **flags
        )
    lengths = rng.integers(6, size=50)
    text_op(ops, "FastSentencepieceDetokenize")(
        sp_model=decoder.numpy(),
        input_values=rng.choice(ids[ids > 2], lengths.sum()),
        input_splits=splits(lengths, rows.dtype),
    )
