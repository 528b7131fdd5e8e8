# distutils: extra_compile_args = -ftree-vectorize -funroll-loops
# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Undo the filters by which PNG predicts each byte from those before and above it."""

from libc.stdint cimport uint8_t

import numpy as np

cdef enum:
    NONE, SUB, UP, AVERAGE, PAETH

cdef struct Gray:
    uint8_t gray

cdef struct GrayAlpha:
    uint8_t gray, alpha

cdef struct Color:
    uint8_t red, green, blue

cdef struct ColorAlpha:
    uint8_t red, green, blue, alpha

# With its size a constant, the pixel to the left stays in registers.
ctypedef fused Pixel:
    Gray
    GrayAlpha
    Color
    ColorAlpha


def unfilter(const uint8_t[:, ::1] lines, int channels):
    """The 8-bit pixels, or None if a line starts with no known filter."""
    cdef Py_ssize_t row, length = lines.shape[1] - 1
    if not 1 <= channels <= 4 or length < 1 or length % channels:
        raise ValueError("the lines do not hold whole pixels")
    pixels = np.empty((lines.shape[0], length), np.uint8)
    cdef uint8_t[:, ::1] out = pixels
    cdef const uint8_t[::1] blank = np.zeros(length, np.uint8)
    cdef const uint8_t* above = &blank[0]
    cdef uint8_t* start
    for row in range(lines.shape[0]):
        if lines[row, 0] > PAETH:
            return None
    with nogil:
        for row in range(lines.shape[0]):
            start = &out[row, 0]
            if channels == 1:
                _restore(<Gray*>start, &lines[row, 0], above, length)
            elif channels == 2:
                _restore(<GrayAlpha*>start, &lines[row, 0], above, length)
            elif channels == 3:
                _restore(<Color*>start, &lines[row, 0], above, length)
            else:
                _restore(<ColorAlpha*>start, &lines[row, 0], above, length)
            above = start
    return pixels.reshape(lines.shape[0], -1, channels)


cdef void _restore(
    Pixel* pixels, const uint8_t* line, const uint8_t* above, Py_ssize_t length
) noexcept nogil:
    cdef uint8_t* out = <uint8_t*>pixels
    cdef int channels = sizeof(Pixel)
    cdef int[4] left = [0, 0, 0, 0], corner = [0, 0, 0, 0]
    cdef int channel, guess, up, kind = line[0]
    cdef Py_ssize_t at = 0
    if kind == NONE or kind == UP:
        for at in range(length):
            out[at] = line[at + 1] + (above[at] if kind == UP else 0)
        return
    while at < length:
        for channel in range(channels):
            up = above[at + channel]
            if kind == SUB:
                guess = left[channel]
            elif kind == AVERAGE:
                guess = (left[channel] + up) >> 1
            else:
                guess = _nearest_to_plane(left[channel], up, corner[channel])
            left[channel], corner[channel] = <uint8_t>(line[at + channel + 1] + guess), up
            out[at + channel] = left[channel]
        at += channels


cdef inline int _nearest_to_plane(int left, int up, int corner) noexcept nogil:
    """The first of them that is nearest to left + up - corner, with masks for branches."""
    cdef int from_left = abs(up - corner), from_up = abs(left - corner)
    cdef int best = left ^ ((left ^ up) & -<int>(from_up < from_left))
    cdef int is_corner = abs(left + up - 2 * corner) < min(from_left, from_up)
    return best ^ ((best ^ corner) & -is_corner)
