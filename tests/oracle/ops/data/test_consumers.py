import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.data.experimental.ops.map_defun import map_defun

import csm
from csm.cli import main
from tests.oracle.graphs import Twins, v1
from tests.oracle.lockstep import assert_same
from tests.oracle.ops.data.pipelines import note_ops

Dataset, raw = tf.data.Dataset, tf.raw_ops
ROWS = np.random.default_rng(0).normal(size=(7, 4)).astype(np.float32)
takes_rows = tf.function(input_signature=[tf.TensorSpec([None, 4])])


class Served(tf.Module):
    def __init__(self):
        self.kernel, self.total = tf.Variable(ROWS[:4]), tf.Variable(0.0)
        offsets = Dataset.from_tensor_slices(ROWS).map(tf.abs, 2).cache()
        # Loaded in this process, TensorFlow would go on with the original's generator of seeds.
        offsets = offsets.shuffle(3, seed=1, reshuffle_each_iteration=False)
        self.offsets = offsets.window(2).flat_map(lambda x: x.padded_batch(2)).unbatch().prefetch(1)
        self.pairs = Dataset.range(9).map(lambda n: (n, tf.strings.as_string(n * n)))
        self.squares = tf.data.experimental.table_from_dataset(
            self.pairs, default_value="?", key_dtype=tf.int64
        )

    @takes_rows
    def loop(self, x):
        results = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False)
        results = results.write(0, x[:1])
        for n, rows in Dataset.from_tensor_slices(x).batch(3).enumerate(1):
            results = results.write(tf.cast(n, tf.int32), tf.nn.relu(rows @ self.kernel))
            if n > 1:
                break
        return results.concat()

    @takes_rows
    def iterate(self, x):
        rows, total = iter(Dataset.from_tensor_slices(x).concatenate(self.offsets)), x[0]
        first = next(rows)
        for row in rows:
            total = total * 0.5 + row
        return first, total, rows.get_next_as_optional().has_value()

    @takes_rows
    def single(self, x):
        def words(row):
            return self.squares[tf.cast(row * 4, tf.int64)], tf.tanh([row] @ self.kernel)

        return Dataset.from_tensor_slices(x).map(words).batch(5).get_single_element()

    @takes_rows
    def train(self, x):
        """Reads around the loop, and in it, see what its functions have written."""
        before = self.total + 0
        counted = Dataset.from_tensor_slices(x).map(lambda row: self.total.assign_add(row[0]))
        between, seen = self.total + 0, 0.0
        for _ in counted:
            self.kernel.assign(self.kernel * 0.9 + self.total * 0.01)
            seen += self.total
        return before, between, seen, self.total + 0, x @ self.kernel

    @takes_rows
    def rows(self, x):
        def both(row, scale):
            return [tf.linalg.matvec(self.kernel, row) * scale, tf.argmax(row)]

        return map_defun(
            tf.function(both, [tf.TensorSpec(4), tf.TensorSpec(())]),
            [x, x[:, 0]],
            [tf.float32, tf.int64],
            [(4,), ()],
        )

    @takes_rows
    def from_file(self, x):
        lines = Dataset.range(2).flat_map(lambda _: tf.data.TextLineDataset("lines.txt"))
        return lines.reduce(x, lambda total, _: total + 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    tf.saved_model.save(Served(), str(folder := tmp_path_factory.mktemp("served")))
    return folder


@pytest.mark.parametrize("optimize", "10")
def test_served_functions(folder, optimize, monkeypatch):
    monkeypatch.setenv("CSM_OPTIMIZE", optimize)
    ours, theirs = csm.load(folder), tf.saved_model.load(str(folder))
    for x in (ROWS[:5], ROWS, ROWS[:1], ROWS[:0]):
        for name in ["loop", "single", "rows", "train", *["iterate"] * bool(len(x))]:
            try:
                expected = tf.nest.flatten(getattr(theirs, name)(x))
            except tf.errors.OpError as error:
                with pytest.raises(csm.Error, match=csm.Code(int(error.error_code)).name):
                    ours.function(name)(x)
                continue
            for mine, wanted in zip(tf.nest.flatten(ours.function(name)(x)), expected, strict=True):
                assert_same(mine, np.asarray(wanted.numpy(), mine.dtype))
    note_ops(graph_of(folder))


def test_a_function_that_writes_within_a_dataset_says_so(folder):
    model = csm.load(folder)
    traces = [model.function(name).choose((ROWS,), {})[0] for name in ("loop", "train")]
    assert [trace.routine.get().writes_state for trace in traces] == [False, True]


def graph_of(folder):
    from tensorflow.python.saved_model import loader_impl

    return loader_impl.parse_saved_model(str(folder)).meta_graphs[0].graph_def


def test_a_pipeline_that_reads_files_is_refused_by_name(folder, capsys):
    with pytest.raises(csm.Error, match=r"UNIMPLEMENTED.*TextLineDataset"):
        csm.load(folder).function("from_file")(ROWS)
    main(["check", str(folder)])
    assert "TextLineDataset" in capsys.readouterr().out


def test_iterators_of_older_releases():
    with tf.Graph().as_default():
        dataset = Dataset.range(4, 6)
        flat = dataset._flat_structure
        handle, deleter = raw.AnonymousIteratorV2(**flat)
        named = raw.Iterator(shared_name="rows", container="", **flat)
        firsts = []
        for iterator in (named, raw.AnonymousIterator(**flat), handle):
            start = raw.MakeIterator(dataset=dataset._variant_tensor, iterator=iterator)
            with tf.control_dependencies([start]):
                firsts += raw.IteratorGetNextSync(iterator=iterator, **flat)
        with tf.control_dependencies(firsts):
            deletion = raw.DeleteIterator(handle=handle, deleter=deleter)
        unstarted = raw.IteratorGetNext(iterator=raw.AnonymousIterator(**flat), **flat)
        once, twins = v1.data.make_one_shot_iterator(dataset).get_next(), Twins()
    assert twins.run(firsts, targets=deletion) == [4, 4, 4]
    assert twins.run(unstarted) is csm.Code.FAILED_PRECONDITION
    assert [twins.run(once) for _ in range(3)] == [[4], [5], csm.Code.OUT_OF_RANGE]
    note_ops(twins.graph_def)


def test_map_defun_refusals():
    with tf.Graph().as_default():
        x, y = v1.placeholder(tf.int32), v1.placeholder(tf.int32)
        ranges = map_defun(
            tf.function(lambda a, b: [tf.range(a + b)], [tf.TensorSpec((), tf.int32)] * 2),
            [x, y],
            [tf.int32],
            [(None,)],
        )
        twins = Twins()
    assert twins.run(ranges, {x: [1, 2], y: [1, 0]})[0].tolist() == [[0, 1], [0, 1]]
    for first, second in [([1, 2], [1, 1]), ([1], [1, 1]), (1, 1)]:
        assert twins.run(ranges, {x: first, y: second}) is csm.Code.INVALID_ARGUMENT
