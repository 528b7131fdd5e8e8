"""Sessions. Their warm path is in `calls`."""

from csm.c_api.binding.handles import TF_Buffer
from csm.c_api.functions.calls import Call, Runner
from csm.c_api.functions.graphs import Port, TF_Graph, TF_Operation, TF_Output, dtype_of
from csm.c_api.functions.saved_models import TF_SavedModel
from csm.c_api.functions.settings import TF_SessionOptions, options_of, timeout_in
from csm.errors import Code, Error, failed_precondition, invalid, listing, not_found
from csm.graph.importing import split_tensor_name
from csm.proto import messages
from csm.saved_model.loading import Loaded
from csm.saved_model.model import Model, load
from csm.saved_model.specs import TensorSpec
from csm.saved_model.tf1.graph_mode import describe

Request = tuple[tuple[Port, ...], tuple[Port, ...], tuple[TF_Operation, ...]]


class TF_Session(Runner):
    """`saved` is None unless the session came from a SavedModel."""

    timeout_in = staticmethod(timeout_in)

    def __init__(self, graph: TF_Graph, model: Model, saved: TF_SavedModel | None) -> None:
        self.graph = graph
        self.saved = saved
        self._model: Model | None = model
        self._operations_seen = len(graph.operations) if saved else -1
        self._changed: str | None = None
        with graph.lock:
            graph.followers.add(self)

    def note_change(self, operation: TF_Operation) -> None:
        if operation in self.graph.operations[: max(self._operations_seen, 0)]:
            self._changed = operation.name
            self.calls.clear()

    def dispose(self) -> None:
        with self.graph.lock:
            model, self._model = self._model, None
            self.calls.clear()
        if self.saved:
            self.saved.dispose()
        elif model:
            model.close()

    def prepare(self, request: Request) -> Call:
        with self.graph.lock:
            if self._model is None:
                raise Error(Code.CANCELLED, "the session has been closed")
            if self._changed is not None:
                problem = f"the node {self._changed!r} has changed since the session took it in"
                raise failed_precondition(f"{problem}; make a new session")
            call = self.calls[request] = self._compile(self._model.loaded, *request)
            return call

    def _compile(
        self,
        loaded: Loaded,
        feeds: tuple[Port, ...],
        fetches: tuple[Port, ...],
        targets: tuple[TF_Operation, ...],
    ) -> Call:
        graph = self.graph
        fed, fetched = [tuple(map(graph.tensor_name, ports)) for ports in (feeds, fetches)]
        if not (fetches or targets):
            raise invalid("a run needs at least one fetch or target")
        if both := set(fed) & set(fetched):
            raise invalid(f"{min(both)!r} is both fed and fetched")
        if self._operations_seen != len(graph.operations):
            loaded.session.follow(graph.graph_def)
            self._operations_seen = len(graph.operations)
        routine = loaded.session.routine(fed, fetched, tuple(map(graph.own, targets)))
        routine.get()
        # As in TensorFlow's C API, it is for the ops to refuse a shape, not for the placeholder.
        inputs = zip(fed, [TensorSpec(dtype_of(port), None) for port in feeds], strict=True)
        return Call("the run", routine, inputs, map(dtype_of, fetches))


def TF_NewSession(graph: TF_Graph, options: TF_SessionOptions | None) -> TF_Session:
    return TF_Session(
        graph, Model(Loaded(messages.MetaGraphDef(), None, options_of(options))), None
    )


def TF_LoadSessionFromSavedModel(
    options: TF_SessionOptions | None,
    run_options: TF_Buffer | None,
    folder: str,
    tags: list[str],
    graph: TF_Graph,
    meta_graph: TF_Buffer | None,
) -> TF_Session:
    graph.check_empty()
    if run_options:
        timeout_in(run_options.data)
    model = load(folder, tags, **options_of(options)._asdict())
    if meta_graph:
        meta_graph.fill(model.loaded.meta_graph.SerializeToString())
    graph.adopt(model.loaded.meta_graph)
    return TF_Session(graph, model, TF_SavedModel(model))


def TF_ExtendSession(session: TF_Session) -> None:
    """A session follows its graph by itself."""


TF_CloseSession = TF_Session.dispose


def CSM_SessionModel(session: TF_Session) -> TF_SavedModel:
    if session.saved is None:
        raise failed_precondition("this session was not loaded from a SavedModel")
    return session.saved


def CSM_SignatureInput(session: TF_Session, key: str, name: str) -> TF_Output:
    return _signature_tensor(session, key, "input", name)


def CSM_SignatureOutput(session: TF_Session, key: str, name: str) -> TF_Output:
    return _signature_tensor(session, key, "output", name)


def _signature_tensor(session: TF_Session, key: str, role: str, name: str) -> TF_Output:
    model = CSM_SessionModel(session).model
    definitions = model.loaded.meta_graph.signature_def
    if key not in definitions:
        raise not_found(f"there is no signature {key!r}; there are {listing(model.signatures)}")
    tensors: dict[str, str] = {}
    for own, info in getattr(definitions[key], f"{role}s").items():
        spec, parts = describe(info)
        is_plain = isinstance(spec, TensorSpec)
        tensors |= {own if is_plain else f"{own}.{n}": part for n, part in enumerate(parts)}
    if name not in tensors:
        offered = listing(sorted(tensors))
        raise not_found(f"signature {key!r} has no {role} {name!r}; its {role}s are {offered}")
    node, index = split_tensor_name(tensors[name])
    if node not in session.graph.by_name:
        raise not_found(f"signature {key!r} names {tensors[name]!r}, which is not in the graph")
    return TF_Output(session.graph.by_name[node], index)
