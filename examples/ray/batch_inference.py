"""Score a folder of Parquet files on Ray Data, as `csm run` scores one: pip install "ray[data]".

    python batch_inference.py MODEL ROWS_FOLDER SCORES_FOLDER --keep id

A model pickles as a reference to its files, so each worker loads its own copy. On a cluster, the
model must lie at the same path on every machine.
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pyarrow as pa
import ray

import csm


class Scorer:
    """A class and not a function, so that a worker loads the model once for all its batches."""

    def __init__(self, model: csm.Model, keep: list[str]) -> None:
        self.serve, self.keep = model.signatures["serving_default"], keep

    def __call__(self, rows: pa.Table) -> pa.Table:
        """Each input is the column of its name, in which a row may be a flat list."""
        inputs = {}
        for name, spec in self.serve.inputs.items():
            column = rows[name].combine_chunks()
            while isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
                column = column.flatten()
            sizes = [-1 if size is None else size for size in (spec.shape or ())[1:]]
            inputs[name] = column.to_numpy(zero_copy_only=False).reshape(len(rows), *sizes)
        outputs = {name: to_arrow(array) for name, array in self.serve(inputs).items()}
        return pa.table({name: rows[name] for name in self.keep} | outputs)


def to_arrow(array: np.ndarray) -> pa.Array:
    column = pa.array(array.ravel())
    for size in reversed(array.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def main() -> None:
    parser = ArgumentParser(description="Score a folder of Parquet files.")
    for name in ("model", "rows", "scores"):
        parser.add_argument(name, type=lambda text: str(Path(text).resolve()))
    parser.add_argument("--keep", nargs="*", default=[], help="columns to carry through")
    parser.add_argument("--batch-size", type=int, default=1024)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    model = csm.load(arguments.model, threads=1)  # Ray gives each worker one CPU
    scores = ray.data.read_parquet(arguments.rows).map_batches(
        Scorer,
        fn_constructor_args=[model, arguments.keep],
        batch_size=arguments.batch_size,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=arguments.workers),
    )
    scores.write_parquet(arguments.scores)


if __name__ == "__main__":
    main()
