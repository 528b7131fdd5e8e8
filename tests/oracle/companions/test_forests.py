"""Forests that YDF trains, and random ones with every kind of node, against ydf-tf's ops."""

import uuid

import numpy as np
import pytest
import tensorflow as tf
import ydf
from tensorflow.python.eager.context import context

import csm
from csm import Code
from tests.ops.forests import growing

ydf.verbose(0)
Task, Semantic = ydf.Task, ydf.Semantic
BOOSTED, RANDOM, CART = ydf.GradientBoostedTreesLearner, ydf.RandomForestLearner, ydf.CartLearner
OBLIQUE = {"split_axis": "SPARSE_OBLIQUE"}
LOCAL = {"missing_value_policy": "LOCAL_IMPUTATION"}
RAW = {"apply_link_function": False}
RANKING = {"task": Task.RANKING, "ranking_group": "group"}
UPLIFT = {"uplift_treatment": "treated"}
TRAINED = {
    "boosted": (BOOSTED, "flag", {}),
    "boosted focal": (BOOSTED, "flag", {"loss": "BINARY_FOCAL_LOSS"}),
    "boosted logit": (BOOSTED, "flag", RAW),
    "boosted classes": (BOOSTED, "colour", {}),
    "boosted logits": (BOOSTED, "colour", RAW),
    "boosted priors": (BOOSTED, "colour", {"multinomial_initial_class_priors": True}),
    "boosted logits, priors": (BOOSTED, "colour", {"multinomial_initial_class_priors": True} | RAW),
    "boosted two classes": (BOOSTED, "flag", {"loss": "MULTINOMIAL_LOG_LIKELIHOOD"}),
    "boosted regression": (BOOSTED, "amount", {"task": Task.REGRESSION}),
    "boosted median": (BOOSTED, "amount", {"task": Task.REGRESSION, "loss": "MEAN_AVERAGE_ERROR"}),
    "boosted counts": (BOOSTED, "count", {"task": Task.REGRESSION, "loss": "POISSON"}),
    "boosted ranking": (BOOSTED, "count", RANKING),
    "boosted ranking by entropy": (BOOSTED, "count", RANKING | {"loss": "XE_NDCG_MART"}),
    "boosted dart": (BOOSTED, "flag", {"forest_extraction": "DART"}),
    "boosted best first": (BOOSTED, "flag", {"growing_strategy": "BEST_FIRST_GLOBAL"}),
    "boosted oblique": (BOOSTED, "flag", OBLIQUE),
    "boosted oblique, missing": (BOOSTED, "flag", OBLIQUE | {"allow_na_conditions": True}),
    "boosted oblique, local": (BOOSTED, "flag", OBLIQUE | LOCAL),
    "boosted bins": (BOOSTED, "flag", {"discretize_numerical_columns": True}),
    "boosted local": (BOOSTED, "flag", LOCAL),
    "boosted missing": (BOOSTED, "flag", {"allow_na_conditions": True}),
    "votes": (RANDOM, "flag", {}),
    "votes for classes": (RANDOM, "colour", {}),
    "shares": (RANDOM, "flag", {"winner_take_all": False}),
    "shares of classes": (RANDOM, "colour", {"winner_take_all": False} | OBLIQUE),
    "discriminants": (RANDOM, "flag", {"split_axis": "MHLD_OBLIQUE"}),
    "random regression": (RANDOM, "amount", {"task": Task.REGRESSION} | LOCAL),
    "uplift": (RANDOM, "flag", {"task": Task.CATEGORICAL_UPLIFT} | UPLIFT),
    "numerical uplift": (RANDOM, "amount", {"task": Task.NUMERICAL_UPLIFT} | UPLIFT),
    "cart": (CART, "colour", {}),
    "cart regression": (CART, "amount", {"task": Task.REGRESSION}),
    "isolation": (ydf.IsolationForestLearner, None, {}),
    "isolation oblique": (ydf.IsolationForestLearner, None, OBLIQUE),
}


def table(rng, rows):
    x, y = np.where(rng.random((2, rows)) < 0.1, np.nan, rng.normal(size=(2, rows)))
    town, shop = rng.integers(6, size=rows), rng.integers(45, size=rows)
    tags = [[f"t{tag}" for tag in rng.integers(12, size=rng.integers(4))] for _ in range(rows)]
    member = rng.random(rows) < 0.4
    score = np.nan_to_num(x + y) + np.isnan(x) + town % 2 - shop % 3 + member
    score += ["t3" in each for each in tags]
    return {
        "x": np.float32(x),
        "town": np.array(["", "oslo", "lima", "rome", "köln", "kyiv"])[town],
        "y": np.float32(y),
        "member": member,
        "shop": shop,
        "tags": np.array(tags, object),
        "flag": score > 0.5,
        "colour": np.array(["red", "green", "blue"])[np.digitize(score, [0, 1.5])],
        "amount": score * 100,
        "count": np.clip(score + 2, 0.5, 4).round(),
        "group": rng.integers(30, size=rows),
        "treated": rng.integers(2, size=rows),
    }


def train(rng, name, with_sets):
    learner, label, options = TRAINED[name]
    features = ["x", "town", "y", ("shop", Semantic.CATEGORICAL)]
    features += ["member"] * ("uplift" not in name)
    features += [("tags", Semantic.CATEGORICAL_SET)] * with_sets
    if learner is not CART:
        options = options | {"num_trees": 12}
    return learner(label=label, features=features, num_threads=1, **options).train(table(rng, 400))


def inputs_for(model, rng, rows):
    def matrix(semantics, values, dtype):
        count = sum(feature.semantic in semantics for feature in model.input_features())
        return (
            rng.choice(np.array(values, dtype), (rows, count)) if count else np.zeros((0, 0), dtype)
        )

    numbers = [np.nan] * 9 + rng.normal(size=90).tolist()
    sets = matrix([Semantic.CATEGORICAL_SET], [0, 1, 2, 3, 4], int).ravel()
    items = [[-1] if n == 4 else sorted(rng.integers(13, size=n)) for n in sets]
    values = (
        matrix([Semantic.NUMERICAL, Semantic.DISCRETIZED_NUMERICAL], numbers, np.float32),
        matrix([Semantic.BOOLEAN], [0, 1, np.nan], np.float32),
        matrix([Semantic.CATEGORICAL], [*range(-2, 50), *range(-1, 6)] * 2, np.int32),
        np.int32([item for each in items for item in each]),
        np.cumsum([0, *map(len, items)]),
        np.arange(len(sets) + 1),
    )
    return dict(zip(growing.as_inputs([]), values, strict=True))


def loaded(ops, folder, **attrs):
    context().clear_kernel_cache()  # TensorFlow's kernel keeps the first forest that it is given
    handle = ops.SimpleMLCreateModelResource(shared_name=uuid.uuid4().hex)
    path = np.array(bytes(folder), object)
    assert ops.SimpleMLLoadModelFromPathWithHandle(model_handle=handle, path=path, **attrs) == []
    return handle


def width_of(model, name):
    if model.task() != Task.CLASSIFICATION or name == "boosted logit":
        return 1
    return len(model.label_classes())


WITH_SETS = ["boosted", "boosted classes", "boosted oblique", "boosted missing", "votes", "cart"]


@pytest.mark.parametrize(
    ("name", "with_sets"), [*((x, False) for x in TRAINED), *((x, True) for x in WITH_SETS)]
)
def test_trained(ops, rng, tmp_path, name, with_sets):
    model = train(rng, name, with_sets)
    model.save(str(tmp_path), ydf.ModelIOOptions(file_prefix="a_"))
    handle = loaded(ops, tmp_path, file_prefix="a_")
    for rows in (1, 13, 300):
        answer = ops.SimpleMLInferenceOpWithHandle(
            **inputs_for(model, rng, rows),
            model_handle=handle,
            dense_output_dim=width_of(model, name),
        )
        assert len(answer[0]) == rows
    assert len(np.unique(answer[0])) > 2
    handle = loaded(ops, tmp_path, file_prefix="a_", output_types=["LEAVES"])
    leaves = ops.SimpleMLInferenceLeafIndexOpWithHandle(
        **inputs_for(model, rng, 43), model_handle=handle
    )
    assert leaves.shape == (43, model.num_trees())


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(("shards", "compressed"), [(1, False), (3, False), (2, True)])
def test_every_kind_of_node(ops, rng, tmp_path, classes, shards, compressed):
    forest = growing.Forest(rng, columns=range(10), obliques=True, classes=classes)
    forest.details[7] = b"BLOB_SEQUENCE_GZIP" if compressed else b"BLOB_SEQUENCE"
    forest.save(tmp_path, shards=shards, compressed=compressed)
    handle = loaded(ops, tmp_path, output_types=["LEAVES"])
    rows = growing.draw_rows(rng, 100)
    inputs = growing.as_inputs(rows) | {"model_handle": handle}
    leaves = ops.SimpleMLInferenceLeafIndexOpWithHandle(**inputs)
    np.testing.assert_array_equal(leaves, forest.leaves(rows))
    inputs["model_handle"] = loaded(ops, tmp_path)
    answer = ops.SimpleMLInferenceOpWithHandle(**inputs, dense_output_dim=classes or 1)
    np.testing.assert_allclose(answer[0], forest.predictions(rows), 1e-5, 1e-6)


@pytest.mark.parametrize("if_missing", [False, True])
@pytest.mark.parametrize("output_types", [[], ["LEAVES"]])
def test_where_the_engines_differ(ops, rng, tmp_path, output_types, if_missing):
    """On booleans that are not 0 or 1, and on older oblique conditions, which name no stand-ins."""
    forest = growing.Forest(rng, trees=2, depth=0)
    forest.columns[0][5] = {1: np.float64(3)}
    oblique = {1: False, 2: 0, 3: {7: {1: [0, 6], 2: [1.0, 1.0], 3: 2.0}}}
    nodes = [{3: oblique}, {2: {1: 0.0}}, {2: {1: 1.0}}]
    nodes += [{3: {1: if_missing, 2: 2, 3: {3: {}}}}, {2: {1: 0.0}}, {2: {1: 10.0}}]
    forest.records = list(map(growing.message, nodes))
    forest.save(tmp_path)
    inputs = growing.as_inputs(growing.draw_rows(rng, 200))
    inputs["boolean_features"] = rng.choice(np.float32([-1, 0, 0.2, 0.5, 2, np.nan]), (200, 1))
    handle = loaded(ops, tmp_path, output_types=output_types)
    answer = ops.SimpleMLInferenceOpWithHandle(**inputs, model_handle=handle, dense_output_dim=1)
    assert len(np.unique(answer[0])) == 4


@pytest.mark.parametrize("policy", ["LOCAL_IMPUTATION", "RANDOM_LOCAL_IMPUTATION"])
@pytest.mark.parametrize("trees", [1, 20])
def test_local_imputation_below_oblique_roots(ops, rng, tmp_path, policy, trees):
    data = table(rng, 600)
    data["amount"] += 300 * np.nan_to_num(data["x"] + data["y"])
    features = ["x", "town", "y", "member", ("shop", Semantic.CATEGORICAL)]
    options = OBLIQUE | {"missing_value_policy": policy, "num_trees": trees, "num_threads": 1}
    model = BOOSTED("amount", Task.REGRESSION, features=features, **options).train(data)
    model.save(str(tmp_path))
    inputs = inputs_for(model, rng, 500) | {"model_handle": loaded(ops, tmp_path)}
    assert len(ops.SimpleMLInferenceOpWithHandle(**inputs, dense_output_dim=1)[0]) == 500


def test_survival(ops, rng, tmp_path):
    forest = growing.Forest(rng, columns=[0, 3, 6])
    forest.header |= {2: 7, 15: 2}  # the task, and the column that says which events were seen
    forest.details[3] = 10
    forest.save(tmp_path)
    rows = growing.draw_rows(rng, 20)
    inputs = growing.as_inputs(rows) | {"model_handle": loaded(ops, tmp_path)}
    answer = ops.SimpleMLInferenceOpWithHandle(**inputs, dense_output_dim=1)
    np.testing.assert_array_equal(answer[0], forest.predictions(rows))


def test_a_forest_that_is_named_by_an_attribute(ops, rng, tmp_path):
    forest, name = growing.Forest(rng), {"model_identifier": uuid.uuid4().hex}
    forest.save(tmp_path)
    for folder in (tmp_path, tmp_path / "never read"):
        assert ops.SimpleMLLoadModelFromPath(path=np.array(bytes(folder), object), **name) == []
    inputs = growing.as_inputs(growing.draw_rows(rng, 9))
    assert ops.SimpleMLInferenceOp(**inputs, **name, dense_output_dim=1)[0].shape == (9, 1)


def test_inputs_that_do_not_fit(ops, rng, tmp_path):
    growing.Forest(rng).save(tmp_path)
    inputs = growing.as_inputs(growing.draw_rows(rng, 4))
    inputs |= {"model_handle": loaded(ops, tmp_path), "dense_output_dim": 1}
    for wrong in (
        {"dense_output_dim": 2},
        {"numerical_features": np.zeros((4, 2), np.float32)},
        {"boolean_features": np.zeros((5, 1), np.float32)},
    ):
        assert ops.SimpleMLInferenceOpWithHandle(**inputs | wrong) == Code.INVALID_ARGUMENT


@pytest.mark.parametrize("kind", ["columns", "examples", "sets"])
def test_exported(rng, tmp_path, kind):
    model = train(rng, "boosted classes", with_sets=kind != "columns")
    model.to_tensorflow_saved_model(
        str(tmp_path),
        mode="tf",
        servo_api=kind == "examples",
        feed_example_proto=kind == "examples",
    )
    theirs, ours, data = tf.saved_model.load(str(tmp_path)), csm.load(tmp_path), table(rng, 70)
    rows = {name: data[name] for name in model.input_feature_names()}
    if kind == "sets":
        tags = tf.ragged.constant([[*each, "new", ""][: rng.integers(6)] for each in rows["tags"]])
        given = rows | {"tags": csm.RaggedTensor(tags.values.numpy(), (tags.row_splits.numpy(),))}
        expected = theirs(
            {name: tf.constant(x) for name, x in rows.items() if name != "tags"} | {"tags": tags}
        )
        np.testing.assert_allclose(ours.function("__call__")(given), expected, 1e-5, 1e-6)
        return
    if kind == "examples":
        (name,) = ours.signatures["serving_default"].inputs
        rows = {name: np.array([as_example(rows, row) for row in range(70)], object)}
    expected = theirs.signatures["serving_default"](**{k: tf.constant(x) for k, x in rows.items()})
    for name, answer in ours.signatures["serving_default"](rows).items():
        if answer.dtype == object:
            np.testing.assert_array_equal(answer, expected[name])
        else:
            np.testing.assert_allclose(answer, expected[name], 1e-5, 1e-6)


def as_example(columns, row):
    example = tf.train.Example()
    feature = example.features.feature
    for name in ("x", "y"):
        if not np.isnan(columns[name][row]):
            feature[name].float_list.value.append(columns[name][row])
    for name in ("member", "shop"):
        feature[name].int64_list.value.append(int(columns[name][row]))
    feature["town"].bytes_list.value.append(columns["town"][row].encode())
    feature["tags"].bytes_list.value.extend(tag.encode() for tag in columns["tags"][row])
    return example.SerializeToString()
