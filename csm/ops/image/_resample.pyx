# distutils: extra_compile_args = -ftree-vectorize -funroll-loops -ffp-contract=off
# cython: boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
"""The loops that resize images, a row of the result at a time. A source of -1 is no pixel."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from csm.ops.image.pixels cimport Images, Sample, as_samples, images_in
from csm.ops.sharing cimport share

import numpy as np

cnp.import_array()

cdef enum:
    BLOCK = 4  # channels that are summed together, in one register


cdef struct Table:
    const int64_t* sources
    const float* weights
    Py_ssize_t size, taps


cdef struct Job:
    Images images
    Table rows, columns
    float* out
    # For `interpolate` alone:
    const int64_t* owners
    bint is_nearest
    float fill


cdef Table _table(axis, Py_ssize_t old, bint has_pairs) except *:
    """For as long as the caller holds `axis`. Pairs of sources have one weight between them."""
    cdef cnp.ndarray sources = axis[0], weights = axis[1]
    cdef Py_ssize_t index, taps = sources.shape[sources.ndim - 1] if sources.ndim > 1 else 0
    cdef const int64_t* source = <int64_t*>sources.data
    if not (
        cnp.PyArray_ISCARRAY_RO(sources) and cnp.PyArray_TYPE(sources) == cnp.NPY_INT64
        and cnp.PyArray_ISCARRAY_RO(weights) and cnp.PyArray_TYPE(weights) == cnp.NPY_FLOAT32
        and taps and axis[0].shape == ((*axis[1].shape, 2) if has_pairs else axis[1].shape)
    ):
        raise ValueError("the sources and weights do not go together")
    for index in range(cnp.PyArray_SIZE(sources)):
        if not -1 <= source[index] < old:
            raise IndexError(f"pixel {source[index]} is outside an axis of size {old}")
    return Table(source, <float*>weights.data, sources.shape[sources.ndim - 2], taps)


def blend(context, images, rows, columns):
    """Each new pixel is a weighted sum, down and then across. An axis is sources and weights."""
    cdef Job job
    cdef cnp.ndarray samples = as_samples(images)
    job.images = images_in(samples)
    job.rows = _table(rows, job.images.height, False)
    job.columns = _table(columns, job.images.width, False)
    cdef Py_ssize_t lines = job.images.count * job.rows.size, channels = job.images.channels
    cdef cnp.ndarray out = np.empty((len(images), job.rows.size, job.columns.size, channels), "f4")
    cdef double terms = job.rows.taps * job.images.width + 2 * job.columns.taps * job.columns.size
    job.out = <float*>out.data
    scratch_bytes = (job.images.width * channels + BLOCK) * sizeof(float)
    share(context, _blend_rows, &job, lines, lines * terms * channels / 2, scratch_bytes)
    return out


cdef bint _blend_rows(
    const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil:
    cdef const Job* job = <const Job*>opaque
    cdef Py_ssize_t channels = job.images.channels, length = job.images.width * channels
    cdef Py_ssize_t row, image, y, tap, start
    cdef float weight
    cdef float* line = <float*>scratch
    cdef float* out
    for row in range(first, end):
        memset(line, 0, (length + BLOCK) * sizeof(float))
        image, y = row // job.rows.size, row % job.rows.size
        for tap in range(y * job.rows.taps, (y + 1) * job.rows.taps):
            if job.rows.sources[tap] >= 0:
                start = (image * job.images.height + job.rows.sources[tap]) * length
                weight = job.rows.weights[tap]
                if job.images.has_bytes:
                    _add(line, <const uint8_t*>job.images.data + start, weight, length)
                else:
                    _add(line, <const float*>job.images.data + start, weight, length)
        out = job.out + row * job.columns.size * channels
        if channels == 1:
            _blend_across(out, line, job.columns, 1, 1)
        elif channels == 3:
            _blend_across(out, line, job.columns, 3, BLOCK)
        else:
            _blend_across(out, line, job.columns, channels, BLOCK)
    return True


cdef inline void _add(
    float* line, const Sample* source, float weight, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(length):
        line[i] += weight * source[i]


cdef inline void _blend_across(
    float* out, const float* line, Table columns, Py_ssize_t channels, int block
) noexcept nogil:
    """A block may read into the next pixel, or past the line's end, for sums that are dropped."""
    cdef float[BLOCK] sums
    cdef Py_ssize_t pixel, tap, i, done
    cdef const float* source
    for pixel in range(columns.size):
        done = 0
        while done < channels:
            memset(sums, 0, sizeof(sums))
            for tap in range(pixel * columns.taps, (pixel + 1) * columns.taps):
                if columns.sources[tap] >= 0:
                    source = line + columns.sources[tap] * channels + done
                    for i in range(block):
                        sums[i] += columns.weights[tap] * source[i]
            # What runs over is written again with the next pixel.
            if (columns.size - pixel) * channels - done >= block:
                memcpy(out + done, sums, block * sizeof(float))
            else:
                memcpy(out + done, sums, (channels - done) * sizeof(float))
            done += block
        out += channels


def interpolate(context, images, rows, columns, owners=None, bint is_nearest=False, float fill=0):
    """Bilinear resizing, in the form `a + (b - a) * t` that keeps a flat area exactly flat.

    An axis is each new pixel's two sources, and how far it lies from the first. With `owners`, it
    has these for each of some boxes, which lie in those images. What has no source is `fill`.
    """
    cdef Job job
    cdef cnp.ndarray samples = as_samples(images), indices
    job.images, job.is_nearest, job.fill, job.owners = images_in(samples), is_nearest, fill, NULL
    job.rows = _table(rows, job.images.height, True)
    job.columns = _table(columns, job.images.width, True)
    cdef Py_ssize_t count = job.images.count, channels = job.images.channels
    if owners is not None:
        indices, count = np.ascontiguousarray(owners, np.int64), owners.size
        job.owners = <int64_t*>indices.data
        if not (rows[0].ndim == columns[0].ndim == 3 and len(rows[0]) == len(columns[0]) == count):
            raise ValueError("each box needs its rows and columns")
        if count and not 0 <= indices.min() <= indices.max() < job.images.count:
            raise IndexError("a box is in no image")
    cdef cnp.ndarray out = np.empty((count, job.rows.size, job.columns.size, channels), "f4")
    job.out = <float*>out.data
    scratch_bytes = 2 * job.columns.size * channels * sizeof(float)
    share(context, _interpolate_rows, &job, count * job.rows.size, 3.0 * out.size, scratch_bytes)
    return out


cdef bint _interpolate_rows(
    const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil:
    cdef const Job* job = <const Job*>opaque
    cdef Py_ssize_t channels = job.images.channels, length = job.columns.size * channels
    cdef Py_ssize_t row, box, image, y, side, i, last_box = -1
    cdef Table columns = job.columns
    cdef const int64_t* sources
    cdef float down
    cdef float* out
    # The upper and the lower source, resized across. The next row often needs them again.
    cdef float* lines[2]
    cdef int64_t[2] held
    lines[0], lines[1] = <float*>scratch, <float*>scratch + length
    for row in range(first, end):
        box, out = row // job.rows.size, job.out + row * length
        image = job.owners[box] if job.owners else box
        y = row if job.owners else row % job.rows.size
        sources, down = job.rows.sources + 2 * y, job.rows.weights[y]
        if box != last_box:
            last_box, held[0], held[1] = box, -1, -1
            if job.owners:
                columns.sources = job.columns.sources + 2 * box * columns.size
                columns.weights = job.columns.weights + box * columns.size
        if min(sources[0], sources[1]) < 0:
            _fill(out, job.fill, length)
            continue
        if held[0] != sources[0] == held[1]:
            lines[0], lines[1], held[0], held[1] = lines[1], lines[0], held[1], held[0]
        for side in range(1 if job.is_nearest else 2):
            if held[side] != sources[side]:
                held[side] = sources[side]
                _resize_line(lines[side], job, columns, image * job.images.height + held[side])
        if job.is_nearest:
            memcpy(out, lines[0], length * sizeof(float))
        else:
            _mix(out, lines[0], lines[1], down, length)
        for i in range(columns.size if job.owners else 0):
            if min(columns.sources[2 * i], columns.sources[2 * i + 1]) < 0:
                _fill(out + i * channels, job.fill, channels)
    return True


cdef void _resize_line(float* out, const Job* job, Table columns, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t start = row * job.images.width * job.images.channels
    if job.images.has_bytes:
        _by_channels(out, <const uint8_t*>job.images.data + start, columns, job)
    else:
        _by_channels(out, <const float*>job.images.data + start, columns, job)


cdef inline void _by_channels(
    float* out, const Sample* line, Table columns, const Job* job
) noexcept nogil:
    cdef Py_ssize_t pixel, i, channels = job.images.channels
    if job.is_nearest:
        for pixel in range(columns.size):
            for i in range(channels):
                out[pixel * channels + i] = line[max(columns.sources[2 * pixel], 0) * channels + i]
    elif channels == 1:  # with the count a constant, the compiler drops the inner loop
        _mix_across(out, line, columns, 1)
    elif channels == 3:
        _mix_across(out, line, columns, 3)
    else:
        _mix_across(out, line, columns, channels)


cdef inline void _mix_across(
    float* out, const Sample* line, Table columns, Py_ssize_t channels
) noexcept nogil:
    cdef Py_ssize_t pixel
    cdef int64_t left, right
    for pixel in range(columns.size):
        left, right = columns.sources[2 * pixel], columns.sources[2 * pixel + 1]
        if left | right >= 0:
            left, right = left * channels, right * channels
            _mix(out, line + left, line + right, columns.weights[pixel], channels)
        out += channels


cdef inline void _mix(
    float* out, const Sample* a, const Sample* b, float fraction, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(length):
        out[i] = <float>a[i] + (<float>b[i] - <float>a[i]) * fraction


cdef inline void _fill(float* out, float value, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(length):
        out[i] = value
