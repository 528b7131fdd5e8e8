import numpy as np
import pytest

from csm import Code
from csm.ops.registry import all_ops, find_op
from tests.oracle.samples import sample
from tests.oracle.sessions import compare_on_references, paired_variable

NAMES = [op.name for op in all_ops() if "Apply" in op.name and "use_locking" in op.attr_names]


def case(rng, name, shape, dtype):
    op = find_op(name)
    variables, arguments = {}, {}
    for arg in op.signature.inputs:
        if arg.is_handle:
            low, high = (0, 0.5) if arg.name == "mg" else (1, 2)
            signs = rng.choice([-1, 1], shape) if arg.name in ("var", "m", "linear") else 1
            variables[arg.name] = np.asarray(rng.uniform(low, high, shape) * signs, dtype)
        elif arg.name in ("grad", "delta"):
            arguments[arg.name] = sample(rng, (6, *shape[1:]) if "Sparse" in name else shape, dtype)
        elif arg.name == "indices":
            arguments[arg.name] = rng.integers(0, shape[0], 6)
        elif arg.name == "global_step":
            arguments[arg.name] = np.int64(3)
        elif arg.name == "lr_power":
            arguments[arg.name] = dtype(rng.choice([-0.5, -0.75]))
        else:
            is_off = arg.name in ("l1", "l2") and rng.random() < 0.3
            arguments[arg.name] = dtype(0 if is_off else rng.uniform(0.2, 0.8))
    flags = [attr for attr, default in op.defaults.items() if isinstance(default, bool)]
    return variables, arguments | {flag: bool(rng.integers(2)) for flag in sorted(flags)}


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("Resource")])
def test_on_resources(ops, rng, name):
    for shape in ((4, 3), (5,), (3, 1, 2), (4,) if "Sparse" in name else ()):
        for dtype in (np.float32, np.float64):
            variables, arguments = case(rng, name, shape, dtype)
            pairs = {key: paired_variable(ops, value) for key, value in variables.items()}
            handles = {key: handle for key, (handle, _) in pairs.items()}
            assert getattr(ops, name)(**handles, **arguments) == []
            for _, check in pairs.values():
                check()


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("Resource")])
def test_on_references(ops, rng, name):
    variables, arguments = case(rng, name, (4, 2), np.float32)
    compare_on_references(ops, name, variables, **arguments)


def test_half_precision_and_refusals(ops, rng):
    var, check = paired_variable(ops, sample(rng, (3, 2), np.float16))
    accum, _ = paired_variable(ops, np.ones((3, 2), np.float16))
    good = {"var": var, "accum": accum, "lr": np.float16(0.1), "indices": np.array([2])}
    good["grad"] = sample(rng, (1, 2), np.float16)
    ops.ResourceSparseApplyAdagrad(**good)
    for change in (
        {"indices": np.array([3])},
        {"indices": np.array([-1])},
        {"indices": np.array([0, 1])},
        {"lr": np.ones(1, np.float16)},
        {"grad": np.ones((1, 3), np.float16)},
        {"accum": paired_variable(ops, np.ones((4, 2), np.float16))[0]},
    ):
        assert ops.ResourceSparseApplyAdagrad(**good | change) is Code.INVALID_ARGUMENT
    check()


@pytest.mark.parametrize("name", ["ResourceApplyProximalAdagrad", "ResourceSparseApplyFtrl"])
@pytest.mark.parametrize("negative", ["lr", "l1", "l2"])
def test_negative_rates_and_penalties(ops, rng, name, negative):
    variables, arguments = case(rng, name, (2, 2), np.float32)
    handles = {key: paired_variable(ops, value)[0] for key, value in variables.items()}
    arguments[negative] = np.float32(-1)
    assert getattr(ops, name)(**handles, **arguments) is Code.INVALID_ARGUMENT
