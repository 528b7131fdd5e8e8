"""Signatures, functions and variables, as a caller meets them."""

import numpy as np
import pytest

import csm
from csm.saved_model.conversion import to_tensor
from tests.saved_model.helpers import ROWS, refused


def test_a_signature_takes_keywords_or_one_dict(models):
    signature = csm.load(models / "arithmetic").signatures["serving_default"]
    arrays = {"a": np.array(2, np.float32), "b": np.array(1, np.float32)}
    for _ in range(2):
        assert signature(a=2, b=1) == signature(arrays) == signature(**arrays) == {"output_0": 8}
    assert repr(signature) == (
        "<Signature serving_default(a: float32[], b: float32[]) -> {output_0: float32[]}>"
    )


@pytest.mark.parametrize(
    ("positional", "named", "message"),
    [
        ((), {}, r"'x' is missing; the inputs are 'x': float32\[\?, 4\]"),
        ((), {"x": ROWS, "z": 1}, "no input 'z'"),
        ((ROWS,), {}, "by name"),
        (({"x": ROWS},), {"x": ROWS}, "given twice"),
        ((), {"x": ROWS[:, :3]}, r"expected shape \[\?, 4\], but got \[2, 3\]"),
        ((), {"x": [["a"] * 4]}, "expected float32, but got text"),
        ((), {"x": [[1, 2], [3]]}, "rectangular"),
        ((), {"x": None}, "expected float32"),
    ],
)
def test_a_wrong_call_says_what_was_expected(models, positional, named, message):
    signature = csm.load(models / "trainable").signatures["serving_default"]
    before = signature(x=ROWS)["y"]
    with refused("INVALID_ARGUMENT", message):
        signature(*positional, **named)
    assert np.array_equal(signature(x=ROWS)["y"], before)


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (np.array([0.5], np.float64), "float32", [0.5]),
        (np.array([3], ">i8"), "int32", [3]),
        ([1, 2], "float32", [1, 2]),
        (True, "int64", 1),
        ([], "int32", []),
        ([2**63, 1], "uint64", [2**63, 1]),
        (1.5, "bfloat16", 1.5),
        ([123456789], "float32", [123456792]),
        ([123456789, 0.5], "float32", [123456792, 0.5]),
        (np.int64([2**53 + 1]), "float64", [2**53]),
        ([2**70, 1], "float32", [2**70, 1]),
        ([2**70, 1j], "complex64", [2**70, 1j]),
        ([65519, -np.inf, 1e-30], "float16", [65504, -np.inf, 0]),
        (3.4028235e38, "float32", np.finfo(np.float32).max),
        (complex(np.inf, 1), "complex64", complex(np.inf, 1)),
        (np.bytes_(b"a\0"), "string", b"a\0"),
        ([np.bytes_(b"a\0"), "b\0"], "string", [b"a\0", b"b\0"]),
        (["é", b"a\0"], "string", ["é".encode(), b"a\0"]),
        (np.array(["ab"]), "string", [b"ab"]),
    ],
)
def test_conversions(value, dtype, expected):
    tensor = to_tensor(value, csm.DType[dtype])
    assert (tensor.dtype, tensor.tolist()) == (csm.DType[dtype].numpy, expected)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1.0, "int32"),
        (2**31, "int32"),
        (-1, "uint64"),
        (2**64, "int64"),
        ([2**63, -1], "int64"),
        ([2**64, 1], "uint64"),
        (1j, "float64"),
        (1, "bool"),
        (1, "string"),
        ("1", "int32"),
    ],
)
def test_conversions_that_would_lose_something(value, dtype):
    with refused("INVALID_ARGUMENT", f"expected {dtype}"):
        to_tensor(value, csm.DType[dtype])


@pytest.mark.parametrize(
    ("value", "dtype", "shown"),
    [
        ([np.nan, 1e39], "float32", "1e.39"),
        (np.float64(-1e39), "bfloat16", "-1e.39"),
        (65520, "float16", "65520"),
        (np.float32([7e4]), "float16", "70000"),
        (10**39, "float32", "1e.39"),
        ([10**5000, 0.5], "float64", "an integer of 16610 bits"),
        (complex(np.inf, 1e39), "complex64", ".*1e.39j"),
        (1e39, "complex64", "1e.39"),
        (1000, "float8_e4m3fn", "1000"),
        (np.inf, "float8_e4m3fn", "inf"),
        (1e6, "float8_e5m2", "1000000"),
        (7.0, "float4_e2m1fn", "7"),
        (np.nan, "float4_e2m1fn", "nan"),
    ],
)
def test_a_number_past_its_dtype_is_refused(value, dtype, shown):
    with refused("INVALID_ARGUMENT", f"expected {dtype}, which cannot hold {shown}"):
        to_tensor(value, csm.DType[dtype])


def test_overflow_is_refused_by_name_wherever_values_come_in(models):
    model = csm.load(models / "v1_saver")
    with refused("INVALID_ARGUMENT", "'bias'.*cannot hold"):
        model.variable("bias").assign(1e39)
    with refused("INVALID_ARGUMENT", "'x.*cannot hold"):
        model.run(feeds={"x": [[1e39, 2]]}, targets=["train"])
    with refused("INVALID_ARGUMENT", "'x'.*cannot hold"):
        csm.load(models / "trainable").signatures["serving_default"](x=np.full((1, 4), 1e39))


def test_a_miss_lists_what_is_there(models, containers):
    with refused("NOT_FOUND", "'add', 'keep', 'read'"):
        csm.load(models / "counter").signatures["serve"]
    with refused("NOT_FOUND", "'encoder' has no 'decode'.*'encode'"):
        containers.function("encoder.decode")
    with refused("NOT_FOUND", "not a function.*'encoder.encode'"):
        containers.function("free")
    with refused("NOT_FOUND", "not a variable.*'layers.1.kernel'"):
        containers.variable("encoder")
    assert containers.signatures.get("absent") is None


def test_assigning_reaches_every_user_of_a_variable(containers):
    encode = containers.function("encoder.encode")
    assert encode(1).tolist() == [11, 22]
    containers.variable("layers.0.kernel").assign([5, 6])
    assert encode(1).tolist() == [15, 26]
    containers.variable("free").assign([[1, 2]])
    assert containers.variable("free").numpy().shape == (1, 2)
    with refused("INVALID_ARGUMENT", r"'encoder.tied': expected shape \[2\]"):
        containers.variable("encoder.tied").assign([1])


def test_a_packed_weight_reads_back_and_can_be_assigned(models):
    model = csm.load(models / "trainable")
    kernel, bias = model.variable("kernel").numpy(), model.variable("bias").numpy()
    model.signatures["serving_default"](x=ROWS)
    assert np.array_equal(model.variable("kernel").numpy(), kernel)
    model.variable("kernel").assign(2 * kernel)
    result = model.signatures["serving_default"](x=ROWS)["y"]
    np.testing.assert_allclose(result, ROWS @ (2 * kernel) + bias, rtol=1e-5, atol=1e-5)


def test_results_and_inputs_belong_to_the_caller(models, containers):
    containers.function("weights")()[:] = 0
    containers.variable("layers.0.kernel").numpy()[:] = 0
    assert containers.function("weights")().tolist() == [1, 2]

    given = np.ones(2, np.float32)
    first, second = containers.function("echo")(given)
    first += 1
    assert given.tolist() == second.tolist() == [1, 1]

    counter = csm.load(models / "counter")
    for _ in range(2):
        counter.signatures["keep"](x=given)["last"][:] = 9
    containers.variable("free").assign(given)
    given[:] = 7
    assert counter.variable("last").numpy().tolist() == [1, 1]
    assert containers.variable("free").numpy().tolist() == [1, 1]

    earlier = counter.signatures["read"]()["count"]
    counter.signatures["add"](n=1)
    assert earlier == 0


def test_two_models_share_nothing(models):
    first, second = csm.load(models / "mutable_tables"), csm.load(models / "mutable_tables")
    first.signatures["insert"](keys=["new"], values=[5])
    assert second.signatures["lookup"](keys=["new"])["plain"] == -1
    first, second = csm.load(models / "v1_text"), csm.load(models / "v1_text")
    first.variable("slope").assign(9)
    assert second.variable("slope:0").numpy() == 0.5


def test_an_unsupported_op_fails_its_function_alone_and_before_any_effect(models):
    model = csm.load(models / "unsupported")
    with refused("UNIMPLEMENTED", "PyFunc"):
        model.signatures["python"](x=-1)
    assert model.variable("calls").numpy() == 0
    assert model.function("double")(2) == 4


def test_asserts_run(models):
    checked = csm.load(models / "effects").function("checked")
    with refused("INVALID_ARGUMENT", "x must be positive"):
        checked(-1)
    assert checked(1) == 2
