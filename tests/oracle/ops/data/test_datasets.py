import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.data.ops.dataset_ops import _VariantDataset

from csm import Code
from tests.oracle.ops.data.pipelines import compare_elements

Dataset, experimental, raw = tf.data.Dataset, tf.data.experimental, tf.raw_ops
count, slices = Dataset.range, Dataset.from_tensor_slices
ROWS = np.arange(14, dtype=np.float32).reshape(7, 2)
WORDS = ["a b", "", "c", "d e f", "c"]


def ragged():
    return tf.ragged.constant([[[1], [2, 3]], [], [[4]], [[], [5]]])


def sparse():
    return tf.SparseTensor([[0, 1], [2, 0], [2, 2]], [b"a", b"b", b"c"], [4, 3])


def uneven():
    return count(6).map(lambda n: tf.range(n * 2 % 5))


def unsized(stop=7):
    return count(stop).filter(lambda n: tf.not_equal(n, 3))


def failing():
    return count(8).map(lambda n: 12 // (n % 3 - 1))


def runs(n):
    return count(n * 10, n * 10 + n * 3 % 5)


def by_op(op, source, **arguments):
    """For the ops that only older releases write."""
    made = op(input_dataset=source._variant_tensor, **arguments, **source._flat_structure)
    return _VariantDataset(made, source.element_spec)


def calling(op, function, **arguments):
    f = tf.function(function).get_concrete_function(tf.TensorSpec((), tf.int64))
    f.add_to_graph()
    return by_op(op, count(6), other_arguments=[], f=f, **arguments)


def with_options():
    options = tf.data.Options()
    options.threading.private_threadpool_size, options.deterministic = 2, True
    return count(3).with_options(options).prefetch(tf.data.AUTOTUNE)


def with_old_hints():
    none = tf.constant([], tf.string)
    dataset = by_op(raw.OptimizeDataset, count(3), optimizations=none)
    lists = {f"optimizations_{kind}": none for kind in ("enabled", "disabled", "default")}
    dataset = by_op(raw.ModelDataset, by_op(raw.OptimizeDatasetV2, dataset, **lists))
    dataset = by_op(raw.MaxIntraOpParallelismDataset, dataset, max_intra_op_parallelism=1)
    return by_op(raw.FinalizeDataset, by_op(raw.PrivateThreadPoolDataset, dataset, num_threads=1))


def windows(*arguments, **named):
    return count(8).window(*arguments, **named).flat_map(lambda x: x.batch(9))


def parsed_examples():
    records = []
    for n in range(3):
        features = (example := tf.train.Example()).features.feature
        features["a"].int64_list.value.extend(range(n))
        features["c"].bytes_list.value.extend([b"x"] * (2 - n))
        records.append(example.SerializeToString())
    wanted = {
        "a": tf.io.RaggedFeature(tf.int64),
        "b": tf.io.FixedLenFeature((), tf.float32, 0.5),
        "c": tf.io.VarLenFeature(tf.string),
    }
    return slices(records).batch(2).apply(experimental.parse_example_dataset(wanted))


def tagged(key, group):
    return group.batch(9).map(lambda x: (key, x))


PIPELINES = {
    "tensors": lambda: Dataset.from_tensors({"x": ROWS, "s": "word"}),
    "slices": lambda: slices((ROWS[:5], WORDS)),
    "no slices": lambda: slices(ROWS[:0]).batch(2).repeat(),
    "list": lambda: experimental.from_list([(1, "a"), (2, "b")]),
    "ranges": lambda: count(9, -2, -4).concatenate(count(5, 5)).concatenate(count(1, 8, 3)),
    "float range": lambda: count(3, output_type=tf.float32),
    "counter": lambda: Dataset.counter(5, -2, tf.int32).skip(2),
    "ragged": lambda: slices(ragged()).map(lambda x: x * 2).batch(3),
    "ragged rows": lambda: Dataset.from_tensors(ragged()).unbatch(),
    "ragged batch": lambda: uneven().ragged_batch(4),
    "sparse": lambda: slices(sparse()).batch(3),
    "sparse rows": lambda: Dataset.from_tensors(sparse()).repeat(2).unbatch(),
    "sparse slices": lambda: tf.compat.v1.data.Dataset.from_sparse_tensor_slices(sparse()),
    "sparse batch": lambda: uneven().sparse_batch(4, [None]),
    "nested": lambda: slices([count(2), count(3)]).flat_map(lambda x: x),
    "map": lambda: slices(WORDS).map(lambda x: (tf.strings.split(x), tf.strings.length(x))),
    "parallel map": lambda: slices(ROWS).map(tf.square, tf.data.AUTOTUNE).batch(2, True, 2),
    "old parallel map": lambda: calling(raw.ParallelMapDataset, lambda n: -n, num_parallel_calls=2),
    "map and batch": lambda: count(5).apply(experimental.map_and_batch(tf.square, 2)),
    "batch": lambda: slices((ROWS[:5], WORDS)).batch(2),
    "whole batches": lambda: slices(ROWS).batch(3, drop_remainder=True).unbatch(),
    "batches of batches": lambda: slices(WORDS).take(4).batch(2).batch(5).unbatch(),
    "rebatch": lambda: slices(ROWS).batch(4).rebatch([1, 2]),
    "whole rebatches": lambda: slices(ROWS).batch(2).rebatch(3, drop_remainder=True),
    "padded": lambda: uneven().padded_batch(4),
    "padded to": lambda: uneven().enumerate().padded_batch(4, ([], [5]), np.int64(-1), True),
    "padded words": lambda: slices(WORDS).map(lambda x: (x, tf.strings.split(x))).padded_batch(3),
    "zip": lambda: Dataset.zip((slices(WORDS), count(9), count(2).repeat())),
    "zip unsized": lambda: Dataset.zip((unsized(), count(4))).enumerate(3),
    "concatenate": lambda: unsized().concatenate(count(2).repeat()),
    "take": lambda: count(3).repeat().take(7).take(-1).take(9).skip(2),
    "take none": lambda: unsized().take(0),
    "skip all": lambda: count(4).skip(-1).concatenate(count(2).skip(5)),
    "take while": lambda: count(9).take_while(lambda n: n % 4 < 3),
    "repeat": lambda: count(2).repeat(3).concatenate(unsized().repeat(0)),
    "repeat nothing": lambda: unsized(0).repeat(),
    "flat map": lambda: count(6).flat_map(runs),
    "interleave": lambda: count(9).interleave(runs, 3, 2),
    "wide interleave": lambda: count(5).interleave(runs, 40),
    "automatic interleave": lambda: count(9).interleave(runs),
    "parallel interleave": lambda: count(9).interleave(runs, 2, 3, 2),
    "tuned interleave": lambda: count(9).interleave(runs, num_parallel_calls=tf.data.AUTOTUNE),
    "capped interleave": lambda: count(9).interleave(runs, num_parallel_calls=2),
    **{
        op.__name__: lambda op=op: calling(
            op, runs, cycle_length=2, block_length=2, num_parallel_calls=2
        )
        for op in (raw.ParallelInterleaveDatasetV2, raw.ParallelInterleaveDatasetV3)
    },
    "windows": lambda: windows(3),
    "sliding windows": lambda: windows(3, 1, 2, drop_remainder=True),
    "short windows": lambda: windows(3, 2, 2),
    "distant windows": lambda: windows(2, 5),
    "sizes of windows": lambda: count(8).window(3, 2, 2).map(Dataset.cardinality),
    "whole windows": lambda: count(9).window(3, 2, 2, True).map(Dataset.cardinality),
    "pairs of windows": lambda: slices((ROWS[:5], WORDS)).window(2).flat_map(Dataset.zip),
    "scan": lambda: slices(ROWS).scan([0.0, 1.0], lambda total, x: (total + x, total * x)),
    "cache": lambda: unsized().cache().repeat(2),
    "part of a cache": lambda: count(5).cache().take(2).repeat(2),
    "shard": lambda: count(11).shard(3, 1),
    "unique": lambda: slices(WORDS).unique(),
    "stated size": lambda: unsized().apply(experimental.assert_cardinality(6)),
    "groups": lambda: count(11).group_by_window(lambda n: 2 - n % 3, tagged, 3),
    "buckets": lambda: uneven().bucket_by_sequence_length(tf.size, [3], [2, 3]),
    "reducer": lambda: count(9).apply(
        experimental.group_by_reducer(
            lambda n: -n % 4, experimental.Reducer(tf.identity, tf.add, tf.negative)
        )
    ),
    "choose": lambda: Dataset.choose_from_datasets([count(2), count(5, 9)], count(2).repeat()),
    "choose all": lambda: Dataset.choose_from_datasets(
        [count(2), count(5, 9)], count(2).repeat(), stop_on_empty_dataset=False
    ),
    "shuffle": lambda: count(9).shuffle(4, seed=3).repeat(3),
    "fixed shuffle": lambda: count(9).shuffle(20, 3, reshuffle_each_iteration=False).repeat(2),
    "cached shuffle": lambda: count(9).shuffle(unsized().cardinality(), 3).cache().repeat(2),
    "random": lambda: Dataset.random(5).take(2).repeat(2),
    "rerandomized": lambda: Dataset.random(5, True).take(2).repeat(3),
    "old random": lambda: _VariantDataset(
        raw.RandomDataset(seed=1, seed2=2, **count(1)._flat_structure), count(1).element_spec
    ),
    "sample": lambda: Dataset.sample_from_datasets([count(9), count(20, 24)], [0.7, 0.3], seed=2),
    "examples": parsed_examples,
    "options": with_options,
    "old hints": with_old_hints,
    "ignore errors": lambda: failing().take(4).batch(1).repeat(2).ignore_errors(),
    "ignore errors in step": lambda: failing().enumerate().ignore_errors(),
}
FAILURES = {
    "an element": (failing, Code.INVALID_ARGUMENT),
    "no step": (lambda: count(0, 5, 0), Code.INVALID_ARGUMENT),
    "no batch": (lambda: count(5).batch(0), Code.INVALID_ARGUMENT),
    "no shift": (lambda: windows(2, 0), Code.INVALID_ARGUMENT),
    "no such shard": (lambda: count(5).shard(2, 2), Code.INVALID_ARGUMENT),
    "no cycle": (lambda: count(5).interleave(runs, 0), Code.INVALID_ARGUMENT),
    "uneven batch": (lambda: uneven().batch(2), Code.INVALID_ARGUMENT),
    "small padding": (lambda: uneven().padded_batch(2, [3]), Code.DATA_LOSS),
    "uneven rows": (
        lambda: Dataset.zip(uneven(), uneven().skip(1)).unbatch(),
        Code.INVALID_ARGUMENT,
    ),
    "too few": (
        lambda: count(2).apply(experimental.assert_cardinality(3)),
        Code.FAILED_PRECONDITION,
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipeline(name):
    assert not any(isinstance(answer, Code) for answer in compare_elements(PIPELINES[name]))


@pytest.mark.parametrize("name", ["cache", "shuffle", "fixed shuffle"])
def test_pipeline_of_a_tf1_graph(name):
    assert len(compare_elements(PIPELINES[name], in_function=False)) > 9


@pytest.mark.parametrize("name", FAILURES)
def test_failure(name):
    make, code = FAILURES[name]
    assert any(answer is code for answer in compare_elements(make))
