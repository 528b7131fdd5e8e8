"""Reads tf.Example and tf.SequenceExample straight from their wire format.

One pass over a batch notes where each wanted feature lies. Each feature is then decoded as a
`Column`, with one row for each example, or for each step of a feature list.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from csm.native.hashes.farmhash cimport hash64
from csm.ops.text.spans cimport (
    Span, int64s, items_of, new_shaped, new_vector, put, same, span_of, to_bytes,
)
from csm.proto.wire cimport DELIMITED, FIXED32, FIXED64, VARINT

from math import prod

from csm.dtypes import format_shape
from csm.errors import invalid

cnp.import_array()

cdef enum:  # the fields of Feature
    BYTES_LIST = 1
    FLOAT_LIST = 2
    INT64_LIST = 3

cdef dict KIND_OF_TYPE = {
    cnp.NPY_OBJECT: BYTES_LIST, cnp.NPY_FLOAT32: FLOAT_LIST, cnp.NPY_INT64: INT64_LIST
}
cdef tuple KIND_NAMES = (None, "string", "float32", "int64")


cdef struct Field:
    uint64_t number
    int wire_type
    Span payload  # for a varint, its own bytes


cdef inline bint take(Span* rest, uint64_t size, Span* taken) noexcept:
    if size > <uint64_t>rest.size:
        return False
    taken[0] = Span(rest.data, size)
    rest[0] = Span(rest.data + size, rest.size - size)
    return True


cdef inline bint read_varint(Span* rest, uint64_t* value) noexcept:
    cdef Py_ssize_t index
    value[0] = 0
    for index in range(min(rest.size, 10)):
        value[0] |= <uint64_t>(rest.data[index] & 0x7F) << (7 * index)
        if rest.data[index] < 0x80:
            rest[0] = Span(rest.data + index + 1, rest.size - index - 1)
            return True
    return False


cdef inline bint read_field(Span* rest, Field* field) noexcept:
    """False if the next field is malformed or runs past the end."""
    cdef uint64_t tag, value
    if not read_varint(rest, &tag):
        return False
    field.number, field.wire_type = tag >> 3, tag & 7
    if field.wire_type == DELIMITED:
        return read_varint(rest, &value) and take(rest, value, &field.payload)
    if field.wire_type == VARINT:
        field.payload = rest[0]
        if not read_varint(rest, &value):
            return False
        field.payload.size -= rest.size
        return True
    if field.wire_type == FIXED32 or field.wire_type == FIXED64:
        return take(rest, 4 if field.wire_type == FIXED32 else 8, &field.payload)
    return False


cdef inline bint _read_short_part(Span* rest, Field* field) noexcept:
    """Most fields are delimited, with a byte each for their tag and their length."""
    if rest.size < 2 or rest.data[0] & 0x87 != DELIMITED or rest.data[1] > min(rest.size - 2, 0x7F):
        return False
    field[0] = Field(rest.data[0] >> 3, DELIMITED, Span(rest.data + 2, rest.data[1]))
    rest[0] = Span(rest.data + 2 + field.payload.size, rest.size - 2 - field.payload.size)
    return True


cdef inline bint read_part(Span* rest, Field* field, uint64_t last_number) noexcept:
    """Read a field of a message that has only delimited fields, numbered from 1."""
    if _read_short_part(rest, field):
        return 1 <= field.number <= last_number
    return (
        read_field(rest, field)
        and field.wire_type == DELIMITED
        and 1 <= field.number <= last_number
    )


cdef inline cnp.ndarray new_spans(cnp.npy_intp count):
    """Storage for spans, each of which starts out NULL."""
    count *= sizeof(Span)
    return cnp.PyArray_ZEROS(1, &count, cnp.NPY_UINT8, 0)


cdef inline Span* spans_in(cnp.ndarray storage) noexcept:
    return <Span*>cnp.PyArray_DATA(storage)


@cython.final
cdef class Batch:
    """Where each key's value lies in each record. Of several values for one key, the last counts.

    The map read is that in field `map_field`: 1 for features or context, 2 for feature lists.
    For the keys whose indices are in `skip_blank`, a feature that has no kind counts as absent.
    """

    cdef list records, keys
    cdef cnp.ndarray found  # spans, by key and then by record
    cdef cnp.ndarray slots  # a hash table of indices into `keys`
    cdef uint64_t mask
    cdef object skip_blank

    def __cinit__(
        self, cnp.ndarray serialized not None, list keys not None, uint64_t map_field, skip_blank
    ):
        cdef Py_ssize_t row
        self.records, self.keys = items_of(serialized), list(keys)
        self.found = new_spans(len(keys) * len(self.records))
        self.skip_blank = skip_blank
        self.index_keys()
        for row, record in enumerate(self.records):
            if not self.scan(span_of(record), row, map_field):
                raise invalid(f"record {row} is not a serialized Example: {record[:60]!r}")

    def column(self, Py_ssize_t index, cnp.dtype dtype not None):
        """The features of key `index`, one for each record."""
        cdef Column column = new_column(self, index, dtype)
        column.features, column.rows = self.values_of(index), len(self.records)
        return column

    def steps(self, Py_ssize_t index, cnp.dtype dtype not None):
        """The features in the lists of key `index`, and the splits that group them by record."""
        cdef Column column = new_column(self, index, dtype)
        cdef cnp.ndarray splits = new_vector(len(self.records) + 1, cnp.NPY_INT64)
        column.rows = self.list_steps(index, int64s(splits), NULL)
        column.storage = new_spans(column.rows)
        column.features, column.row_name = spans_in(column.storage), "step"
        self.list_steps(index, int64s(splits), column.features)
        return column, splits

    def require(self, Py_ssize_t index):
        """Refuse a batch in which some record lacks key `index`."""
        cdef Py_ssize_t row
        for row in range(len(self.records)):
            if self.values_of(index)[row].data == NULL:
                raise invalid(f"{self.keys[index]!r} is required, but record {row} lacks it")

    cdef Span* values_of(self, Py_ssize_t index) except? NULL:
        if not 0 <= index < len(self.keys):
            raise invalid(f"there is no key number {index}")
        return spans_in(self.found) + index * len(self.records)

    cdef index_keys(self):
        cdef Py_ssize_t index
        cdef uint64_t slot
        self.mask = 3
        while self.mask < <uint64_t>(4 * len(self.keys)):
            self.mask = 2 * self.mask + 1
        self.slots = new_vector(self.mask + 1, cnp.NPY_INT64)
        self.slots.fill(-1)
        for index, key in enumerate(self.keys):
            slot = self.first_slot(span_of(key))
            while int64s(self.slots)[slot] >= 0:
                slot = (slot + 1) & self.mask
            int64s(self.slots)[slot] = index

    cdef inline uint64_t first_slot(self, Span key) noexcept:
        return hash64(key.data, key.size) & self.mask

    cdef bint scan(self, Span record, Py_ssize_t row, uint64_t map_field) except -1:
        cdef Field field, entry, part
        cdef Span key, value
        while record.size:
            if not read_field(&record, &field):
                return False
            if field.number != map_field or field.wire_type != DELIMITED:
                continue
            while field.payload.size:
                if not read_part(&field.payload, &entry, 1):
                    return False
                key = value = Span(entry.payload.data, 0)
                while entry.payload.size:
                    if not read_part(&entry.payload, &part, 2):
                        return False
                    if part.number == 1:
                        key = part.payload
                    else:
                        value = part.payload
                self.note(key, value, row)
        return True

    cdef inline int note(self, Span key, Span value, Py_ssize_t row) except -1:
        cdef uint64_t slot = self.first_slot(key)
        cdef int64_t index = int64s(self.slots)[slot]
        while index >= 0:  # to the end of the run, since a key may be wanted twice
            is_wanted = same(key, span_of(self.keys[index]))
            if is_wanted and (value.size or index not in self.skip_blank):
                spans_in(self.found)[index * len(self.records) + row] = value
            slot = (slot + 1) & self.mask
            index = int64s(self.slots)[slot]
        return 0

    cdef Py_ssize_t list_steps(self, Py_ssize_t index, int64_t* splits, Span* out) except -1:
        cdef Py_ssize_t row, count = 0
        cdef Span rest
        cdef Field field
        splits[0] = 0
        for row in range(len(self.records)):
            rest = self.values_of(index)[row]
            while rest.size:
                if not read_part(&rest, &field, 1):
                    raise invalid(f"the list {self.keys[index]!r} of record {row} is malformed")
                if out:
                    out[count] = field.payload
                count += 1
            splits[row + 1] = count
        return count


cdef Column new_column(Batch batch, Py_ssize_t index, cnp.dtype dtype):
    cdef Column column = Column.__new__(Column)
    column.batch, column.key, column.row_name = batch, batch.keys[index], "record"
    if dtype.type_num not in KIND_OF_TYPE:
        raise invalid(f"feature {column.key!r} cannot be read as {dtype}")
    column.type_number, column.kind = dtype.type_num, KIND_OF_TYPE[dtype.type_num]
    return column


@cython.final
cdef class Column:
    """Serialized Feature messages that should all hold one kind of value."""

    cdef Batch batch  # keeps the bytes alive
    cdef cnp.ndarray storage
    cdef Span* features
    cdef Py_ssize_t rows
    cdef readonly object key
    cdef str row_name
    cdef int type_number
    cdef uint64_t kind

    cpdef tuple known_shape(self, shape):
        if shape is None or None in shape:
            raise invalid(f"the values of {self.key!r} cannot have shape {format_shape(shape)}")
        return shape

    def ragged(self):
        """All the values, and their row splits."""
        cdef cnp.ndarray splits = new_vector(self.rows + 1, cnp.NPY_INT64)
        cdef cnp.ndarray values = new_vector(self.rows, self.type_number)  # which is often enough
        cdef int64_t* starts = int64s(splits)
        cdef Py_ssize_t row
        starts[0] = 0
        for row in range(self.rows):
            starts[row + 1] = starts[row] + self.decode(row, values, starts[row], self.rows)
        if starts[self.rows] <= self.rows:
            return values if starts[self.rows] == self.rows else values[: starts[self.rows]], splits
        values = new_vector(starts[self.rows], self.type_number)
        for row in range(self.rows):
            self.decode(row, values, starts[row], starts[row + 1])
        return values, splits

    def fixed(self, tuple outer not None, shape, cnp.ndarray default, context):
        """Values of that shape for each of the rows, which have the shape `outer`.

        `default` fills absent rows, unless it is None or empty.
        """
        cdef tuple whole = outer + self.known_shape(shape)
        cdef Py_ssize_t width = 1
        if default is not None and not cnp.PyArray_SIZE(default):
            default = None
        if default is not None and (<object>default).shape != shape:
            shapes = f"{format_shape((<object>default).shape)}, not {format_shape(shape)}"
            raise invalid(f"the default of {self.key!r} has shape {shapes}")
        if shape not in ((), (1,)):
            context.reserve(whole, cnp.PyArray_DescrFromType(self.type_number))
            width = prod(shape)
        cdef cnp.ndarray values = new_shaped(whole, self.type_number)
        if cnp.PyArray_SIZE(values) != <object>self.rows * width:
            raise invalid(f"{self.key!r} has {self.rows} rows, not {format_shape(outer)}")
        cdef Py_ssize_t row, count
        cdef bint is_filled = False
        for row in range(self.rows):
            if self.features[row].data:
                count = self.decode(row, values, row * width, (row + 1) * width)
                if count != width:
                    raise self.refusal(row, f"it has {count} values, not {width}")
            elif default is None:
                raise self.refusal(row, "it is required, but absent")
            elif not is_filled:  # this row and the rest at once; those present are overwritten
                values.reshape(self.rows, width)[row:] = default.reshape(width)
                is_filled = True
        return values

    cdef Py_ssize_t decode(
        self, Py_ssize_t row, cnp.ndarray out, Py_ssize_t start, Py_ssize_t end
    ) except -1:
        """Count a row's values, and write as many as fit in `out[start:end]`."""
        cdef Span rest = self.features[row]
        cdef Field values, field
        cdef Py_ssize_t position = start
        if rest.size == 0:
            return 0
        if not read_part(&rest, &values, INT64_LIST):
            raise self.refusal(row, "it is malformed")
        if values.number != self.kind:
            kinds = f"{KIND_NAMES[values.number]}, not {KIND_NAMES[self.kind]}"
            raise self.refusal(row, f"it holds {kinds}")
        while values.payload.size and position >= 0:
            is_read = _read_short_part(&values.payload, &field)
            if not (is_read or read_field(&values.payload, &field)) or field.number != 1:
                position = -1
            elif self.kind == FLOAT_LIST:
                position = decode_floats(field, out, position, end)
            elif self.kind == INT64_LIST:
                position = decode_integers(field, out, position, end)
            else:
                position = decode_string(field, out, position, end)
        if position < 0:
            raise self.refusal(row, "its values are malformed")
        return position - start

    cdef refusal(self, Py_ssize_t row, str reason):
        return invalid(f"feature {self.key!r} of {self.row_name} {row}: {reason}")


# Each of these returns the position after the field's values, or -1 if it is malformed.

cdef inline Py_ssize_t decode_string(
    Field field, cnp.ndarray out, Py_ssize_t position, Py_ssize_t end
) except -2:
    if field.wire_type != DELIMITED:
        return -1
    if position < end:
        put(out, position, to_bytes(field.payload.data, field.payload.size))
    return position + 1


cdef inline Py_ssize_t decode_floats(
    Field field, cnp.ndarray out, Py_ssize_t position, Py_ssize_t end
) noexcept:
    cdef Py_ssize_t count = field.payload.size >> 2
    if field.wire_type not in (DELIMITED, FIXED32) or field.payload.size & 3:
        return -1
    if count and position + count <= end:
        memcpy(<uint32_t*>cnp.PyArray_DATA(out) + position, field.payload.data, 4 * count)
    return position + count


cdef inline Py_ssize_t decode_integers(
    Field field, cnp.ndarray out, Py_ssize_t position, Py_ssize_t end
) noexcept:
    cdef uint64_t value
    if field.wire_type not in (DELIMITED, VARINT):
        return -1
    while field.payload.size:
        if not read_varint(&field.payload, &value):
            return -1
        if position < end:
            int64s(out)[position] = value
        position += 1
    return position
