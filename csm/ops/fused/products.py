"""Products and convolutions, fused with what comes before or after them."""

from collections.abc import Sequence

from csm.errors import invalid, listing, unimplemented
from csm.ops.composing import Operand, apply, cast, integers
from csm.ops.context import Context
from csm.ops.fused.elementwise import activate, prelu
from csm.ops.nn.channel_order import is_channels_first
from csm.ops.registry import op
from csm.proto.attrs import Attrs

_OPERAND_COUNTS = {"BiasAdd": 1, "FusedBatchNorm": 4, "Add": 1, "Mul": 1, "Prelu": 1}
_CONST_HINT = {"is_filter_const": False}
_CUDNN = {"use_cudnn_on_gpu": True}


def _finish(
    x: Operand,
    operands: Sequence[Operand],
    fused_ops: tuple[str, ...],
    epsilon: float,
    leakyrelu_alpha: float,
    data_format: str = "NHWC",
) -> Operand:
    """Apply each of `fused_ops` in turn. Those with operands take the next ones."""
    rest, layout = iter(operands), "NCHW" if is_channels_first(data_format) else "NHWC"
    for name in fused_ops:
        own = [next(rest, None) for _ in range(_OPERAND_COUNTS.get(name, 0))]
        given = [operand for operand in own if operand is not None]
        if len(given) < len(own):
            raise invalid(f"{len(operands)} arguments are too few for {listing(fused_ops)}")
        if name == "BiasAdd":  # an Add of a [1, 1, 1, n] bias is fused under this name too
            x = apply(name, x, apply("Reshape", given[0], integers(-1)), data_format=layout)
        elif name == "FusedBatchNorm":
            attrs = {"epsilon": epsilon, "data_format": data_format, "is_training": False}
            x = apply("FusedBatchNormV3", x, *given, **attrs)
        elif name == "Prelu":
            x = prelu(x, *given)
        elif given:
            x = apply("AddV2" if name == "Add" else name, x, *given)
        else:
            x = activate(name, x, leakyrelu_alpha)
    if next(rest, None) is not None:
        raise invalid(f"{len(operands)} arguments are too many for {listing(fused_ops)}")
    return x


_MATMUL = "(a: T, b: T, args: num_args*T) -> product: T"


@op("_FusedMatMul" + _MATMUL)
@op("_MklNativeFusedMatMul" + _MATMUL, ignores=_CONST_HINT)
def fused_matmul(
    a: Operand,
    b: Operand,
    operands: list[Operand],
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    fused_ops: tuple[str, ...] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Operand:
    product = apply("MatMul", a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return _finish(product, operands, fused_ops, epsilon, leakyrelu_alpha)


@op("_MklFusedBatchMatMulV2(x: T, y: T, args: num_args*T) -> output: T")
def fused_batch_matmul(
    x: Operand,
    y: Operand,
    operands: list[Operand],
    *,
    adj_x: bool = False,
    adj_y: bool = False,
    fused_ops: tuple[str, ...] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Operand:
    product = apply("BatchMatMulV2", x, y, adj_x=adj_x, adj_y=adj_y)
    return _finish(product, operands, fused_ops, epsilon, leakyrelu_alpha)


_CONV_2D = "(input: T, filter: T, args: *TArgs, host_args: num_host_args*float32) -> output: T"
_CONV_2D_HINTS = {"num_args": ..., "num_host_args": 0, "filter_format": "HWIO", **_CUDNN}


def _check_for_cpu(attrs: Attrs) -> None:
    if attrs["num_host_args"] or attrs["filter_format"] != "HWIO":
        raise unimplemented("host_args, and a filter_format other than HWIO, are only for GPUs")


@op("_FusedConv2D" + _CONV_2D, check=_check_for_cpu, ignores=_CONV_2D_HINTS)
@op("_MklNativeFusedConv2D" + _CONV_2D, check=_check_for_cpu, ignores=_CONV_2D_HINTS | _CONST_HINT)
def fused_conv2d(
    x: Operand,
    filter: Operand,
    operands: list[Operand],
    host_operands: list[Operand],
    *,
    strides: tuple[int, ...],
    padding: str,
    explicit_paddings: tuple[int, ...] = (),
    data_format: str = "NHWC",
    dilations: tuple[int, ...] = (1, 1, 1, 1),
    fused_ops: tuple[str, ...] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Operand:
    window = {"strides": strides, "dilations": dilations, "explicit_paddings": explicit_paddings}
    y = apply("Conv2D", x, filter, padding=padding, data_format=data_format, **window)
    return _finish(y, operands, fused_ops, epsilon, leakyrelu_alpha, data_format)


_CONV = "(input: T, filter: T, args: num_args*T) -> output: T"


@op("_FusedDepthwiseConv2dNative" + _CONV)
@op("_MklNativeFusedDepthwiseConv2dNative" + _CONV, ignores=_CONST_HINT)
def fused_depthwise(
    x: Operand,
    filter: Operand,
    operands: list[Operand],
    *,
    strides: tuple[int, ...],
    padding: str,
    data_format: str = "NHWC",
    dilations: tuple[int, ...] = (1, 1, 1, 1),
    fused_ops: tuple[str, ...] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Operand:
    window = {"strides": strides, "dilations": dilations, "padding": padding}
    y = apply("DepthwiseConv2dNative", x, filter, data_format=data_format, **window)
    return _finish(y, operands, fused_ops, epsilon, leakyrelu_alpha, data_format)


@op("FusedDepthwiseConv2dNative" + _CONV)
def fused_depthwise_for_javascript(
    x: Operand,
    filter: Operand,
    operands: list[Operand],
    *,
    strides: tuple[int, ...],
    padding: str,
    explicit_paddings: tuple[int, ...] = (),
    data_format: str = "NHWC",
    dilations: tuple[int, ...] = (1, 1, 1, 1),
    fused_ops: tuple[str, ...] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Operand:
    """TensorFlow.js's converter writes it, and keeps the attributes of the plain op."""
    window = {"strides": strides, "dilations": dilations, "explicit_paddings": explicit_paddings}
    y = apply(
        "DepthwiseConv2dNative", x, filter, padding=padding, data_format=data_format, **window
    )
    return _finish(y, operands, fused_ops, epsilon, leakyrelu_alpha, data_format)


@op("_FusedConv3D" + _CONV)
@op("_MklNativeFusedConv3D" + _CONV, ignores=_CONST_HINT)
def fused_conv3d(
    x: Operand,
    filter: Operand,
    operands: list[Operand],
    *,
    strides: tuple[int, ...],
    padding: str,
    data_format: str = "NDHWC",
    dilations: tuple[int, ...] = (1, 1, 1, 1, 1),
    padding_list: tuple[int, ...] = (),
    fused_ops: tuple[str, ...] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
    context: Context,
) -> Operand:
    if padding_list:
        if len(padding_list) != 10 or not all(0 <= size < 1 << 31 for size in padding_list):
            raise invalid(f"padding_list must hold two sizes for each axis, not {padding_list}")
        x = apply("Pad", x, integers(*padding_list).reshape(5, 2), context=context)
    window = {"strides": strides, "dilations": dilations, "padding": padding}
    y = apply("Conv3D", x, filter, data_format=data_format, **window)
    return _finish(y, operands, fused_ops, epsilon, leakyrelu_alpha, data_format)


@op("FusedPadConv2D(input: T, paddings: int32, filter: T) -> output: T")
def mirror_and_convolve(
    x: Operand,
    paddings: Operand,
    filter: Operand,
    *,
    mode: str,
    strides: tuple[int, ...],
    padding: str,
) -> Operand:
    padded = apply("MirrorPad", x, paddings, mode=mode)
    return apply("Conv2D", padded, filter, strides=strides, padding=padding)


@op("FusedResizeAndPadConv2D(input: T, size: int32, paddings: int32, filter: T) -> output: T")
def resize_mirror_and_convolve(
    x: Operand,
    size: Operand,
    paddings: Operand,
    filter: Operand,
    *,
    resize_align_corners: bool = False,
    mode: str,
    strides: tuple[int, ...],
    padding: str,
    context: Context,
) -> Operand:
    resized = apply("ResizeBilinear", x, size, align_corners=resize_align_corners, context=context)
    return mirror_and_convolve(
        cast(resized, x.dtype), paddings, filter, mode=mode, strides=strides, padding=padding
    )
