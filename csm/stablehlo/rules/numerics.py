"""Products, transforms, factorisations, batch norm and random numbers."""

from typing import Any

from csm.dtypes import DType
from csm.ops.xla.dimensions import ConvolutionDimensions, DotDimensions
from csm.ops.xla.elementwise import is_integer
from csm.stablehlo.building import Builder, Tensor, constant
from csm.stablehlo.rules.elementwise import convert
from csm.stablehlo.rules.reductions import padding_of
from csm.stablehlo.translation import Call, Value, translates

_TRANSFORMS = ("FFT", "IFFT", "RFFT", "IRFFT")
# TensorFlow's numbers for StableHLO's DEFAULT, THREE_FRY and PHILOX.
_ALGORITHMS = (3, 2, 1)
_NORMAL = 2
_TRANSPOSITIONS = {1: "N", 2: "T", 3: "C"}


def _product(call: Call, op: str, numbers: object, *inputs: Any, **attrs: Any) -> Tensor:
    attrs |= {"dimension_numbers": numbers, "preferred_element_type": call.result.dtype}
    return call.build(op, *inputs, precision_config="", **attrs)


@translates("dot_general")
def _dot_general(call: Call, lhs: Tensor, rhs: Tensor) -> Tensor:
    names = "lhs_contracting", "rhs_contracting", "lhs_batching", "rhs_batching"
    numbers = DotDimensions(*[call.integers(f"{name}_dimensions") for name in names])
    return _product(call, "XlaDotV2", numbers, lhs, rhs)


@translates("dot")
def _dot(call: Call, lhs: Tensor, rhs: Tensor) -> Tensor:
    return _product(call, "XlaDotV2", DotDimensions((lhs.rank - 1,), (0,), (), ()), lhs, rhs)


@translates("einsum", "unary_einsum")
def _einsum(call: Call, *operands: Tensor) -> Tensor:
    inputs = [convert(call.build, x, call.result.dtype) for x in operands]
    return call.build("Einsum", inputs, equation=call["einsum_config"].strip())


@translates("convolution", "dynamic_conv")
def _convolution(call: Call, lhs: Tensor, rhs: Tensor, *given: Tensor) -> Tensor:
    build = call.build
    fields: list[Any] = [
        call.integers(f"{name}_dimensions")
        if "spatial" in name
        else call.integer(f"{name}_dimension")
        for name in ConvolutionDimensions._fields
    ]
    numbers = ConvolutionDimensions(*fields)
    reversal = zip(numbers.kernel_spatial, call.integers("window_reversal"), strict=False)
    if reversed_axes := [axis for axis, is_reversed in reversal if is_reversed]:
        rhs = build("ReverseV2", rhs, reversed_axes)
    strides, *dilations = map(call.integers, ("window_strides", "lhs_dilation", "rhs_dilation"))
    padding = build.cast(given[0], DType.int64) if given else padding_of(call)
    inputs = lhs, rhs, strides, padding, *dilations, call.integer("feature_group_count")
    groups = call.integer("batch_group_count")
    return _product(call, "XlaConvV2", numbers, *inputs, batch_group_count=groups)


@translates("fft")
def _fft(call: Call, x: Tensor) -> Tensor:
    kind, lengths = _TRANSFORMS[call["fft_type"]], call.integers("fft_length")
    op = kind + {1: "", 2: "2D", 3: "3D"}[len(lengths)]
    if "R" not in kind:
        return call.build(op, x)
    return call.build(
        op, x, lengths, **{"Tcomplex" if kind == "RFFT" else "Treal": call.result.dtype}
    )


@translates("cholesky")
def _cholesky(call: Call, x: Tensor) -> Tensor:
    return call.build("HloCholesky", x, lower=bool(call["lower"]))


@translates("triangular_solve")
def _triangular_solve(call: Call, a: Tensor, b: Tensor) -> Tensor:
    flags = {name: bool(call[name]) for name in ("left_side", "lower", "unit_diagonal")}
    transposition = _TRANSPOSITIONS[call["transpose_a"]]
    return call.build("HloTriangularSolve", a, b, transposition=transposition, **flags)


class _Features:
    """Arithmetic between a tensor and vectors along its feature axis."""

    def __init__(self, call: Call, x: Tensor) -> None:
        self._build, axis = call.build, call.integer("feature_index")
        self._epsilon = float(call["epsilon"])
        self._others = [other for other in range(x.rank) if other != axis]
        self._shape = [-1 if other == axis else 1 for other in range(x.rank)]

    def apply(self, op: str, x: Tensor, vector: Tensor) -> Tensor:
        return self._build(op, x, self._build("Reshape", vector, self._shape))

    def reduce(self, op: str, x: Tensor) -> Tensor:
        return self._build(op, x, self._others)

    def divide_by_deviation(self, x: Tensor, variance: Tensor) -> Tensor:
        factor = self._build("Rsqrt", self._build("AddV2", variance, self._epsilon))
        return self.apply("Mul", x, factor)


@translates("batch_norm_inference", "batch_norm_training")
def _batch_norm(call: Call, x: Tensor, scale: Tensor, offset: Tensor, *moments: Tensor) -> Value:
    features = _Features(call, x)
    mean = moments[0] if moments else features.reduce("Mean", x)
    centred = features.apply("Sub", x, mean)
    variance = moments[1] if moments else features.reduce("Mean", call.build("Square", centred))
    scaled = features.apply("Mul", features.divide_by_deviation(centred, variance), scale)
    result = features.apply("AddV2", scaled, offset)
    return result if moments else [result, mean, variance]


@translates("batch_norm_grad")
def _batch_norm_gradient(
    call: Call, x: Tensor, scale: Tensor, mean: Tensor, variance: Tensor, gradient: Tensor
) -> Value:
    build, features = call.build, _Features(call, x)
    normal = features.divide_by_deviation(features.apply("Sub", x, mean), variance)
    weighted = build("Mul", gradient, normal)
    centred = features.apply("Sub", gradient, features.reduce("Mean", gradient))
    rest = build("Sub", centred, features.apply("Mul", normal, features.reduce("Mean", weighted)))
    result = features.apply("Mul", features.divide_by_deviation(rest, variance), scale)
    return [result, features.reduce("Sum", weighted), features.reduce("Sum", gradient)]


def random_bits(call: Call, state: Tensor, shape: Tensor) -> Value:
    build, dtype = call.build, call.types[1].dtype
    algorithm = _ALGORITHMS[call["rng_algorithm"]]
    if state.dtype is DType.uint64:
        return build.apply("XlaRngBitGenerator", algorithm, state, shape, dtype=dtype)
    words = build("Bitcast", build("Reshape", state, [-1, 2]), type=DType.uint64)
    words, bits = build.apply("XlaRngBitGenerator", algorithm, words, shape, dtype=dtype)
    return [build("Reshape", build("Bitcast", words, type=state.dtype), [-1]), bits]


@translates("rng_bit_generator")
def _random_bits(call: Call, state: Tensor) -> Value:
    return random_bits(call, state, constant(call.types[1].shape))


@translates("rng")
def _random(call: Call, a: Tensor, b: Tensor, shape: Tensor) -> Tensor:
    build: Builder = call.build
    if call["rng_distribution"] == _NORMAL:
        noise = build("RandomStandardNormal", shape, dtype=a.dtype)
        return build("AddV2", build("Mul", noise, b), a)
    if is_integer(a.dtype.numpy) or a.dtype is DType.bool:
        bounds = [build.cast(x, DType.int64) for x in (a, b)]
        return build.cast(build("RandomUniformInt", shape, *bounds), a.dtype)
    noise = build("RandomUniform", shape, dtype=a.dtype)
    return build("AddV2", build("Mul", noise, build("Sub", b, a)), a)
