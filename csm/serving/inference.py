"""The prediction calls, from message to message. gRPC and warm-up records both make them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from csm.dtypes import Array, DType, check_rank, format_shape, nominal_size
from csm.errors import Code, Error, invalid, listing, unimplemented
from csm.proto.messages import Message
from csm.proto.tensors import decode_tensor, encode_listed, encode_shape, encode_tensor
from csm.serving.admission import Ticket
from csm.serving.protocol import DEFAULT_SIGNATURE, kind, quoted
from csm.serving.servable import Endpoint, Servable
from csm.serving.workers import Tensors, elements

_EXAMPLES_INPUT = "inputs"


async def predict(servable: Servable, request: Message, ticket: Ticket) -> Message:
    endpoint = servable.endpoint(request.model_spec.signature_name, Code.FAILED_PRECONDITION)
    wanted = list(request.output_filter) or list(endpoint.outputs)
    for name in wanted:
        if name not in endpoint.outputs:
            problem = f"signature {endpoint.key!r} has no output {quoted(name)}"
            raise invalid(f"{problem}; its outputs are {listing(endpoint.outputs)}")
    if len(set(wanted)) < len(wanted):
        raise invalid("output_filter names an output twice")
    size = sum(_check(endpoint, name, tensor, ticket) for name, tensor in request.inputs.items())
    workers = servable.host.workers
    inputs = await workers.convert(size, _decoded, request.inputs)
    outputs = await endpoint.call(inputs, "Predict")
    outputs = {name: outputs[name] for name in wanted}
    return await workers.convert(elements(outputs), _encoded, servable, endpoint, outputs)


async def classify(servable: Servable, request: Message, ticket: Ticket) -> Message:
    key = request.model_spec.signature_name or DEFAULT_SIGNATURE
    result = await _classification(servable, key, _examples_of(request.input, ticket))
    return kind("ClassificationResponse")(model_spec=servable.spec(key), result=result)


async def regress(servable: Servable, request: Message, ticket: Ticket) -> Message:
    key = request.model_spec.signature_name or DEFAULT_SIGNATURE
    result = await _regression(servable, key, _examples_of(request.input, ticket))
    return kind("RegressionResponse")(model_spec=servable.spec(key), result=result)


async def multi_inference(servable: Servable, request: Message, ticket: Ticket) -> Message:
    keys = [task.model_spec.signature_name or DEFAULT_SIGNATURE for task in request.tasks]
    if len({task.model_spec.name for task in request.tasks}) > 1:
        raise invalid("all tasks must name the same model")
    if len(set(keys)) < len(keys):
        raise invalid("two tasks name the same signature")
    examples, response = _examples_of(request.input, ticket), kind("MultiInferenceResponse")()
    for key, task in zip(keys, request.tasks, strict=True):
        if task.method_name == "tensorflow/serving/classify":
            result = {"classification_result": await _classification(servable, key, examples)}
        elif task.method_name == "tensorflow/serving/regress":
            result = {"regression_result": await _regression(servable, key, examples)}
        else:
            raise unimplemented(f"a task cannot have the method {quoted(task.method_name)}")
        response.results.add(model_spec=servable.spec(key), **result)
    return response


def with_context(examples: Sequence[bytes], context: bytes, ticket: Ticket) -> Array:
    """Serialised Examples that are joined have the features of both."""
    if not examples:
        raise invalid("the input is empty: it has no examples")
    ticket.add(len(context) * (len(examples) - 1))
    return np.array([context + example for example in examples], object)


async def classes_of(servable: Servable, key: str, examples: Array) -> tuple[Array, Array]:
    """Labels and scores, with a row for each example. A model may give just one of the two."""
    endpoint = _taking_examples(servable, key, "classify", ("classes", "scores"))
    outputs = await endpoint.call({_EXAMPLES_INPUT: examples}, "Classify")
    shape = next(outputs[name].shape for name in ("classes", "scores") if name in outputs)
    labels = outputs.get("classes", np.full(shape, b"", object))
    scores = outputs.get("scores", np.zeros(shape, np.float32))
    for name, array, dtype in ("classes", labels, DType.string), ("scores", scores, DType.float32):
        is_right = array.dtype == dtype.numpy and array.ndim == 2 and array.shape == shape
        if not is_right or len(array) != len(examples):
            raise _wrong_output(endpoint, name, array, f"{dtype}[{len(examples)}, classes]")
    return labels, scores


async def values_of(servable: Servable, key: str, examples: Array) -> Array:
    """A number for each example."""
    endpoint, count = _taking_examples(servable, key, "regress", ("outputs",)), len(examples)
    values = (await endpoint.call({_EXAMPLES_INPUT: examples}, "Regress"))["outputs"]
    if values.dtype != np.float32 or values.shape not in ((count,), (count, 1)):
        raise _wrong_output(endpoint, "outputs", values, f"float32[{count}]")
    return values.reshape(count)


def _taking_examples(servable: Servable, key: str, method: str, names: Sequence[str]) -> Endpoint:
    endpoint = servable.endpoint(key)
    dtypes = {name: spec.dtype for name, spec in endpoint.inputs.items()}
    if dtypes != {_EXAMPLES_INPUT: DType.string} or endpoint.outputs.keys().isdisjoint(names):
        raise invalid(
            f"to {method}, a signature must take one string input, {_EXAMPLES_INPUT!r}, and give "
            f"{' or '.join(map(repr, names))}, but {endpoint.key!r} takes "
            f"{listing(endpoint.inputs)} and gives {listing(endpoint.outputs)}; use predict"
        )
    return endpoint


def _wrong_output(endpoint: Endpoint, name: str, array: Array, wanted: str) -> Error:
    found = f"{DType.from_numpy(array.dtype)}{format_shape(array.shape)}"
    return invalid(f"signature {endpoint.key!r}: output {name!r} is {found}, not {wanted}")


def _examples_of(given: Message, ticket: Ticket) -> Array:
    chosen = getattr(given, given.WhichOneof("kind") or "example_list")
    return with_context(chosen.examples, chosen.context, ticket)


async def _classification(servable: Servable, key: str, examples: Array) -> Message:
    labels, scores = await classes_of(servable, key, examples)
    return await servable.host.workers.convert(scores.size, _classes_message, labels, scores)


def _classes_message(labels: Array, scores: Array) -> Message:
    rows = [
        {"classes": [{"label": x, "score": y} for x, y in zip(*row, strict=True)]}
        for row in zip(labels.tolist(), scores.tolist(), strict=True)
    ]
    return kind("ClassificationResult")(classifications=rows)


async def _regression(servable: Servable, key: str, examples: Array) -> dict[str, Any]:
    values = await values_of(servable, key, examples)
    return {"regressions": [{"value": value} for value in values.tolist()]}


def _check(endpoint: Endpoint, name: str, tensor: Message, ticket: Ticket) -> int:
    """Its number of elements. A few bytes can ask for any number, by having the last repeated."""
    dtype, shape = endpoint.input(name).dtype, [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.dtype != dtype:
        found = next((x.name for x in DType if x == tensor.dtype), f"dtype {tensor.dtype}")
        raise invalid(f"input {name!r} must be {dtype}, not {found}")
    check_rank(len(shape))
    if min(shape, default=0) < 0:
        raise invalid(f"input {name!r} has the shape {shape}")
    size = nominal_size(shape)
    if not tensor.tensor_content:
        lists = [values for field, values in tensor.ListFields() if field.name.endswith("_val")]
        width = dtype.numpy.itemsize + (len(tensor.string_val[-1]) if tensor.string_val else 0)
        ticket.add(max(0, size - sum(map(len, lists))) * width)
    return size


def _decoded(tensors: Any) -> Tensors:
    inputs = {}
    for name in sorted(tensors):
        try:
            inputs[name] = decode_tensor(tensors[name])
        except (Error, ValueError) as cause:
            raise invalid(f"input {name!r}: {getattr(cause, 'message', cause)}") from None
    return inputs


def _encoded(servable: Servable, endpoint: Endpoint, outputs: Tensors) -> Message:
    response = kind("PredictResponse")(model_spec=servable.spec(endpoint.key))
    for name, array in outputs.items():
        dtype, tensor = endpoint.outputs[name].dtype, response.outputs[name]
        if dtype in (DType.resource, DType.variant):
            raise unimplemented(f"output {name!r} is a {dtype}, which cannot be sent")
        # Clients read `float_val` and its like. The narrowest types have no such field.
        if servable.host.settings.packs_tensors or dtype >= DType.float8_e5m2:
            tensor.CopyFrom(encode_tensor(array, dtype))
        else:
            tensor.CopyFrom(encode_listed(array, dtype))
            tensor.dtype = int(dtype)
            tensor.tensor_shape.CopyFrom(encode_shape(array.shape))
    return response
