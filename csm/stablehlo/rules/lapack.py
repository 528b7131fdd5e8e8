"""JAX's calls of LAPACK, in the form that takes attributes and the older one that takes scalars."""

import re
from functools import partial

from csm.errors import invalid, unimplemented
from csm.stablehlo.building import Tensor, constant
from csm.stablehlo.bytecode.tables import TensorType
from csm.stablehlo.translation import Call, Rule, Value, leaves

_NAME = re.compile(r"(?:lapack|blas)_[sdcz]([a-z0-9]+?)(_ffi)?")
_SAME = {"ungqr": "orgqr", "heevd": "syevd", "hetrd": "sytrd", "gesvd": "gesdd"}
_RESULTS = {"potrf": 2, "getrf": 3, "geqrf": 3, "geqp3": 3, "orgqr": 2, "syevd": 3, "trsm": 1}
_RESULTS |= {"gesdd": 5, "geev": 5, "gtsv": 5, "gehrd": 3, "sytrd": 5}
# How many scalars come before the matrices in the older form.
_LEADING_SCALARS = {
    "potrf": 3,
    "getrf": 3,
    "geqrf": 4,
    "orgqr": 5,
    "syevd": 3,
    "gesdd": 6,
    "geev": 4,
    "trsm": 7,
}
# XLA's own, which a module for another platform has.
_XLA = {"Qr": "geqrf", "ProductOfElementaryHouseholderReflectors": "orgqr"}


def lapack_rule(target: str) -> Rule | None:
    if target in _XLA:
        return partial(_routine, _XLA[target], {})
    if target == "Eigh":
        return _eigh
    if not (match := _NAME.fullmatch(target)):
        return None
    routine = _SAME.get(match[1], match[1])
    if match[2]:
        return partial(_with_attributes, routine) if routine in _RESULTS else None
    return partial(_with_scalars, routine) if routine in _LEADING_SCALARS else None


def _eigh(call: Call, a: Tensor) -> Value:
    return _routine("syevd", {"uplo": "L" if call["backend_config"][:1] == "1" else "U"}, call, a)


def _with_attributes(routine: str, call: Call, *operands: Tensor) -> Value:
    options = call.get("mhlo.backend_config") or call["backend_config"] or {}
    if routine == "gehrd" and (options["low"], options["high"]) != (1, operands[0].sizes[-1]):
        raise unimplemented("gehrd on a part of a matrix is not supported")
    return _routine(routine, {name: chr(code) for name, code in options.items()}, call, *operands)


def _with_scalars(routine: str, call: Call, *operands: Tensor) -> Value:
    def scalar(place: int) -> int:
        if (value := operands[place].value) is None:
            raise invalid(f"operand {place} must be a constant")
        return int(value.item())

    def letter(place: int, letters: str) -> str:
        return letters[scalar(place)]

    options, matrices = {}, operands[_LEADING_SCALARS[routine] :]
    if routine in ("potrf", "syevd"):
        options = {"uplo": letter(0, "UL")}
    elif routine == "gesdd":
        options = {"mode": letter(1, "N" + letter(0, "SA"))}
    elif routine == "geev":  # its workspaces come first
        kinds, count = leaves(call.types), 2 if matrices[0].dtype.numpy.kind == "c" else 3
        options = {"mode": chr(scalar(2))}
        results = _routine(routine, options, call, *matrices, skipping=count)
        return [_workspace(call, kind) for kind in kinds[:count]] + results
    elif routine == "trsm":
        options = {"side": letter(0, "RL"), "uplo": letter(1, "UL")}
        options |= {"trans_x": letter(2, "NTC"), "diag": letter(3, "NU")}
        matrices = (*matrices[1:], matrices[0])
    return _routine(routine, options, call, *matrices)


def _workspace(call: Call, kind: TensorType) -> Tensor:
    sizes = [size or 0 for size in kind.shape or ()]
    return call.build("BroadcastTo", constant(0, kind.dtype), sizes)


def _routine(
    routine: str, options: dict[str, str], call: Call, *operands: Tensor, skipping: int = 0
) -> Value:
    build, kinds = call.build, leaves(call.types)[skipping:]
    if routine == "trsm":
        a, b, *factor = operands
        return build(
            "HloTriangularSolve",
            a,
            build("Mul", b, *factor) if factor else b,
            left_side=options["side"] == "L",
            lower=options["uplo"] == "L",
            unit_diagonal=options["diag"] == "U",
            transposition=options["trans_x"],
        )
    mode = options.get("mode", options.get("compute_left", ""))
    # What follows the results is workspace, and so are the vectors that were not asked for.
    count = _RESULTS[routine]
    count -= routine == "geev" and operands[0].dtype.numpy.kind == "c"
    results = build.apply(
        "HloLapack",
        list(operands),
        routine=routine,
        lower=options.get("uplo") == "L",
        mode=mode,
        Tout=tuple(kind.dtype for kind in kinds[:count]),
    )
    unused = {2, 3} if routine == "gesdd" and mode == "N" else set()
    return [
        build("EnsureShape", results[place], shape=kind.shape)
        if place < count and place not in unused
        else _workspace(call, kind)
        for place, kind in enumerate(kinds)
    ]
