# cython: binding=True
"""The SavedModel API: a model, its functions and signatures, and their metadata."""

from csm.c_api.functions.calls cimport Call, call_op
from csm.c_api.binding.handles cimport Handle

from csm.errors import Error, failed_precondition, invalid
from csm.saved_model.model import load
from csm.saved_model.specs import components_of
from csm.saved_model.calling.structures import flat_specs


cdef class TF_Shape(Handle):
    cdef tuple sizes

    def __init__(self, sizes=None):
        self.sizes = sizes


cdef class TF_TensorSpec(Handle):
    cdef object dtype
    cdef TF_Shape shape

    def __init__(self, dtype, shape):
        self.dtype, self.shape = dtype, TF_Shape(shape)


cdef class TF_SignatureDefParam(Handle):
    cdef str name
    cdef TF_TensorSpec spec

    def __init__(self, name, spec):
        self.name, self.spec = name, TF_TensorSpec(spec.dtype, spec.shape)


cdef class Listing(Handle):
    cdef readonly list items

    def __init__(self, items):
        self.items = list(items)

    def item(self, index):
        if not 0 <= index < len(self.items):
            raise invalid(f"there is no item {index} in a list of {len(self.items)}")
        return self.items[index]


cdef class TF_SignatureDefParamList(Listing):
    pass


cdef class TF_ConcreteFunctionList(Listing):
    pass


cdef class TF_SignatureDefFunctionMetadata(Handle):
    cdef TF_SignatureDefParamList arguments, results

    def __init__(self, arguments, results):
        self.arguments, self.results = [
            TF_SignatureDefParamList([TF_SignatureDefParam(*each) for each in params])
            for params in (arguments, results)
        ]


cdef class TF_SignatureDefFunction(Handle):
    cdef Call call
    cdef TF_SignatureDefFunctionMetadata metadata

    def __init__(self, signature):
        own = _tensors(signature.inputs)
        inputs = _tensors({name: signature.inputs[name] for name in sorted(signature.inputs)})
        outputs = _tensors(signature.outputs)
        dtypes, order = [spec.dtype for _, spec in outputs], [inputs.index(each) for each in own]
        self.call = Call(f"signature {signature.key!r}", signature.routine, inputs, dtypes, order)
        self.metadata = TF_SignatureDefFunctionMetadata(inputs, outputs)

    def dispose(self):
        self.call.forget()


cdef list _tensors(specs):
    """Names and specs. The parts of a composite value are called NAME.0, NAME.1 and so on."""
    return [
        (name if part is spec else f"{name}.{index}", part)
        for name, spec in specs.items()
        for index, part in enumerate(components_of(spec))
    ]


cdef class TF_FunctionMetadata(Handle):
    cdef readonly int most_results

    def __init__(self, most_results):
        self.most_results = most_results


cdef class TF_ConcreteFunction(Handle):
    cdef str label
    cdef list calls
    cdef TF_FunctionMetadata metadata

    def __init__(self, function):
        self.label = f"function {function.path!r}"
        self.calls = [
            Call(
                self.label,
                trace.routine,
                enumerate(trace.input_specs),
                [spec.dtype for spec in flat_specs(trace.outputs)],
            )
            for trace in function.traces_by_preference()
        ]
        counts = [len(call.result_dtypes) for call in self.calls]
        self.metadata = TF_FunctionMetadata(max(counts, default=0))

    def dispose(self):
        for call in self.calls:
            call.forget()


cdef class TF_SavedModel(Handle):
    cdef readonly object model
    cdef dict lent

    def __init__(self, model):
        self.model, self.lent = model, {}

    def dispose(self):
        self.model.close()
        for handle in list(self.lent.values()):
            handle.dispose()

    def lend(self, kind, key, find, paths=list):
        """The handle for what `find(key)` gives, which lasts as long as the model.

        C has only text for a path, so one with a dot inside a name is looked up among `paths()`.
        """
        if (kind, key) not in self.lent:
            try:
                found = find(key)
            except Error:
                found = find({dotted(path): path for path in paths()}.get(key, key))
            self.lent.setdefault((kind, key), kind(found))
        return self.lent[kind, key]


def dotted(path):
    return path if isinstance(path, str) else ".".join(path)


def TF_LoadSavedModel(folder, context):
    return TF_LoadSavedModelWithTags(folder, context, None)


def TF_LoadSavedModelWithTags(folder, context, tags):
    return TF_SavedModel(load(folder, tags, **context.options._asdict()))


def TF_GetSavedModelConcreteFunction(TF_SavedModel saved, path):
    return saved.lend(TF_ConcreteFunction, path, saved.model.function, saved.model.function_paths)


def TF_GetSavedModelSignatureDefFunction(TF_SavedModel saved, key):
    return saved.lend(TF_SignatureDefFunction, key, saved.model.signatures.__getitem__)


def TF_ListSavedModelFunctions(TF_SavedModel saved):
    paths = saved.model.function_paths()
    return TF_ConcreteFunctionList([TF_GetSavedModelConcreteFunction(saved, x) for x in paths])


def TF_ConcreteFunctionMakeCallOp(TF_ConcreteFunction function, list inputs):
    cdef Call call
    if not function.calls:
        raise failed_precondition(f"{function.label} was saved without being traced")
    for call in function.calls:
        if len(function.calls) == 1 or call.fits(inputs):
            return call_op(call, inputs)
    given = ", ".join([tensor.describe() for tensor in inputs])
    offered = "; ".join([call.describe() for call in function.calls])
    raise invalid(f"no trace of {function.label} takes ({given}); the traces take {offered}")


def TF_SignatureDefFunctionMakeCallOp(TF_SignatureDefFunction function, list inputs):
    return call_op(function.call, inputs)


def TF_ConcreteFunctionGetMetadata(TF_ConcreteFunction function):
    return function.metadata


def TF_SignatureDefFunctionGetMetadata(TF_SignatureDefFunction function):
    return function.metadata


def TF_SignatureDefFunctionMetadataArgs(TF_SignatureDefFunctionMetadata metadata):
    return metadata.arguments


def TF_SignatureDefFunctionMetadataReturns(TF_SignatureDefFunctionMetadata metadata):
    return metadata.results


def TF_SignatureDefParamListSize(Listing listing):
    return len(listing.items)


def TF_SignatureDefParamName(TF_SignatureDefParam param):
    return param.name


def TF_SignatureDefParamTensorSpec(TF_SignatureDefParam param):
    return param.spec


def TF_TensorSpecDataType(TF_TensorSpec spec):
    return spec.dtype


def TF_TensorSpecShape(TF_TensorSpec spec):
    return spec.shape


def TF_ShapeDims(TF_Shape shape):
    return -1 if shape.sizes is None else len(shape.sizes)


def TF_ShapeDimSize(TF_Shape shape, axis):
    is_known = 0 <= axis < TF_ShapeDims(shape) and shape.sizes[axis] is not None
    return shape.sizes[axis] if is_known else -1


TF_NewShape = TF_Shape
TF_ConcreteFunctionListSize = TF_SignatureDefParamListSize
TF_ConcreteFunctionListGet = TF_SignatureDefParamListGet = Listing.item
