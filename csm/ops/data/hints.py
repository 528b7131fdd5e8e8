"""Advice on how to run a pipeline, which leaves its elements as they are."""

from functools import partial

from csm.dtypes import Array
from csm.ops.data.dataset import Dataset, dataset_op

_INPUT = "input_dataset: variant"
_older_op = partial(dataset_op, has_metadata=False)


@dataset_op(f"OptionsDataset({_INPUT})", ignores={"serialized_options": ...})
@dataset_op(
    f"PrefetchDataset({_INPUT}, buffer_size: int64)",
    ignores={"slack_period": 0, "legacy_autotune": True, "buffer_size_min": 0},
)
@_older_op(f"ModelDataset({_INPUT})", ignores={"algorithm": 0, "cpu_budget": 0, "ram_budget": 0})
@_older_op(f"RewriteDataset({_INPUT}, rewrite_name: string)")
@_older_op(f"FinalizeDataset({_INPUT})", ignores={"has_captured_ref": False})
@_older_op(
    f"OptimizeDataset({_INPUT}, optimizations: string)", ignores={"optimization_configs": ()}
)
@_older_op(
    f"OptimizeDatasetV2({_INPUT}, optimizations_enabled: string, optimizations_disabled: string,"
    " optimizations_default: string)",
    ignores={"optimization_configs": ()},
)
@_older_op(f"MaxIntraOpParallelismDataset({_INPUT}, max_intra_op_parallelism: int64)")
@_older_op(f"PrivateThreadPoolDataset({_INPUT}, num_threads: int64)")
def as_it_is(source: Dataset, *_: Array) -> Dataset:
    return source
