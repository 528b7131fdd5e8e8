# cython: cdivision=True
"""Numbers to and from text, whatever the host's locale."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON, LDBL_EPSILON
from libc.math cimport fabs, rint, signbit
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdio cimport snprintf

from csm.ops.text.spans cimport (
    Span, as_int64, as_strings, int64s, items_of, new_like, put, span_at, string_at, to_bytes,
    trimmed,
)

from csm.errors import invalid, unimplemented

cdef extern from *:
    """
    #include <locale.h>
    #ifdef __APPLE__
    #include <xlocale.h>
    #endif
    """
    ctypedef void* locale_t
    int LC_ALL_MASK
    locale_t newlocale(int mask, const char* name, locale_t base)
    locale_t uselocale(locale_t locale)
    float strtof_l(const char* text, char** end, locale_t locale)
    double strtod_l(const char* text, char** end, locale_t locale)

cnp.import_array()

cdef locale_t C_LOCALE = newlocale(LC_ALL_MASK, "C", NULL)

cdef enum:
    MOST_DIGITS = 19  # that always fit in 64 bits
    LARGEST_EXACT_POWER = 22  # of ten, in a double
    LONGEST_DECIMAL = 48

cdef double[LARGEST_EXACT_POWER + 1] POWERS
POWERS = [float(f"1e{power}") for power in range(LARGEST_EXACT_POWER + 1)]


def parse_numbers(cnp.ndarray strings not None, cnp.dtype dtype not None):
    """The number that each string spells, with any white space around it."""
    cdef Py_ssize_t index, width = dtype.itemsize
    cdef char kind = ord(dtype.kind)
    if kind not in b"fiu" or width not in (4, 8):
        raise unimplemented(f"reading {dtype} from text is not supported")
    cdef cnp.ndarray numbers = new_like(strings, dtype.num)
    cdef char* out = <char*>cnp.PyArray_DATA(numbers)
    cdef bint parsed
    cdef Span text
    strings = as_strings(strings)
    for index in range(cnp.PyArray_SIZE(strings)):
        text = trimmed(span_at(strings, index))
        if kind == c'f':
            parsed = parse_float(text, width, out + index * width)
        else:
            parsed = parse_integer(text, kind == c'i', width, out + index * width)
        if not parsed:
            raise invalid(f"{string_at(strings, index)!r} is not a valid {dtype}")
    return numbers


def format_each(bytes template not None, cnp.ndarray values not None):
    """`template % value` for each value."""
    cdef cnp.ndarray strings = new_like(values, cnp.NPY_OBJECT)
    cdef Py_ssize_t index
    for index, value in enumerate(items_of(values)):
        put(strings, index, template % value)
    return strings


def format_integers(cnp.ndarray values not None):
    """In plain decimal. They must fit in an int64."""
    cdef cnp.ndarray strings = new_like(values, cnp.NPY_OBJECT), wide = as_int64(values)
    cdef Py_ssize_t index
    cdef int64_t value
    for index in range(cnp.PyArray_SIZE(wide)):
        value = int64s(wide)[index]
        put(strings, index, spell(-<uint64_t>value if value < 0 else value, value < 0, 0))
    return strings


cdef inline bytes spell(uint64_t digits, bint negative, int decimals):
    """With a point before the last `decimals` digits."""
    cdef uint8_t[LONGEST_DECIMAL] text
    cdef int start = LONGEST_DECIMAL, written = 0
    while digits or written <= decimals:
        if written == decimals and decimals:
            start -= 1
            text[start] = c'.'
        start, written = start - 1, written + 1
        text[start], digits = c'0' + digits % 10, digits // 10
    text[start - 1] = c'-'
    return to_bytes(&text[start - negative], LONGEST_DECIMAL - start + negative)


def format_floats(
    bytes template not None, cnp.ndarray values not None, Py_ssize_t longest, Py_ssize_t decimals
):
    """As C prints each value: unlike Python, it gives NaN a sign and never pads it with zeros.

    `template` must be one conversion of a double, whose text has at most `longest` bytes. If
    it is "%f" with a precision and nothing more, `decimals` is that, and otherwise -1.
    """
    cdef cnp.ndarray strings = new_like(values, cnp.NPY_OBJECT)
    cdef bytearray storage = bytearray(longest + 1)
    cdef char* text = storage
    cdef Py_ssize_t index
    cdef cnp.ndarray wide = values.astype("float64", order="C", copy=False)
    cdef double value, scaled, scale = POWERS[decimals] if 0 <= decimals <= MOST_DIGITS else 0
    cdef locale_t previous = uselocale(C_LOCALE)
    try:
        for index in range(cnp.PyArray_SIZE(wide)):
            value = (<double*>wide.data)[index]
            scaled = fabs(value) * scale
            # Unless it is all but a tie, the product's error cannot change how it rounds.
            if scale and fabs(scaled - rint(scaled)) < 0.5 - scaled * DBL_EPSILON:
                put(strings, index, spell(<uint64_t>rint(scaled), signbit(value) != 0, decimals))
            else:
                snprintf(text, longest + 1, template, value)
                put(strings, index, <bytes>text)
    finally:
        uselocale(previous)
    return strings


cdef bint parse_float(Span text, Py_ssize_t width, void* out) noexcept:
    """`text` is followed by white space or by the NUL that ends a bytes object."""
    cdef char* end
    if parse_decimal(text, width, out):
        return True
    if width == 4:
        (<float*>out)[0] = strtof_l(<const char*>text.data, &end, C_LOCALE)
    else:
        (<double*>out)[0] = strtod_l(<const char*>text.data, &end, C_LOCALE)
    return text.size > 0 and <const uint8_t*>end == text.data + text.size


cdef inline bint parse_decimal(Span text, Py_ssize_t width, void* out) noexcept:
    """Ordinary numbers, by one product or quotient in a wider type. False leaves the rest to C."""
    cdef const uint8_t* at = text.data
    cdef const uint8_t* end = at + text.size
    cdef bint negative = text.size > 0 and at[0] == c'-', is_fraction = False
    cdef uint64_t digits = 0
    cdef Py_ssize_t count = 0, significant = 0, power = 0
    cdef int64_t exponent
    at += negative
    while at < end:
        if c'0' <= at[0] <= c'9':
            digits = digits * 10 + (at[0] - c'0')
            count, power = count + 1, power - is_fraction
            significant += (significant | digits) != 0
        elif at[0] == c'.' and not is_fraction:
            is_fraction = True
        else:
            break
        at += 1
    if at < end:
        if at[0] not in b"eE" or end - at > 6:
            return False
        if not parse_integer(Span(at + 1, end - at - 1), True, 8, &exponent):
            return False
        power += exponent
    if count == 0 or significant > MOST_DIGITS or max(power, -power) > LARGEST_EXACT_POWER:
        return False
    # The answer stands if all that lies within the wider type's error rounds to it.
    cdef double rough, sign = -1 if negative else 1
    cdef long double fine
    if width == 4:
        rough = digits * POWERS[power] if power > 0 else digits / POWERS[-power]
        (<float*>out)[0] = <float>(sign * rough)
        return <float>(rough * (1 - 4 * DBL_EPSILON)) == <float>(rough * (1 + 4 * DBL_EPSILON))
    fine = digits
    fine = fine * POWERS[power] if power > 0 else fine / POWERS[-power]
    (<double*>out)[0] = sign * <double>fine
    return <double>(fine * (1 - 4 * LDBL_EPSILON)) == <double>(fine * (1 + 4 * LDBL_EPSILON))


cdef bint parse_integer(Span text, bint is_signed, Py_ssize_t width, void* out) noexcept:
    cdef bint negative = is_signed and text.size > 0 and text.data[0] == c'-'
    cdef Py_ssize_t offset, first = negative or (text.size > 0 and text.data[0] == c'+')
    cdef uint64_t digit, magnitude = 0
    cdef uint64_t largest = (<uint64_t>-1 >> (64 - 8 * width + is_signed)) + negative
    for offset in range(first, text.size):
        digit = text.data[offset] - c'0'
        if digit > 9 or magnitude > (largest - digit) // 10:
            return False
        magnitude = magnitude * 10 + digit
    if negative:
        magnitude = -magnitude
    if width == 4:
        (<uint32_t*>out)[0] = <uint32_t>magnitude
    else:
        (<uint64_t*>out)[0] = magnitude
    return text.size > first
