"""Ops that parse tf.Example records."""

from csm.dtypes import Array, DType, Shape
from csm.errors import invalid
from csm.ops.context import Context
from csm.ops.facts import Fact, unchanged
from csm.ops.operands import require_rank, scalar_of
from csm.ops.parsing.features import Parsed, Request, parse_features
from csm.ops.registry import op
from csm.ops.text._strings import map_strings
from csm.process.forking import delaying_fork
from csm.proto import messages
from csm.proto.attrs import attr_bytes

_OUTPUTS = (
    "sparse_indices: {0}*int64, sparse_values: *sparse_types, sparse_shapes: {0}*int64,"
    " dense_values: *Tdense"
)


def check_names(names: Array, serialized: Array) -> None:
    if names.size and names.shape != serialized.shape:
        raise invalid("names must be empty, or have one name for each record")


def key_list(*vectors: Array) -> list[bytes]:
    return [key for vector in vectors for key in vector.ravel().tolist()]


def _parsed_shapes(
    serialized: Fact, *_: object, sparse_types: tuple[DType, ...], dense_shapes: tuple[Shape, ...]
) -> list[Shape]:
    batch, count = serialized.shape, len(sparse_types)
    rank = None if batch is None else len(batch) + 1
    dense = [None if batch is None or shape is None else batch + shape for shape in dense_shapes]
    return [*[(None, rank)] * count, *[(None,)] * count, *[(rank,)] * count, *dense]


def _parsed_shapes_v2(
    serialized: Fact,
    *_: object,
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[Shape, ...],
    ragged_value_types: tuple[DType, ...],
) -> list[Shape]:
    shapes = _parsed_shapes(serialized, sparse_types=sparse_types, dense_shapes=dense_shapes)
    return [*shapes, *[(None,)] * (2 * len(ragged_value_types))]


@op(
    "ParseExampleV2(serialized: string, names: string, sparse_keys: string, dense_keys: string,"
    f" ragged_keys: string, dense_defaults: *Tdense) -> {_OUTPUTS.format('num_sparse')},"
    " ragged_values: *ragged_value_types, ragged_row_splits: *ragged_split_types",
    shape=_parsed_shapes_v2,
)
def parse_example_v2(
    serialized: Array,
    names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    defaults: list[Array],
    *,
    context: Context,
    Tdense: tuple[DType, ...],
    sparse_types: tuple[DType, ...],
    ragged_value_types: tuple[DType, ...],
    ragged_split_types: tuple[DType, ...],
    dense_shapes: tuple[Shape, ...],
) -> Parsed:
    check_names(names, serialized)
    keys = key_list(sparse_keys, dense_keys, ragged_keys)
    request = Request(
        keys, sparse_types, Tdense, dense_shapes, ragged_value_types, ragged_split_types
    )
    return parse_features(serialized, request, defaults, context)


@op(
    "ParseExample(serialized: string, names: string, sparse_keys: Nsparse*string,"
    f" dense_keys: Ndense*string, dense_defaults: *Tdense) -> {_OUTPUTS.format('Nsparse')}",
    shape=_parsed_shapes,
)
def parse_example(
    serialized: Array,
    names: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    defaults: list[Array],
    *,
    context: Context,
    Tdense: tuple[DType, ...],
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[Shape, ...],
) -> tuple[list[Array], ...]:
    require_rank(serialized, "serialized", 1)
    check_names(names, serialized)
    keys = [scalar_of(key, "a key") for key in sparse_keys + dense_keys]
    request = Request(keys, sparse_types, Tdense, dense_shapes)
    return parse_features(serialized, request, defaults, context)[:4]


@op(
    "ParseSingleExample(serialized: string, dense_defaults: *Tdense)"
    f" -> {_OUTPUTS.format('num_sparse')}",
    shape=_parsed_shapes,
)
def parse_single_example(
    serialized: Array,
    defaults: list[Array],
    *,
    context: Context,
    sparse_keys: tuple[str, ...],
    dense_keys: tuple[str, ...],
    Tdense: tuple[DType, ...],
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[Shape, ...],
) -> tuple[list[Array], ...]:
    require_rank(serialized, "serialized", 0)
    keys = list(map(attr_bytes, sparse_keys + dense_keys))
    request = Request(keys, sparse_types, Tdense, dense_shapes)
    return parse_features(serialized, request, defaults, context)[:4]


@op("DecodeJSONExample(json_examples: string) -> binary_examples: string", shape=unchanged)
def decode_json_example(documents: Array) -> Array:
    """The records hold what TensorFlow's do, though not in the same bytes."""
    with delaying_fork():
        # An old json_format imports descriptor_pb2 when it first meets a map.
        from google.protobuf import descriptor_pb2, json_format  # noqa: F401

    def convert(document: bytes) -> bytes:
        example = json_format.Parse(document, messages.Example())
        return bytes(example.SerializeToString(deterministic=True))

    try:
        return map_strings(convert, documents)
    except json_format.ParseError as cause:
        raise invalid(f"not an Example in JSON: {cause}") from None
