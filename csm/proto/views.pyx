# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Read messages where they lie in their bytes, with the reading half of protobuf's interface.

Importing protobuf, and parsing the functions that are never called, would be a third of a start.
"""

cimport cython
from cpython.object cimport PyObject_GenericGetAttr
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from csm.proto.wire cimport (
    DELIMITED, FIXED32, FIXED64, MOST_DEPTH, Cursor, Item, is_utf8, remaining, take_item,
    take_number,
)

from csm.errors import data_loss
from csm.proto.schema import MESSAGES

cdef enum Kind:  # numbered as in a field's descriptor
    DOUBLE = 1
    FLOAT = 2
    INT64 = 3
    INT32 = 5
    BITS64 = 6
    BITS32 = 7
    BOOL = 8
    STRING = 9
    MESSAGE = 11
    BYTES = 12
    UINT32 = 13
    ENUM = 14
    SINT64 = 18


@cython.final
cdef class Field:
    cdef readonly str name
    cdef str oneof
    cdef int kind, wire_type
    cdef bint is_list
    cdef Layout child

    def __init__(self, name, kind, is_list, oneof, child):
        self.name, self.kind, self.is_list, self.oneof = name, kind, is_list, oneof
        self.child = child
        if self.kind in (STRING, BYTES, MESSAGE):
            self.wire_type = DELIMITED
        elif self.kind in (DOUBLE, BITS64, FLOAT, BITS32):
            self.wire_type = FIXED64 if self.kind in (DOUBLE, BITS64) else FIXED32


@cython.final
cdef class Layout:
    """A message type. Its `members` are its fields and its enums' values, by name."""

    cdef list by_number
    cdef dict members
    cdef bint is_map_entry

    cdef inline Field field_of(self, const Item* item):
        """None for an unknown field, and so for one that is not encoded as the schema says."""
        cdef Field field = None
        if item.number < <size_t>len(self.by_number):
            field = <Field>self.by_number[item.number]
        if field is None or field.wire_type == item.wire_type:
            return field
        return field if field.is_list and item.wire_type == DELIMITED else None


cdef dict _layouts():
    cdef dict layouts = {name: Layout() for name in MESSAGES}
    cdef Layout layout
    for type_name, (fields, constants, is_map_entry) in MESSAGES.items():
        layout = layouts[type_name]
        layout.by_number = [None] * (max(fields, default=0) + 1)
        layout.members, layout.is_map_entry = dict(constants), is_map_entry
        for number, (name, kind, is_list, oneof, child) in fields.items():
            field = Field(name, kind, is_list, oneof, layouts.get(child))
            layout.members[name] = layout.by_number[number] = field
    return layouts


cdef dict LAYOUTS = _layouts()


def view_of(str type_name, bytes data not None, source):
    """All of `data` is checked now, and each field is decoded when it is asked for."""
    cdef Layout layout = LAYOUTS[f".tensorflow.{type_name}"]
    if not _is_sound(layout, _whole(data), 0):
        raise data_loss(f"{source} is damaged, or is not a binary {type_name}")
    return _view(layout, data, _whole(data))


@cython.final
@cython.no_gc
cdef class View:
    """A repeated field is a list and a map is a dict. Neither is to be changed."""

    cdef Layout layout
    cdef bytes data
    cdef Cursor span
    cdef dict decoded

    def __init__(self):
        raise TypeError("view_of makes a view")

    def __getattribute__(self, name):
        member = self.layout.members.get(name)
        if type(member) is Field:
            return self.get(<Field>member)
        return PyObject_GenericGetAttr(self, name) if member is None else member

    def HasField(self, name):
        return bool(self.occurrences(self.layout.members[name]))

    def WhichOneof(self, str oneof):
        cdef Cursor rest = self.span
        cdef Item item
        cdef str name = None
        while take_item(&rest, &item):
            field = self.layout.field_of(&item)
            if field is not None and field.oneof == oneof:
                name = field.name
        return name

    def ListFields(self):
        pairs = [(field, self.get(field)) for field in self.layout.by_number if field is not None]
        return [
            (field, value) for field, value in pairs
            if (value if (<Field>field).is_list else self.occurrences(field))
        ]

    def SerializeToString(self):
        if remaining(&self.span) == <size_t>len(self.data):
            return self.data
        return self.span.at[: remaining(&self.span)]

    cdef get(self, Field field):
        if field.child is None and not field.is_list:
            return self.scalar(field)
        if self.decoded is None:
            self.decoded = {}
        value = self.decoded.get(field)
        if value is None:
            value = self.decoded[field] = self.compound(field)
        return value

    cdef scalar(self, Field field):
        cdef Cursor rest = self.span
        cdef Item item, absent = Item(0, 0, 0, Cursor(rest.at, rest.at)), last = absent
        while take_item(&rest, &item):
            found = self.layout.field_of(&item)
            if found is field:
                last = item
            elif _displaces(found, field):
                last = absent
        return _decode(field.kind, &last)

    cdef compound(self, Field field):
        cdef list values = self.occurrences(field)
        cdef View entry
        if not field.is_list:
            if len(values) == 1:
                return values[0]
            # Several occurrences are merged, which is what joining their bytes does.
            data = b"".join([value.SerializeToString() for value in values])
            return _view(field.child, data, _whole(data))
        if field.child is None or not field.child.is_map_entry:
            return values
        cdef Map entries = Map()
        entries.empty_entry = _view(field.child, b"", _whole(b""))
        for entry in values:
            entries[entry.get(field.child.by_number[1])] = entry.get(field.child.by_number[2])
        return entries

    cdef list occurrences(self, Field field):
        cdef Cursor rest = self.span
        cdef Item item, element
        cdef list values = []
        while take_item(&rest, &item):
            found = self.layout.field_of(&item)
            if found is not field:
                if _displaces(found, field):
                    values = []
            elif field.child is not None:
                values.append(_view(field.child, self.data, item.payload))
            elif item.wire_type == field.wire_type:
                values.append(_decode(field.kind, &item))
            else:
                while take_number(&item.payload, field.wire_type, &element.integer):
                    values.append(_decode(field.kind, &element))
        return values


@cython.final
cdef class Map(dict):
    cdef View empty_entry

    def __missing__(self, key):
        return self.empty_entry.value


cdef View _view(Layout layout, bytes data, Cursor span):
    cdef View view = View.__new__(View)
    view.layout, view.data, view.span = layout, data, span
    return view


cdef inline Cursor _whole(bytes data):
    cdef const uint8_t* start = data
    return Cursor(start, start + len(data))


cdef inline bint _displaces(Field found, Field field):
    """Only the last member of a oneof counts."""
    return field.oneof is not None and found is not None and found.oneof == field.oneof


cdef object _decode(int kind, const Item* item):
    cdef uint64_t bits = item.integer
    cdef double wide
    cdef float narrow
    if kind == STRING:
        return item.payload.at[: remaining(&item.payload)].decode("utf-8")
    if kind == BYTES:
        return item.payload.at[: remaining(&item.payload)]
    if kind == DOUBLE:
        memcpy(&wide, &bits, sizeof(wide))
        return wide
    if kind == FLOAT:
        memcpy(&narrow, &bits, sizeof(narrow))
        return narrow
    if kind == BOOL:
        return bits != 0
    if kind in (INT32, ENUM):
        return <int32_t>bits
    if kind == UINT32:
        return <uint32_t>bits
    if kind == SINT64:
        return <int64_t>((bits >> 1) ^ -(bits & 1))
    if kind == INT64:
        return <int64_t>bits
    return bits


cdef bint _is_sound(Layout layout, Cursor rest, int depth) except -1:
    cdef Item item
    while rest.at < rest.end:
        if depth > MOST_DEPTH or not take_item(&rest, &item):
            return False
        field = layout.field_of(&item)
        if field is None:
            continue
        if field.child is not None:
            if not _is_sound(field.child, item.payload, depth + 1):
                return False
        elif field.kind == STRING:
            if not is_utf8(item.payload.at, remaining(&item.payload)):
                return False
        elif item.wire_type != field.wire_type:
            while item.payload.at < item.payload.end:
                if not take_number(&item.payload, field.wire_type, &item.integer):
                    return False
    return True
