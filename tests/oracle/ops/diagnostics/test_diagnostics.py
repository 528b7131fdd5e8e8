import shutil

import numpy as np
import tensorflow as tf

import csm
from tests.oracle.array_cases import ANY_DTYPE, i32, pick, tensors
from tests.oracle.samples import FLOATS, sample


def text(value):
    return np.array(value, object)


def test_checks(ops, rng):
    for condition in (True, False, [True], [True, True]):
        ops.Assert(condition=np.array(condition), data=[text(b"why"), sample(rng, (2, 3))])
    for dtype in FLOATS:
        for last in (1, np.nan, -np.inf):
            ops.CheckNumerics(tensor=np.array([0, last], dtype), message="x")
            ops.CheckNumericsV2(tensor=np.array([0, last], dtype), message="x")


def test_string_format(ops, rng):
    special = np.float32([1 / 3, 1e10, np.nan, -np.inf, 0.1, -0.0, 1e-7, 123456789])
    for x in (special, *tensors(rng, 150, dtypes=(*ANY_DTYPE, np.float64))):
        ops.StringFormat(inputs=[x], summarize=pick(rng, (-1, 0, 1, 3)))
    ops.StringFormat(inputs=[special], summarize=-1)
    for template in ("{} and {}é", "{}"):
        ops.StringFormat(inputs=[i32(1), i32([2])], template=template, placeholder="{}")


def test_printing(ops, tmp_path):
    ops.Print(input=i32([1]), data=[i32([2, 3])], message="seen ", first_n=1)
    for stream in ("stdout", "log(info)", "elsewhere", f"file://{tmp_path}/log"):
        ops.PrintV2(input=text(b"hello"), output_stream=stream, end="!")
    assert (tmp_path / "log").read_bytes() == b"hello!" * 2
    ops.PrintV2(input=text([b"a", b"b"]))


def test_timestamp(ops):
    ops.Timestamp(compare=lambda ours, theirs: np.testing.assert_allclose(ours, theirs, 0, 60))


def test_branch_values(ops, rng):
    def same_shape(ours, theirs):
        assert ours.shape == theirs.shape

    for shape in ([2, 3], [None, 3], None):
        ops.FakeParam(dtype=tf.float32, shape=shape, compare=same_shape)
    for x in (i32(0), text(b""), i32([0]), *tensors(rng, 20, dtypes=(np.float32, bool, object))):
        ops.ToBool(input=x)


def test_summaries(ops, rng):
    parts = [
        ops.ScalarSummary(tags=text([b"a", b"b"]), values=np.float64([0, 0.1])),
        ops.TensorSummaryV2(
            tag=text(b"t"), tensor=i32([1, 2]), serialized_summary_metadata=text(b"\x12\x01n")
        ),
    ]
    for number, values in enumerate((sample(rng, (50,)), i32([0, 0, 7]), np.float32([]))):
        parts.append(ops.HistogramSummary(tag=text(b"%d" % number), values=values))
    ops.MergeSummary(inputs=parts)
    ops.MergeSummary(inputs=parts[:1] * 2)
    ops.MergeSummary(inputs=[text(b"\xff")])
    ops.HistogramSummary(tag=text(b"h"), values=np.float32([np.nan]))
    ops.ScalarSummary(tags=text([b"a"]), values=i32([1, 2]))


def events_in(folder):
    """Without what may differ: times, and the bytes of a PNG."""
    (file,) = folder.glob("events.out.tfevents.*.v2")
    version, *events = tf.compat.v1.train.summary_iterator(str(file))
    assert version.file_version == "brain.Event:2"
    for event in events:
        assert event.wall_time > 1e9
        event.wall_time = 0
        for value in event.summary.value:
            if value.HasField("image"):
                pixels = tf.io.decode_png(value.image.encoded_image_string)
                value.image.encoded_image_string = pixels.numpy().tobytes()
    return events


def test_a_saved_step_logs_what_it_does_in_tensorflow(rng, tmp_path):
    module, logs = tf.Module(), tmp_path / "logs"
    module.writer = tf.summary.create_file_writer(str(logs), experimental_trackable=True)

    @tf.function(input_signature=[tf.TensorSpec([4, 3, 2, 3])])
    def log(x):
        at = {"writer": module.writer._resource, "step": 7}
        with module.writer.as_default():
            tf.summary.write("tensor", x, step=1)
            tf.summary.write("text", ["a\0"], step=2)
        raw, finite = tf.raw_ops, tf.where(tf.math.is_finite(x), x, 0.0)
        raw.WriteScalarSummary(**at, tag="scalar", value=finite[0, 0, 0, 1])
        raw.WriteHistogramSummary(**at, tag="histogram", values=finite)
        red = tf.constant([255, 0, 0], tf.uint8)
        for images in (x, tf.abs(x), tf.cast(tf.abs(finite), tf.uint8), x * 0):
            raw.WriteImageSummary(**at, tag="images", tensor=images, bad_color=red)
        raw.WriteImageSummary(**at, tag="one", tensor=x[..., :1], bad_color=red, max_images=1)
        for sound in (finite[..., 0], finite[..., 0, 0]):
            raw.WriteAudioSummary(**at, tag="sound", tensor=sound / 4, sample_rate=8000.4)
        raw.WriteRawProtoSummary(**at, tensor=[raw.ScalarSummary(tags=n, values=1.0) for n in "ab"])
        raw.WriteGraphSummary(**at, tensor=b"\n\x03\n\x01a")
        raw.FlushSummaryWriter(writer=at["writer"])

    module.log, x = log, sample(rng, (4, 3, 2, 3))
    x[1, 1, 1, 1] = np.nan
    tf.saved_model.save(module, str(tmp_path / "model"))
    log(x)
    expected = events_in(logs)
    shutil.rmtree(logs)
    csm.load(tmp_path / "model").function("log")(x)
    assert not logs.exists()
    csm.load(tmp_path / "model", allow_write=tmp_path).function("log")(x)
    assert events_in(logs) == expected


def test_summary_writers_accept_what_tensorflows_do(ops, rng, tmp_path):
    writer = ops.SummaryWriter(shared_name="accepting")
    folder = {"logdir": text(bytes(tmp_path)), "filename_suffix": text(b"")}
    ops.CreateSummaryFileWriter(writer=writer, max_queue=i32(1), flush_millis=i32(1), **folder)
    step = {"writer": writer, "step": np.int64(1)}
    tagged = {**step, "tag": text(b"t")}
    ops.WriteSummary(**tagged, tensor=i32([1]), summary_metadata=text(b""))
    ops.WriteScalarSummary(**tagged, value=np.float32(1))
    ops.WriteHistogramSummary(**tagged, values=sample(rng, (4,)))
    ops.WriteImageSummary(**tagged, tensor=sample(rng, (1, 2, 2, 1)), bad_color=np.uint8([0]))
    ops.WriteAudioSummary(**tagged, tensor=sample(rng, (1, 4)), sample_rate=np.float32(8000))
    ops.WriteRawProtoSummary(**step, tensor=text(b""))
    ops.WriteGraphSummary(**step, tensor=text(b""))
    ops.FlushSummaryWriter(writer=writer)
    ops.CloseSummaryWriter(writer=writer)
