"""Run the fixture's tokenizers with other bytes for their tables."""

from functools import cache
from pathlib import Path

import numpy as np

import csm
from csm.dtypes import DType
from tests.graph.building import const, graph, node

FIXTURE = Path(__file__).parents[2] / "fixtures" / "models" / "tokenizers"
TEXT = [b"The film was  good!", "un##goodish café 好 ## a\0".encode(), b"\xe5\xa5 \xff", b""]
OPTIONS = ("one", "alpha", "yes", "yes", "no")
# Each table's ops, with their inputs.
USES = {
    "FastBertNormalize": [("FastBertNormalize", "text", "table")],
    "FastWordpiece": [
        ("FastWordpieceTokenizeWithOffsets", "text", "table"),
        ("TFText>FastWordpieceDetokenize", "ids", "splits", "table"),
    ],
    "Phrase": [
        ("PhraseTokenize", "text", "table"),
        ("TFText>PhraseDetokenize", "ids", "splits", "table"),
    ],
    "FastSentencepieceTokenize": [("TFText>FastSentencepieceTokenize", "table", "text", *OPTIONS)],
    "FastSentencepieceDetokenize": [
        ("TFText>FastSentencepieceDetokenize", "table", "ids", "splits")
    ],
    "Sentencepiece": [
        ("SentencepieceTokenizeWithOffsetsOp", "table", "text", *OPTIONS),
        ("SentencepieceDetokenizeOp", "table", "ids", "splits", "no", "no", "no"),
    ],
}


@cache
def originals():
    tables = csm.load(FIXTURE).function("tables")()
    return {name: tables[name].tobytes() for name in USES}


def run(name, table, text=TEXT, **options):
    """The first output of each of the table's ops."""
    nodes = [
        node("table", "SentencepieceOp", model=table.decode("utf-8", "surrogateescape"))
        if name == "Sentencepiece"
        else const("table", np.frombuffer(table, np.uint8), DType.uint8),
        const("text", text, DType.string),
        const("ids", [3, 3, 3], DType.int32),
        const("splits", [0, 2, 3], DType.int64),
        const("one", 1, DType.int32),
        const("alpha", 1),
        const("yes", True, DType.bool),
        const("no", False, DType.bool),
    ]
    uses = [node(f"use{n}", *use) for n, use in enumerate(USES[name])]
    return csm.load_graph(graph(*nodes, *uses), **options).run([use.name for use in uses])
