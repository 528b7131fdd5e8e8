"""The older kind of session, which has a graph of its own and takes tensors by name."""

from csm.c_api.binding.handles import Handle, Tensor, TF_Buffer
from csm.c_api.functions.calls import TF_SessionRun
from csm.c_api.functions.graphs import Port, TF_Graph
from csm.c_api.functions.importing import TF_GraphImportGraphDef, TF_ImportGraphDefOptions
from csm.c_api.functions.sessions import TF_NewSession
from csm.c_api.functions.settings import TF_SessionOptions
from csm.errors import invalid
from csm.graph.importing import split_tensor_name


class TF_DeprecatedSession(Handle):
    def __init__(self, options: TF_SessionOptions | None) -> None:
        self.graph = TF_Graph()
        self.session = TF_NewSession(self.graph, options)

    def dispose(self) -> None:
        self.session.dispose()

    def port(self, tensor: str) -> Port:
        name, index = split_tensor_name(tensor)
        if name not in self.graph.by_name:
            raise invalid(f"the graph has no node named {name!r}")
        return self.graph.by_name[name], index


TF_NewDeprecatedSession = TF_DeprecatedSession
TF_CloseDeprecatedSession = TF_DeprecatedSession.dispose


def TF_ExtendGraph(named: TF_DeprecatedSession, proto: bytes) -> None:
    options = TF_ImportGraphDefOptions()
    options.reads_graph = True
    TF_GraphImportGraphDef(named.graph, TF_Buffer(proto), options)


def TF_Run(
    named: TF_DeprecatedSession,
    run_options: TF_Buffer | None,
    feeds: list[str],
    feed_values: list[Tensor],
    fetches: list[str],
    targets: list[str],
    run_metadata: TF_Buffer | None,
) -> list[Tensor]:
    fed, fetched = [list(map(named.port, names)) for names in (feeds, fetches)]
    run = [named.port(name)[0] for name in targets]
    return TF_SessionRun(named.session, run_options, fed, feed_values, fetched, run, run_metadata)
