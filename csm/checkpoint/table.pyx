"""The sorted table of byte strings, in LevelDB's format, that a checkpoint's index is kept in.

A table is its data blocks, a directory block that points at them, and a footer that points at the
directory. Within a block, each key omits the start that it shares with the one before.
"""

from libc.stdint cimport uint8_t, uint64_t

from csm.checkpoint.checksum cimport extend, mask
from csm.proto.wire cimport Cursor, fixed32, put_fixed32, put_varint, remaining, take_varint

from csm.errors import data_loss
from csm.process.forking import delaying_fork

MAGIC = bytes.fromhex("57fb808b247547db")

cdef enum:
    FOOTER_SIZE = 48
    TRAILER_SIZE = 5  # after each block: how it is compressed, and its checksum
    PLAIN = 0
    SNAPPY = 1
    BLOCK_SIZE = 256 * 1024
    RESTART_INTERVAL = 16
    # Keys restart in full every 16 entries, so real ones outgrow their block by less than that.
    MOST_KEY_GROWTH = 256


def decode_table(bytes table not None):
    """The values by key, in the order of the keys."""
    if len(table) < FOOTER_SIZE or not table.endswith(MAGIC):
        raise data_loss("the file is cut short, or is not a checkpoint's index")
    cdef bytes footer = table[-FOOTER_SIZE:], handle, key, previous = None
    cdef Cursor cursor = cursor_over(footer)
    cdef uint64_t floor = 0
    cdef dict values = {}
    take_block(table, &cursor, &floor)  # the block of filters, which checkpoints leave empty
    directory = take_block(table, &cursor, &floor)
    floor = 0
    for _, handle in decode_block(directory):
        cursor = cursor_over(handle)
        for key, value in decode_block(take_block(table, &cursor, &floor)):
            if previous is not None and key <= previous:
                raise data_loss("the keys are out of order")
            values[key] = value
            previous = key
    return values


cdef Cursor cursor_over(bytes data) noexcept:
    cdef const uint8_t *start = data
    return Cursor(start, start + len(data))


cdef bytes take_block(bytes table, Cursor *handle, uint64_t *floor):
    """The block that `handle` points at. It must start at `floor` or later, and moves that on."""
    cdef uint64_t offset = 0, size = 0, room = len(table) - FOOTER_SIZE
    if not (take_varint(handle, &offset) and take_varint(handle, &size)):
        raise data_loss("a block's address is damaged")
    if offset < floor[0] or offset > room or size > room or offset + size + TRAILER_SIZE > room:
        raise data_loss("a block lies outside the file, or over another")
    floor[0] = offset + size + TRAILER_SIZE
    cdef const uint8_t *block = <const uint8_t *>table + offset
    if mask(extend(0, block, size + 1)) != fixed32(block + size + 1):
        raise data_loss(f"the block at byte {offset} has the wrong checksum")
    if block[size] == PLAIN:
        return block[:size]
    if block[size] == SNAPPY:
        with delaying_fork():
            from csm.checkpoint import snappy
        return snappy.decompress(block[:size])
    raise data_loss(f"the block at byte {offset} has an unknown compression")


cdef list decode_block(bytes block):
    cdef Cursor cursor = cursor_over(block)
    cdef uint64_t size = len(block), shared = 0, fresh = 0, value_size = 0, key_bytes = 0
    cdef bytes key = b""
    cdef list entries = []
    if size < 4 or fixed32(cursor.end - 4) > size // 4 - 1:
        raise data_loss("a block is too small for its restart points")
    cursor.end -= 4 * (<uint64_t>fixed32(cursor.end - 4) + 1)
    while remaining(&cursor):
        if not (
            take_varint(&cursor, &shared)
            and take_varint(&cursor, &fresh)
            and take_varint(&cursor, &value_size)
            and shared <= <uint64_t>len(key)
            and fresh <= remaining(&cursor)
            and value_size <= remaining(&cursor) - fresh
        ):
            raise data_loss("an entry runs past the end of its block")
        key_bytes += shared + fresh
        if key_bytes > MOST_KEY_GROWTH * size:
            raise data_loss("a block's keys are out of all proportion to it")
        key = key[:shared] + cursor.at[:fresh]
        entries.append((key, (cursor.at + fresh)[:value_size]))
        cursor.at += fresh + value_size
    return entries


def encode_table(dict values not None):
    cdef bytearray table = bytearray()
    cdef list directory = [], batch = [], entries = sorted(values.items())
    cdef Py_ssize_t size = 0
    for position, (key, value) in enumerate(entries, 1):
        batch.append((key, value))
        size += len(key) + len(value)
        if position == len(entries):
            directory.append((short_successor(key), put_block(table, batch, RESTART_INTERVAL)))
        elif size >= BLOCK_SIZE:
            directory.append((key, put_block(table, batch, RESTART_INTERVAL)))
            batch, size = [], 0
    footer = put_block(table, [], 1) + put_block(table, directory, 1)
    return bytes(table) + footer.ljust(FOOTER_SIZE - len(MAGIC), b"\0") + MAGIC


cdef bytes short_successor(bytes key):
    """Any key from `key` on would do. With this one, a table has the bytes of TensorFlow's."""
    cdef bytes rest = key.lstrip(b"\xff")
    return key[:len(key) - len(rest)] + bytes([rest[0] + 1]) if rest else key


cdef bytes put_block(bytearray table, list entries, Py_ssize_t restart_interval):
    """Append a block to `table`, and return its address."""
    cdef bytearray block = bytearray(), handle = bytearray()
    cdef bytes key, value, previous = b""
    cdef list restarts = [0]
    cdef Py_ssize_t position, shared
    for position, (key, value) in enumerate(entries):
        if position and position % restart_interval == 0:
            restarts.append(len(block))
            previous = b""
        shared = 0
        while shared < min(len(key), len(previous)) and key[shared] == previous[shared]:
            shared += 1
        put_varint(block, shared)
        put_varint(block, len(key) - shared)
        put_varint(block, len(value))
        block += key[shared:] + value
        previous = key
    for restart in restarts:
        put_fixed32(block, restart)
    put_fixed32(block, len(restarts))
    put_varint(handle, len(table))
    put_varint(handle, len(block))
    block.append(PLAIN)
    put_fixed32(block, mask(extend(0, <char *>block, len(block))))
    table.extend(block)
    return bytes(handle)
