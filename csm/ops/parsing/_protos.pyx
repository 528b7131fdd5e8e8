# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: auto_pickle=False
"""Move chosen fields of any message between its wire format and tensors, a row for each message."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, uint32_t, uint64_t

from csm.ops.text.spans cimport (
    Span, as_strings, new_vector, put, span_at, string_at, to_bytes,
)
from csm.proto.fields cimport as_float
from csm.proto.wire cimport (
    DELIMITED, FIXED64, GROUP_END, GROUP_START, MOST_DEPTH, VARINT, Cursor, Item,
    put_fixed32, put_varint, remaining, take_item, take_number,
)

import numpy as np

from csm.errors import data_loss

cnp.import_array()

cdef enum:  # the types of field that need more than their bits, numbered as in a descriptor
    FLOAT = 2
    INT32 = 5
    BOOL = 8
    UINT32 = 13
    SFIXED32 = 15
    SINT32 = 17
    SINT64 = 18

cdef enum:
    BYTES_PER_POLL = 1 << 20


@cython.final
cdef class _Column:
    cdef uint64_t number
    cdef int kind, wire_type
    cdef bint is_repeated, is_packed
    cdef Py_ssize_t place, count, width
    cdef cnp.ndarray values

    def __init__(self, place, field):
        self.place, self.number, self.kind = place, field.number, field.kind
        self.wire_type, self.width = field.wire_type, 1
        self.is_repeated, self.is_packed = field.is_repeated, field.is_packed

    cdef bint take(self, Item* item, Py_ssize_t row) except -1:
        """False if it is malformed. Until there are `values`, this only counts."""
        if item.wire_type == self.wire_type:
            self.count = self.count + 1 if self.is_repeated else 1
            if self.values is not None:
                self.store(row * self.width + self.count - 1, item)
        elif item.wire_type == DELIMITED:
            while item.payload.at < item.payload.end:
                if not take_number(&item.payload, self.wire_type, &item.integer):
                    return False
                # As in TensorFlow, a packed value is lost on a field that is not repeated.
                self.count = self.count + 1 if self.is_repeated else 1
                if self.values is not None and self.is_repeated:
                    self.store(row * self.width + self.count - 1, item)
        return True

    cdef int store(self, Py_ssize_t index, const Item* item) except -1:
        cdef uint64_t bits = item.integer
        if self.wire_type in (DELIMITED, GROUP_START):
            put(self.values, index, to_bytes(item.payload.at, remaining(&item.payload)))
        elif self.kind == BOOL:
            self.values.data[index] = bits != 0
        elif cnp.PyArray_ITEMSIZE(self.values) == 4:
            (<uint32_t*>self.values.data)[index] = self.widened(bits)
        elif self.kind == FLOAT:
            (<double*>self.values.data)[index] = as_float(bits)
        elif self.kind == INT32 and item.wire_type == DELIMITED:
            (<uint64_t*>self.values.data)[index] = <uint32_t>bits  # TensorFlow drops the sign
        else:
            (<uint64_t*>self.values.data)[index] = self.widened(bits)
        return 0

    cdef inline uint64_t widened(self, uint64_t bits) noexcept:
        if self.kind in (INT32, SFIXED32):
            return <int32_t>bits
        if self.kind in (UINT32, SINT32):
            bits = <uint32_t>bits
        return bits >> 1 ^ -(bits & 1) if self.kind in (SINT32, SINT64) else bits

    cdef write(self, bytearray out, Py_ssize_t first, Py_ssize_t count):
        """Numbers are uint64s that have the bits of the wire."""
        cdef Py_ssize_t index
        cdef bytearray packed
        if self.is_packed:
            packed = bytearray()
            for index in range(first, first + count):
                self.write_value(packed, index)
            put_varint(out, self.number << 3 | DELIMITED)
            put_varint(out, len(packed))
            out += packed
            return
        for index in range(first, first + count):
            put_varint(out, self.number << 3 | self.wire_type)
            self.write_value(out, index)

    cdef write_value(self, bytearray out, Py_ssize_t index):
        if self.wire_type in (DELIMITED, GROUP_START):
            if self.wire_type == DELIMITED:
                put_varint(out, span_at(self.values, index).size)
            out += string_at(self.values, index)
            if self.wire_type == GROUP_START:
                put_varint(out, self.number << 3 | GROUP_END)
            return
        cdef uint64_t bits = (<uint64_t*>self.values.data)[index]
        if self.wire_type == VARINT:
            put_varint(out, bits)
        else:
            put_fixed32(out, bits)
        if self.wire_type == FIXED64:
            put_fixed32(out, bits >> 32)


def decode_fields(cnp.ndarray records, list fields, context):
    """How many values each field has in each record, and a matrix of them for each field."""
    # A copy, so that no other thread can change the records between the two passes.
    records = cnp.PyArray_NewCopy(as_strings(records), cnp.NPY_CORDER)
    cdef Py_ssize_t rows = cnp.PyArray_SIZE(records)
    cdef list columns = [_Column(place, field) for place, field in enumerate(fields)]
    cdef _Column column
    context.reserve((rows, len(columns)), np.int32)
    sizes = np.empty((rows, len(columns)), np.int32)
    _scan(records, columns, sizes, context)
    for column, field in zip(columns, fields):
        context.reserve((rows, column.width), field.dtype)
        column.values = np.empty((rows, column.width), field.dtype)
        column.values.fill(field.default)
    _scan(records, columns, sizes, context)
    return sizes, [column.values for column in columns]


cdef _scan(cnp.ndarray records, list columns, int32_t[:, ::1] sizes, context):
    # Of two columns for one field, TensorFlow fills the first.
    cdef dict by_number = {(<_Column>each).number: each for each in reversed(columns)}
    cdef Py_ssize_t row, unpolled = 0
    cdef _Column column
    cdef Cursor rest
    cdef Item item
    cdef Span record
    for row in range(sizes.shape[0]):
        record = span_at(records, row)
        if record.size > INT32_MAX:
            raise data_loss(f"message {row} is longer than 2 GiB")
        rest = Cursor(record.data, record.data + record.size)
        while rest.at < rest.end:
            if not _take_field(&rest, &item, 0):
                raise data_loss(f"message {row} is malformed")
            column = <_Column>by_number.get(item.number)
            if column is not None and not column.take(&item, row):
                raise data_loss(f"field {item.number} of message {row} is malformed")
        for column in columns:
            sizes[row, column.place] = column.count
            column.width, column.count = max(column.width, column.count), 0
        unpolled += record.size + len(columns) + 1
        if unpolled > BYTES_PER_POLL:
            unpolled = 0
            context.poll()


cdef bint _take_field(Cursor* rest, Item* item, int depth) noexcept:
    """A group's payload includes both its tags. The end of a group is no field."""
    cdef const unsigned char* start = rest.at
    cdef Item inner
    item.wire_type = -1
    if take_item(rest, item):
        return True
    if item.wire_type != GROUP_START or depth == MOST_DEPTH:
        return False
    while _take_field(rest, &inner, depth + 1):
        pass
    item.payload = Cursor(start, rest.at)
    return inner.wire_type == GROUP_END and inner.number == item.number


def encode_fields(const int32_t[:, ::1] sizes, list fields, list values, context):
    """Each size must be within its matrix of `values`, which is contiguous."""
    cdef list columns = [_Column(place, field) for place, field in enumerate(fields)]
    cdef cnp.ndarray records = new_vector(sizes.shape[0], cnp.NPY_OBJECT)
    cdef Py_ssize_t row, written = 0, polled = 0
    cdef _Column column
    for column, matrix in zip(columns, values):
        column.values, column.width = matrix, matrix.shape[1]
    columns = [columns[place] for _, place in sorted([(x.number, n) for n, x in enumerate(fields)])]
    for row in range(sizes.shape[0]):
        out = bytearray()
        for column in columns:
            if sizes[row, column.place]:
                column.write(out, row * column.width, sizes[row, column.place])
        put(records, row, bytes(out))
        written += len(out) + len(columns)
        if written - polled > BYTES_PER_POLL:
            polled = written
            context.poll()
            context.reserve((written,), np.uint8)
    return records
