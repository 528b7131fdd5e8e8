import json

import pytest

from csm.cli.output import to_json
from csm.graph.items import build_item
from csm.graph.metagraphs import Skip, read_metagraph, read_metagraphs
from csm.native.hashes.farmhash import fingerprint64
from csm.proto import messages
from csm.proto.canonical import canonical_bytes
from csm.proto.parsing import parse_binary, parse_text


@pytest.fixture
def folder(shared):
    return shared / "golden/metagraphs"


@pytest.fixture
def golden(folder):
    return json.loads((folder / "expected.json").read_text())


def as_recorded(item):
    shapes = {n.name: n.attr["shape"].shape for n in item.graph.node if n.op == "Placeholder"}
    verbatim = ["fetch", "init_ops", "save_op", "restore_op", "save_restore_loc_tensor"]
    return {
        **{name: getattr(item, name) for name in [*verbatim, "expected_init_time"]},
        "feed": [
            {"name": name, "dtype": dtype, "shape": x.shape, "values": x.ravel().tolist()}
            for (name, x), dtype in zip(item.feed, item.feed_dtypes, strict=True)
        ],
        "keep_ops": sorted(item.keep_ops),
        "queue_runners": [
            {f.name: v if isinstance(v, str) else list(v) for f, v in runner.ListFields()}
            for runner in item.queue_runners
        ],
        "node_count": len(item.graph.node),
        "placeholder_shapes": {
            name: None if shape.unknown_rank else [dim.size for dim in shape.dim]
            for name, shape in shapes.items()
        },
    }


def test_ids_and_items(folder, golden):
    for name, expected in golden.items():
        if expected["format"]:
            parse = parse_binary if expected["format"] == "binary" else parse_text
            meta_graph = parse(messages.MetaGraphDef, (folder / name).read_bytes(), name)
            assert str(fingerprint64(canonical_bytes(meta_graph))) == expected["canonical_id"]
        if expected["item"]:
            assert to_json(as_recorded(build_item(meta_graph, name))) == expected["item"], name


def test_skip_reasons(folder, golden):
    for name, expected in golden.items():
        outcome = read_metagraph(str(folder / name))
        assert (outcome.reason if isinstance(outcome, Skip) else None) == expected["skip_reason"]


def test_yielded_items(folder, golden):
    ids = [expected["canonical_id"] for expected in golden.values() if expected["yielded"]]
    assert [item.id for item in read_metagraphs([folder / name for name in golden], 2)] == ids * 2


def test_item_graph(folder):
    [item] = read_metagraphs([folder / "tiny_text.meta"])
    text = (folder / "tiny_text.item_graph.pbtxt").read_bytes()
    assert item.graph == parse_text(messages.GraphDef, text, "the golden graph")
