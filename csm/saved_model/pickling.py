"""A model pickles as a reference to its files, for as long as those are the model."""

from pathlib import Path
from typing import NamedTuple

from csm.errors import failed_precondition
from csm.model_files.locating import graph_file, holds_model
from csm.model_files.reading import tags_of
from csm.runtime.engine import Options
from csm.saved_model.loading import Loaded, load_model


class Reference(NamedTuple):
    location: Path
    tags: frozenset[str]
    options: Options
    digests: dict[str, int]

    @staticmethod
    def to(loaded: Loaded) -> "Reference":
        source, files = loaded.source, loaded.engine.environment.files
        if source is None:
            raise failed_precondition("only a model that csm.load gave can be pickled")
        if loaded.state_has_changed:
            problem = "the model's state has changed since it was loaded, so its files are not it"
            raise failed_precondition(f"{problem}; save it, load that, and pickle the result")
        if source.has_changed:
            raise failed_precondition(f"{source.location} has changed since the model was loaded")
        # As real paths, since the other process may work in another folder.
        options = loaded.engine.options._replace(
            allow_read=files.readable_folders, allow_write=files.writable_folders
        )
        return Reference(source.location, tags_of(loaded.meta_graph), options, source.digests)

    def load(self) -> Loaded:
        # By its graph, since versions may have been saved into its folder.
        path = graph_file(self.location) if holds_model(self.location) else self.location
        loaded = load_model(path, self.tags, self.options)
        assert loaded.source
        if loaded.source.digests != self.digests:
            raise failed_precondition(f"{self.location} has changed since the model was pickled")
        return loaded
