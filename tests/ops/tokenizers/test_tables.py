"""Tables that were made to do harm."""

import struct

import numpy as np
import pytest

import csm
from csm.ops.tokenizers.wordpiece import fast_wordpiece
from tests.ops.tokenizers.tables import USES, originals, run


def flat_table(*fields):
    """A FlatBuffer of numbers, vectors of words (lists), and tables that hold one (tuples)."""
    size = 4 + 4 * len(fields)
    places = [0 if x is None else 4 + 4 * n for n, x in enumerate(fields)]
    directory = struct.pack(f"<{2 + len(fields)}H", 4 + 2 * len(fields), size, *places)
    table, rest = struct.pack("<i", len(directory)), b""
    for field in fields:
        distance = size - len(table) + len(rest)
        if isinstance(field, list):
            field, rest = distance, rest + struct.pack(f"<{1 + len(field)}I", len(field), *field)
        elif isinstance(field, tuple):
            inner = flat_table(*field)
            field, rest = distance + struct.unpack_from("<I", inner)[0], rest + inner
        table += struct.pack("<I", field or 0)
    return struct.pack("<I", 4 + len(directory)) + directory + table + rest


@pytest.mark.parametrize("name", USES)
def test_a_table_that_is_cut_short(name):
    for size in (0, 3, 30, len(originals()[name]) // 2):
        with pytest.raises(csm.Error, match=r"^INVALID_ARGUMENT: .*(is damaged|is empty)"):
            run(name, originals()[name][:size])


def test_a_trie_with_a_cycle():
    trie = ([0, 1 << 10 | 1],)  # the byte 1 leads to node 1, and from there to itself
    table = flat_table(*[None] * 6, trie)
    assert run("FastSentencepieceTokenize", table, [b"\1" * 100])[0].tolist() == [0, 0]
    with pytest.raises(csm.Error, match=r"^INVALID_ARGUMENT: .*sp_model is damaged"):
        run("FastSentencepieceTokenize", table, [b"\1" * 10**6])


def test_failure_links_with_a_cycle():
    links = [0, 0]  # the root gives up one piece, and goes to the root
    table = bytearray(flat_table([0], links, [0], 5, 100))
    table[table.index(struct.pack("<3I", 2, *links))] = 1  # they make one item
    with pytest.raises(csm.Error, match=r"^INVALID_ARGUMENT: .*wp_model is damaged"):
        run("FastWordpiece", bytes(table), [b"a"])


def test_replacements_count_against_the_memory_limit():
    long_string = [0x61616161] * 25_000 + [0]
    byte_1_is_replaced = [0, 3 << 10 | 0x100 | 1, 1 << 31]
    table = bytearray(
        flat_table(*[None] * 6, ([0],), *[None] * 4, (byte_1_is_replaced,), long_string)
    )
    struct.pack_into("<I", table, len(table) - 4 * len(long_string) - 4, 4 * len(long_string))
    run("FastSentencepieceTokenize", bytes(table), [b"\1"], memory_limit=1 << 24)
    with pytest.raises(csm.Error, match=r"^RESOURCE_EXHAUSTED"):
        run("FastSentencepieceTokenize", bytes(table), [b"\1" * 10**4], memory_limit=1 << 24)


def test_a_table_at_an_odd_address():
    table = np.frombuffer(b"\0" + originals()["FastWordpiece"], np.uint8)[1:]
    pieces = fast_wordpiece(np.array([b"ungoodly"], object), table)[0]
    assert pieces.tolist() == [b"un", b"##good", b"##ly"]
