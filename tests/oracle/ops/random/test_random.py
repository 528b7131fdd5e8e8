import numpy as np
import pytest
import tensorflow as tf

from csm import Code
from tests.oracle.samples import FLOATS, INDICES, random_shape, sample
from tests.oracle.sessions import Retired, compare_sequence, only_outputs, paired_variable

SEEDS = {"seed": 7, "seed2": -11}
SHAPE = np.array([7, 9], np.int32)


def identical(ours, theirs):
    assert ours.shape == np.shape(theirs)
    assert ours.tobytes() == theirs.tobytes()


def random_seed(rng, dtype=np.int64):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 2, dtype)


def random_key(ops, rng):
    key, counter = ops.StatelessRandomGetKeyCounter(seed=random_seed(rng))
    return {"key": key, "counter": counter + np.uint64(2**64 - 3), "alg": np.int32(3)}


@pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        ("RandomUniform", FLOATS),
        ("RandomNormal", FLOATS),
        ("TruncatedNormal", FLOATS),
        ("RandomUniformFullInt", (*INDICES, np.uint32, np.uint64)),
    ],
)
def test_stateless(ops, rng, name, dtypes):
    for dtype in dtypes:
        for shape in ((), (0, 2), (3,), (41, 50)):
            shared = {"shape": np.array(shape, np.int32), "dtype": dtype, "compare": identical}
            for seed_dtype in INDICES:
                getattr(ops, f"Stateless{name}")(seed=random_seed(rng, seed_dtype), **shared)
            getattr(ops, f"Stateless{name}V2")(**random_key(ops, rng), **shared)


@pytest.mark.parametrize("dtype", INDICES)
def test_integers(ops, rng, dtype):
    for low, high in ((0, 10), (-5, 3), (np.iinfo(dtype).min, np.iinfo(dtype).max), (3, 3)):
        for shape in (SHAPE, SHAPE[:0]):
            shared = {"shape": shape, "minval": dtype(low), "maxval": dtype(high)}
            ops.StatelessRandomUniformInt(seed=random_seed(rng), **shared)
            ops.StatelessRandomUniformIntV2(**random_key(ops, rng), **shared)
    bounds = {"minval": dtype(-4), "maxval": dtype(90)}
    compare_sequence(ops, "RandomUniformInt", shape=SHAPE, **bounds, **SEEDS)


def test_keys_and_refusals(ops, rng):
    ops.StatelessRandomGetAlg()
    ops.StatelessRandomGetKeyCounterAlg(seed=random_seed(rng, np.int32))
    ops.NonDeterministicInts(shape=SHAPE, compare=only_outputs([]))
    assert isinstance(ops.StatelessRandomUniform(shape=SHAPE, seed=np.arange(3)), Code)
    assert isinstance(ops.StatelessRandomUniform(shape=-SHAPE, seed=np.arange(2)), Code)
    for change in ({"alg": np.int32(9)}, {"counter": np.ones(1, np.uint64)}):
        code = ops.StatelessRandomUniformV2(shape=SHAPE, **random_key(ops, rng) | change)
        assert isinstance(code, Code)


@pytest.mark.parametrize("name", ["RandomUniform", "RandomStandardNormal", "TruncatedNormal"])
def test_seeded(ops, name):
    for dtype in FLOATS:
        compare_sequence(ops, name, identical, shape=SHAPE, dtype=dtype, **SEEDS)


def test_shuffles(ops, rng):
    for _ in range(10):
        value = sample(rng, random_shape(rng, largest=7))
        ops.StatelessShuffle(value=value, **random_key(ops, rng))
    for size in (5, 6, 30):
        compare_sequence(ops, "RandomShuffle", value=np.arange(size), **SEEDS)


@pytest.mark.parametrize("dtype", FLOATS[:3])
def test_multinomial(ops, rng, dtype):
    logits = sample(rng, (3, 5), dtype)
    logits[1, 2], logits[2] = -np.inf, np.nan
    for count in (0, 1, 6, -1):
        ops.StatelessMultinomial(logits=logits, num_samples=np.int32(count), seed=random_seed(rng))
    compare_sequence(ops, "Multinomial", logits=logits, num_samples=np.int32(5), **SEEDS)


@pytest.mark.parametrize("dtype", FLOATS[:3])
def test_gamma_and_poisson(ops, rng, dtype, tmp_path):
    values, shape = np.array([[0.3, 1, 2.5], [9.5, 40, 900]], dtype), np.array([50, 2, 3])
    seed = random_seed(rng)
    ops.StatelessRandomGammaV2(shape=shape, seed=seed, alpha=values, compare=identical)
    ops.StatelessRandomGammaV3(shape=shape, alpha=values, **random_key(ops, rng))
    ops.StatelessRandomPoisson(shape=shape, seed=seed, lam=values, dtype=tf.int32)
    assert isinstance(ops.StatelessRandomGammaV2(shape=SHAPE, seed=seed, alpha=values), Code)
    compare_sequence(ops, "RandomGamma", shape=SHAPE, alpha=values, **SEEDS)
    compare_sequence(ops, "RandomPoissonV2", shape=SHAPE, rate=values, **SEEDS)
    Retired(tmp_path).RandomPoisson(shape=SHAPE, rate=values, **SEEDS)


def test_binomial(ops, rng):
    counts, probs = np.array([[0.0], [8], [500]]), np.array([0, 0.01, 0.3, 0.8, 1])
    shared = {"shape": np.array([20, 3, 5], np.int32), "counts": counts, "probs": probs}
    ops.StatelessRandomBinomial(seed=random_seed(rng), **shared)
    handle, check = paired_variable(ops, np.array([1, 2, 3]))
    # TensorFlow loses the update while the variable still shares its initial value's memory.
    ops.RngSkip(resource=handle, algorithm=np.int64(1), delta=np.int64(1))
    ops.StatefulRandomBinomial(resource=handle, algorithm=np.int64(1), **shared)
    check()


@pytest.mark.parametrize("dtype", FLOATS[:2])
def test_bounded_normal(ops, rng, dtype):
    """Small draws, since TensorFlow's larger ones depend on how it splits them between threads."""
    for low, high in ((-3, 4), (0.4, 0.9), (3, np.inf), (-np.inf, -2), ([-3, 2], [3, 2.1])):
        shared = {"shape": np.array([2, 2]), "means": dtype(0.5)}
        shared |= {"minvals": np.array(low, dtype), "maxvals": np.array(high, dtype)}
        ops.StatelessParameterizedTruncatedNormal(seed=np.arange(2), stddevs=dtype(2), **shared)
        compare_sequence(ops, "ParameterizedTruncatedNormal", stdevs=dtype(2), **shared, **SEEDS)


def test_generator(ops):
    handle, check = paired_variable(ops, np.array([-300, 5, -7]))
    shared = {"resource": handle, "algorithm": np.int64(1)}
    for name in ("Uniform", "StandardNormalV2", "TruncatedNormal", "UniformFullInt"):
        getattr(ops, f"Stateful{name}")(shape=SHAPE, compare=identical, **shared)
    ops.StatefulUniformInt(shape=SHAPE, minval=np.int32(-3), maxval=np.int32(9), **shared)
    ops.RngSkip(delta=np.int64(12), **shared)
    ops.RngReadAndSkip(resource=handle, alg=np.int32(1), delta=np.uint64(5))
    check()


@pytest.mark.parametrize("unique", [False, True])
def test_candidate_samplers(ops, rng, unique):
    truths = rng.integers(2, 20, (4, 2))
    shared = {"true_classes": truths, "num_true": 2, "unique": unique}
    ops.AllCandidateSampler(num_sampled=20, **shared)
    shared |= {"num_sampled": 12, "range_max": 20, **SEEDS}
    for name in ("Uniform", "LogUniform", "LearnedUnigram", "ThreadUnsafeUnigram"):
        compare_sequence(ops, f"{name}CandidateSampler", **shared)
    table = {"unigrams": rng.integers(1, 50, 18).tolist(), "distortion": 0.75}
    compare_sequence(ops, "FixedUnigramCandidateSampler", num_reserved_ids=2, **table, **shared)
    for count in (0, 15):
        candidates = rng.integers(0, 20, count)
        ops.ComputeAccidentalHits(true_classes=truths, sampled_candidates=candidates, num_true=2)


def test_index_shuffle(ops, rng):
    for dtype in (np.int32, np.uint32, np.int64, np.uint64):
        for limit in (0, 9, 1 << 16, 1_000_003, np.iinfo(dtype).max):
            index = rng.integers(0, limit, 5, dtype, endpoint=True)
            for shape, rounds in (((3,), 4), ((5, 3), 44)):
                seed = rng.integers(-(1 << 40), 1 << 40, shape)
                ops.RandomIndexShuffle(
                    index=index, seed=seed, max_index=dtype(limit), rounds=rounds
                )
    seed = np.int32([1, -2, 3])
    for index, limit in ((3, 5), (3, [5, 6]), (6, 5), (-1, 5), ([1], [5, 6]), ([[1]], 5)):
        ops.RandomIndexShuffle(index=np.int32(index), seed=seed, max_index=np.int32(limit))
    ops.RandomIndexShuffle(index=np.int32(1), seed=seed[:2], max_index=np.int32(1))
