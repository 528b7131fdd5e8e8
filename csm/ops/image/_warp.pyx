# distutils: extra_compile_args = -ftree-vectorize -ffp-contract=off -fno-trapping-math
# cython: boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
"""The loop of a projective transform. Positions are in float32, as TensorFlow computes them."""

cimport numpy as cnp
from libc.math cimport fmodf, truncf
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from csm.ops.image.pixels cimport Images, Sample, as_samples, images_in
from csm.ops.sharing cimport share

import numpy as np

cnp.import_array()

FILL_MODES = ("CONSTANT", "NEAREST", "REFLECT", "WRAP")

cdef enum:
    CONSTANT, NEAREST, REFLECT, WRAP


cdef struct Job:
    Images images
    const float* transforms
    Py_ssize_t transform_count, height, width, pixel_bytes
    int fill_mode
    bint is_bilinear
    const char* fill  # one pixel
    char* out


def warp(
    context, images, const float[:, ::1] transforms, size, fill, str fill_mode, bint is_bilinear
):
    """`fill` is a scalar of the images' dtype, which the result has too."""
    cdef Job job
    cdef cnp.ndarray samples = as_samples(images) if is_bilinear else np.ascontiguousarray(images)
    job.images, job.is_bilinear = images_in(samples), is_bilinear
    if transforms.shape[1] != 8 or transforms.shape[0] not in (1, job.images.count):
        raise ValueError("each image needs a transform of 8 numbers")
    cdef cnp.ndarray pixel = np.full(job.images.channels, fill, samples.dtype)
    cdef cnp.ndarray out = np.empty((len(images), *size, job.images.channels), samples.dtype)
    job.transforms, job.transform_count = &transforms[0, 0], transforms.shape[0]
    job.height, job.width = size
    job.fill, job.pixel_bytes, job.out = pixel.data, pixel.nbytes, out.data
    job.fill_mode = FILL_MODES.index(fill_mode)
    cdef Py_ssize_t rows = job.images.count * job.height if job.pixel_bytes else 0
    cycles = <double>rows * job.width * (20 + 2 * job.images.channels)
    share(context, _warp_rows, &job, rows, cycles, 3 * job.width * sizeof(float))
    return out.astype(images.dtype, copy=False)


cdef bint _warp_rows(
    const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil:
    cdef Job job = (<const Job*>opaque)[0]
    cdef float* xs = <float*>scratch
    cdef float* ys = xs + job.width
    cdef float* depths = ys + job.width
    cdef Py_ssize_t row, column, image
    cdef const char* pixels
    cdef char* out
    cdef float x, y
    for row in range(first, end):
        image, out = row // job.height, job.out + row * job.width * job.pixel_bytes
        pixels = job.images.data + image * job.images.height * job.images.width * job.pixel_bytes
        _project(xs, job.transforms + image % job.transform_count * 8, row % job.height, job.width)
        for column in range(job.width):
            x = _folded(xs[column], job.images.width, job.fill_mode)
            y = _folded(ys[column], job.images.height, job.fill_mode)
            if depths[column] == 0:
                _copy(out, job.fill, job.pixel_bytes)
            elif not job.is_bilinear:
                _copy(out, _pixel(&job, pixels, _nearest(y), _nearest(x)), job.pixel_bytes)
            elif job.images.has_bytes:
                _interpolate(<uint8_t*>out, &job, pixels, y, x)
            else:
                _interpolate(<float*>out, &job, pixels, y, x)
            out += job.pixel_bytes
    return True


cdef inline void _project(float* out, const float* transform, float y, int width) noexcept nogil:
    """A row's positions across, then down, then the depths that they were divided by."""
    cdef float[8] t
    cdef float depth, one = 1
    cdef int x
    memcpy(t, transform, sizeof(t))
    for x in range(width):
        depth = t[6] * <float>x + t[7] * y + one
        out[x] = (t[0] * <float>x + t[1] * y + t[2]) / depth
        (out + width)[x] = (t[3] * <float>x + t[4] * y + t[5]) / depth
        (out + width + width)[x] = depth


cdef inline float _folded(float x, Py_ssize_t size, int fill_mode) noexcept nogil:
    cdef float folded, last = size - 1, length = size, one = 1
    if fill_mode == CONSTANT or 0 <= x <= last:
        return x
    if fill_mode == REFLECT:
        folded = x if abs(x) < length + length else fmodf(x, length + length)
        if x < 0:
            x = folded + (length + length) if folded < -length else -folded - one
        else:
            x = (length + length) - folded - one if folded >= length else folded
    elif fill_mode == WRAP:
        x -= length * (truncf(x / max(last, one)) - (x < 0))
    return 0 if x < 0 else last if x > last else x


cdef inline Py_ssize_t _floor(double x) noexcept nogil:
    """Of a position. One that is NaN or vast gives a place outside any image."""
    if not abs(x) < 2.0 ** 62:
        return -2
    return <Py_ssize_t>x - (x < <Py_ssize_t>x)


cdef inline Py_ssize_t _nearest(float x) noexcept nogil:
    return -1 if x <= -0.5 else _floor(<double>x + 0.5)


cdef inline const char* _pixel(
    const Job* job, const char* pixels, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    if <size_t>row < <size_t>job.images.height and <size_t>column < <size_t>job.images.width:
        return pixels + (row * job.images.width + column) * job.pixel_bytes
    return job.fill


cdef inline void _copy(char* out, const char* pixel, Py_ssize_t size) noexcept nogil:
    if size == 3:  # with the size a constant, there is no call
        memcpy(out, pixel, 3)
    elif size == 12:
        memcpy(out, pixel, 12)
    else:
        memcpy(out, pixel, size)


cdef inline void _interpolate(
    Sample* out, const Job* job, const char* pixels, float y, float x
) noexcept nogil:
    cdef Py_ssize_t i, row = _floor(y), column = _floor(x)
    cdef float top = _whole(y, row), left = _whole(x, column), one = 1, value
    cdef float above = top + one - y, below = y - top, before = left + one - x, after = x - left
    cdef const Sample* a = <const Sample*>_pixel(job, pixels, row, column)
    cdef const Sample* b = <const Sample*>_pixel(job, pixels, row, column + 1)
    cdef const Sample* c = <const Sample*>_pixel(job, pixels, row + 1, column)
    cdef const Sample* d = <const Sample*>_pixel(job, pixels, row + 1, column + 1)
    for i in range(job.images.channels):
        value = above * (before * a[i] + after * b[i]) + below * (before * c[i] + after * d[i])
        if Sample is float:
            out[i] = value
        else:
            out[i] = <uint8_t><int>value if value > 0 else 0


cdef inline float _whole(float x, Py_ssize_t floor) noexcept nogil:
    return floor if abs(x) < 2.0 ** 23 else x
