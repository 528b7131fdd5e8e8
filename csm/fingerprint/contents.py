"""The digest of each part of a model, and the one hash over them all."""

from csm.fingerprint.meta_graphs import MetaGraphDigests, digest_meta_graph
from csm.fingerprint.programs import digest
from csm.fingerprint.sources import asset_digests, asset_names, open_checkpoint
from csm.fingerprint.weights import Weights
from csm.model_files.locating import graph_file, model_folder
from csm.model_files.reading import asset_definitions, read_saved_model, tags_of
from csm.ops.file_gate import AnyPath


class Contents:
    """Digests: of MetaGraphs by their tags, of weights by key, and of assets by file name."""

    def __init__(self, path: AnyPath) -> None:
        folder = model_folder(path)
        meta_graphs = read_saved_model(graph_file(folder)).meta_graphs
        self._declared = {x.filename for each in meta_graphs for x in asset_definitions(each)}
        names = self._declared.union(asset_names(folder))
        found = {name: asset_digests(folder, name) for name in sorted(names)}
        self.assets = {
            name: digest(sorted(files.items())) for name, files in found.items() if files
        }
        checkpoint = open_checkpoint(folder)
        self.tensors = None if checkpoint is None else Weights(checkpoint)
        self.weights = self.tensors.digests() if self.tensors else {}
        self.meta_graphs: dict[str, MetaGraphDigests] = {}
        for position, meta_graph in enumerate(meta_graphs):
            tags = ",".join(sorted(tags_of(meta_graph)))
            if tags in self.meta_graphs:
                tags += f" #{position}"
            self.meta_graphs[tags] = digest_meta_graph(meta_graph, self.assets)

    def overall(self) -> str:
        # A declared asset counts in the graph that reads it, under no file name.
        others = [item for item in self.assets.items() if item[0] not in self._declared]
        meta_graphs = [(tags, each.overall()) for tags, each in self.meta_graphs.items()]
        return digest(sorted(meta_graphs), sorted(self.weights.items()), sorted(others))


def content_hash(path: AnyPath) -> str:
    """A SHA-256, in hex, that survives a move or a new export but no change to the model."""
    return Contents(path).overall()
