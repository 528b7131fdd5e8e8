"""Load and run TensorFlow SavedModels without TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from csm.errors import Code, Error
from csm.process.collector import CollectorPaused

if TYPE_CHECKING:
    from csm import c_api, checkpoint, fingerprint, graph, iterator_state
    from csm.c_api.locations import get_include, get_library
    from csm.dtypes import DType
    from csm.saved_model.model import Model, load, load_graph
    from csm.saved_model.specs import RaggedTensor, SparseTensor

__all__ = [
    "Code",
    "DType",
    "Error",
    "Model",
    "RaggedTensor",
    "SparseTensor",
    "c_api",
    "checkpoint",
    "fingerprint",
    "get_include",
    "get_library",
    "graph",
    "iterator_state",
    "load",
    "load_graph",
]

# Everything else is imported on first use, so that a program pays only for what it needs.
_HOMES = {
    "DType": "csm.dtypes",
    "Model": "csm.saved_model.model",
    "get_include": "csm.c_api.locations",
    "get_library": "csm.c_api.locations",
    "load": "csm.saved_model.model",
    "load_graph": "csm.saved_model.model",
    "RaggedTensor": "csm.saved_model.specs",
    "SparseTensor": "csm.saved_model.specs",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'csm' has no attribute {name!r}")
    with CollectorPaused():
        module = import_module(_HOMES.get(name, f"csm.{name}"))
    return globals().setdefault(name, getattr(module, name) if name in _HOMES else module)


def __dir__() -> list[str]:
    return __all__
