"""Each parser that csm has of its own, as a function of bytes, with some inputs that it accepts."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import csm
from csm import iterator_state
from csm.checkpoint import checksum, framing, records, table
from csm.checkpoint.index import Index
from csm.proto import messages
from csm.proto.canonical import canonicalize
from csm.proto.tensors import decode_tensor
from tests.fuzz import graphs, models
from tests.fuzz.verdicts import LIMITS, clear_errors_only
from tests.ops.forests import growing
from tests.ops.forests.running import Loaded
from tests.ops.parsing import test_protos
from tests.ops.tokenizers import tables
from tests.proto.test_views import assert_reads_as_protobuf_does
from tests.stablehlo import calling


class Parser(NamedTuple):
    parse: Callable[[bytes], object]
    seeds: list[bytes]

    def try_one(self, data):
        with clear_errors_only():
            self.parse(data)


def _files(pattern):
    return [file.read_bytes() for file in sorted(models.MODELS.rglob(pattern))]


def _varint(number):
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


def _sealed(block):
    """The block with the trailer that says it is sound."""
    return block + checksum.mask(checksum.crc32c(block)).to_bytes(4, "little")


def _table_around(block):
    """A table with valid checksums, so that the one data block is what gets parsed."""
    handle = b"\0" + _varint(len(block) - 1)
    directory = b"\0\1" + bytes([len(handle)]) + b"\xff" + handle + bytes(4) + b"\1\0\0\0"
    directory_handle = _varint(len(block) + 4) + _varint(len(directory))
    footer = (handle + directory_handle).ljust(40, b"\0") + table.MAGIC
    return _sealed(block) + _sealed(directory + b"\0") + footer


def index_tables():
    def parse(data):
        is_whole = data.endswith(table.MAGIC) or not data
        index = Index(1, False, table.decode_table(data if is_whole else _table_around(data)))
        return [index.entry(key) for key in index.entries if key]

    block = b"\0\1\4k\x08\x01\x28\x04" + bytes(4) + b"\1\0\0\0" + b"\0"
    return Parser(parse, [block, *_files("variables.index")])


def framed_strings():
    def parse(data):
        count, flags = data[:2].ljust(2, b"\0")
        return framing.unframe(
            data[2:], count, variants=bool(flags & 1), big_endian=bool(flags & 2)
        )

    items = [b"", b"abc", bytes(200)]
    framed = b"\3\0" + framing.frame_strings(items)[0], b"\3\1" + framing.frame_variants(items)[0]
    return Parser(parse, list(framed))


def iterator_records():
    def parse(data):
        record = records.parse_record(data)
        reader = iterator_state.Reader([record])
        return [
            reader.read_tensor(name, key) for name in reader.names() for key in reader.keys(name)
        ]

    writer = iterator_state.Writer()
    writer.write_scalar("name", "count", 3)
    writer.write_tensor("name", "words", np.array([b"a", b"bc"], object))
    return Parser(parse, list(map(records.serialize_record, writer.records())))


def canonical_bytes():
    parse = partial(canonicalize, messages.SavedModel, source="the input")
    return Parser(parse, _small_graphs())


def message_views():
    return Parser(assert_reads_as_protobuf_does, _small_graphs())


def _small_graphs():
    return [data for data in _files("saved_model.pb") if len(data) < 12_000]


def read_by(*ops):
    """The first byte picks a recorded call of one of the ops. The rest is the string it reads."""
    calls, seeds = [], []
    for graph in [graph for graph in graphs.seeds() if graph.node[-1].op in ops]:
        text = decode_tensor(graph.node[0].attr["value"].tensor)
        if text.dtype == object and text.size:
            seeds.append(bytes([len(calls)]) + text.flat[0])
            model = csm.load_graph(graph, memory_limit=LIMITS["memory_limit"])
            calls.append((model, graph.node[0].name, text, graph))

    def parse(data):
        model, feed, recorded, graph = calls[sum(data[:1]) % len(calls)]
        text = recorded.copy()
        text.reshape(-1)[0] = data[1:]
        return model.run([], {feed: text}, [graph.node[-1].name])

    return Parser(parse, seeds)


def stablehlo_modules():
    """The first byte picks the arguments. The rest is read, translated and run."""
    names = list(calling.CALLS)

    def parse(data):
        name = names[sum(data[:1]) % len(names)]
        ports = [0] if name == "lacking" else None
        limits = {} if data in seeds else LIMITS
        return calling.run(name, calling.calling(name, data[1:]), ports=ports, **limits)

    seeds = [
        bytes([place]) + file.read_bytes()
        for place, name in enumerate(names)
        for file in sorted(calling.MODULES.glob(f"{name}-*.mlirbc"))
    ]
    return Parser(parse, seeds)


def forest_files():
    """The first byte picks one file of one forest, which the rest replaces. The forest is run."""
    rng = np.random.default_rng(0)
    forests = [
        growing.Forest(rng, trees=6, depth=3).files(),
        growing.Forest(rng, trees=2, depth=3, columns=range(9), obliques=True).files(shards=2),
        growing.Forest(rng, trees=2, depth=2, classes=3).files(compressed=True),
    ]
    places = [(files, name) for files in forests for name in files]
    inputs = growing.as_inputs(growing.draw_rows(rng, 131))

    def parse(data):
        files, name = places[sum(data[:1]) % len(places)]
        loaded = Loaded(files | {name: data[1:]}, memory_limit=LIMITS["memory_limit"])
        return loaded.predict(inputs), loaded.leaves(inputs)

    return Parser(parse, [bytes([n]) + files[name] for n, (files, name) in enumerate(places)])


def tokenizer_tables():
    """The first byte picks a kind of tokenizer. The rest is its table, with which it is run."""
    names = list(tables.USES)

    def parse(data):
        name = names[sum(data[:1]) % len(names)]
        return tables.run(name, data[1:], memory_limit=LIMITS["memory_limit"])

    return Parser(parse, [bytes([n]) + tables.originals()[name] for n, name in enumerate(names)])


def described_messages():
    """The first byte says whether the rest is a message or its descriptors."""

    def parse(data):
        is_message = sum(data[:1]) % 2
        record = data[1:] if is_message else test_protos.RECORD
        descriptors = test_protos.DESCRIPTORS if is_message else data[1:]
        return test_protos.encode(test_protos.decode([record], descriptors), descriptors)

    return Parser(parse, [b"\0" + test_protos.DESCRIPTORS, b"\1" + test_protos.RECORD])


PARSERS = {
    "index": index_tables,
    "framing": framed_strings,
    "records": iterator_records,
    "canonical": canonical_bytes,
    "views": message_views,
    "stablehlo": stablehlo_modules,
    "forests": forest_files,
    "tokenizers": tokenizer_tables,
    "messages": described_messages,
    "examples": partial(read_by, "ParseExampleV2", "ParseSequenceExampleV2"),
    "tensors": partial(read_by, "ParseTensor", "DeserializeSparse", "DeserializeManySparse"),
    "csv": partial(read_by, "DecodeCSV", "StringToNumber"),
    "text": partial(read_by, "UnicodeDecodeWithOffsets", "UnicodeTranscode", "StringSplitV2"),
    "media": partial(read_by, "DecodeWav", "DecodeBmp", "DecodeGif", "DecodePng", "DecodeJpeg"),
}
