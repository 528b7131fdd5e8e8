# distutils: extra_compile_args = -ftree-vectorize
# distutils: define_macros = NPY_TARGET_VERSION=NPY_2_0_API_VERSION
# cython: cdivision=True
"""The best element along an axis, and the best few of each row, or all of it, in order.

An element's rank and its position are packed into one word, so that NumPy's vectorised sort, which
is not stable, gives the stable order.
"""

cimport numpy as cnp
from libc.float cimport DBL_MAX, FLT_MAX, FLT_MIN
from libc.stdint cimport (
    INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, UINT32_MAX, UINT64_MAX, int32_t, int64_t, uint32_t,
    uint64_t,
)
from libc.string cimport memcpy, memset

from csm.native.core.kernel cimport divide_up
from csm.ops.integers cimport MAX_RANK
from csm.ops.layouts cimport Axis, axis_of, contiguous_as, exact, real, scalar_integer
from csm.ops.sharing cimport share

from csm.dtypes import DType


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyArray_ArrFuncs:
        void** sort
    PyArray_ArrFuncs* PyDataType_GetArrFuncs(cnp.dtype)
    int leading_zeros "__builtin_clzll"(uint64_t) noexcept nogil

ctypedef int (*SortWords)(void*, cnp.npy_intp, void*) noexcept nogil

cdef enum:
    BLOCK = 32  # elements that are passed over together if none of them can win
    BAND = 512  # columns whose best so far stay in the cache

cnp.import_array()
cdef object INT32 = DType.int32, INT64 = DType.int64
cdef SortWords _sort = <SortWords>PyDataType_GetArrFuncs(
    cnp.PyArray_DescrFromType(cnp.NPY_UINT64)
).sort[<int>cnp.NPY_QUICKSORT]


cdef struct Job:
    int kind
    const void* x
    Axis axis
    bint largest, is_total, is_wide
    void* positions  # int64 if `is_wide`, and else int32
    void* values
    Py_ssize_t k, room  # of the words that are sorted at a time. `k` is 0 for the best alone


def best_position(bint largest, dtype, context, cnp.ndarray x, cnp.ndarray axis):
    """The first of equals wins, and NaN and the lowest or highest finite value never do."""
    cdef Axis along = axis_of(x, scalar_integer(axis))
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef int index
    if not (cnp.PyArray_SIZE(x) and along.length <= INT32_MAX):
        return None
    for index in range(x.ndim - 1):
        sizes[index] = x.shape[index + (index >= along.number)]
    cdef cnp.ndarray numbers = exact(x), positions = _positions(x.ndim - 1, sizes, dtype)
    cdef Job job = _job(numbers, along, largest, positions)
    cdef Py_ssize_t pieces = along.outer * divide_up(along.inner, BAND)
    share(context, _work, &job, pieces, 0.5 * cnp.PyArray_SIZE(x) + 10 * along.outer)
    return positions


def top(bint largest, bint is_total, dtype, context, cnp.ndarray x, cnp.ndarray count):
    """The values and the positions. Equals keep their order.

    NaN is above all else and the two zeros are equal, unless the order `is_total`, as in IEEE 754.
    """
    cdef Axis along = axis_of(x, -1)
    cdef cnp.npy_intp sizes[MAX_RANK]
    cdef Py_ssize_t k = scalar_integer(count)
    if not (0 < k <= along.length <= INT32_MAX and along.outer):
        return None
    memcpy(sizes, x.shape, x.ndim * sizeof(cnp.npy_intp))
    sizes[along.number] = k
    cdef cnp.ndarray numbers = exact(x), positions = _positions(x.ndim, sizes, dtype)
    cdef cnp.ndarray values = cnp.PyArray_EMPTY(x.ndim, sizes, cnp.PyArray_TYPE(numbers), False)
    cdef Job job = _job(numbers, along, largest, positions)
    job.is_total, job.values, job.k = is_total, values.data, k
    job.room = min(along.length, max(2 * k, k + BLOCK // 2))
    cdef double cycles = along.outer * (0.5 * along.length + 40.0 * job.room)
    share(context, _work, &job, along.outer, cycles, (job.room + BLOCK) * sizeof(uint64_t))
    return [contiguous_as(values, cnp.PyArray_TYPE(x)), positions]


cdef cnp.ndarray _positions(int rank, cnp.npy_intp* sizes, dtype):
    if dtype is not INT32 and dtype is not INT64:
        raise TypeError("positions are int32 or int64")
    return cnp.PyArray_EMPTY(rank, sizes, cnp.NPY_INT64 if dtype is INT64 else cnp.NPY_INT32, False)


cdef Job _job(cnp.ndarray x, Axis axis, bint largest, cnp.ndarray positions) noexcept:
    cdef Job job
    memset(&job, 0, sizeof(job))
    job.kind, job.x, job.axis, job.largest = cnp.PyArray_TYPE(x), x.data, axis, largest
    job.positions, job.is_wide = positions.data, cnp.PyArray_ITEMSIZE(positions) == 8
    return job


cdef bint _work(const void* opaque, Py_ssize_t first, Py_ssize_t end, char* scratch) noexcept nogil:
    cdef Job job = (<const Job*>opaque)[0]
    if job.kind == cnp.NPY_FLOAT32:
        _do[float](&job, -FLT_MAX, FLT_MAX, first, end, scratch)
    elif job.kind == cnp.NPY_FLOAT64:
        _do[double](&job, -DBL_MAX, DBL_MAX, first, end, scratch)
    elif job.kind == cnp.NPY_INT32:
        _do[int32_t](&job, INT32_MIN, INT32_MAX, first, end, scratch)
    elif job.kind == cnp.NPY_INT64:
        _do[int64_t](&job, INT64_MIN, INT64_MAX, first, end, scratch)
    else:
        _do[uint64_t](&job, 0, UINT64_MAX, first, end, scratch)
    return True


cdef void _do(
    const Job* job, real lowest, real highest, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil:
    cdef const real* x = <const real*>job.x
    cdef real worst = lowest if job.largest else highest
    cdef Py_ssize_t length = job.axis.length, item
    if job.k:
        for item in range(first, end):
            _top_of_row(job, x + item * length, item * job.k, <uint64_t*>scratch)
    elif job.axis.inner > 1:
        for item in range(first, end):
            _best_in_band(job, x, worst, item)
    elif job.largest:
        for item in range(first, end):
            _put(job, item, _best_in_row(True, x + item * length, length, worst))
    else:
        for item in range(first, end):
            _put(job, item, _best_in_row(False, x + item * length, length, worst))


cdef inline void _put(const Job* job, Py_ssize_t place, Py_ssize_t position) noexcept nogil:
    if job.is_wide:
        (<int64_t*>job.positions)[place] = position
    else:
        (<int32_t*>job.positions)[place] = position


cdef inline bint _beats(bint largest, real x, real other) noexcept nogil:
    return x > other if largest else x < other


cdef inline bint _may_beat(bint largest, real x, real other) noexcept nogil:
    """Or either is NaN."""
    return not (x <= other if largest else x >= other)


cdef inline bint _any_may_beat(bint largest, const real* block, real other) noexcept nogil:
    cdef int i, found = 0
    if largest:
        for i in range(BLOCK):
            found |= -_may_beat(True, block[i], other)
    else:
        for i in range(BLOCK):
            found |= -_may_beat(False, block[i], other)
    return found


cdef inline Py_ssize_t _best_in_row(
    bint largest, const real* row, Py_ssize_t length, real best
) noexcept nogil:
    cdef Py_ssize_t position = 0, start = 0, end, i
    while start < length:
        end = min(start + BLOCK, length)
        if end < start + BLOCK or _any_may_beat(largest, row + start, best):
            for i in range(start, end):
                # With masks, since a branch here could not be predicted.
                position = max(position, i & -<Py_ssize_t>_beats(largest, row[i], best))
                best = row[i] if _beats(largest, row[i], best) else best
        start = end
    return position


cdef void _best_in_band(const Job* job, const real* x, real worst, Py_ssize_t item) noexcept nogil:
    cdef real best[BAND]
    cdef int32_t positions[BAND]
    cdef Py_ssize_t inner = job.axis.inner, bands = divide_up(inner, BAND), i
    cdef Py_ssize_t column = item % bands * BAND, width = min(<Py_ssize_t>BAND, inner - column)
    cdef int32_t row
    x += item // bands * job.axis.length * inner + column
    for i in range(width):
        best[i], positions[i] = worst, 0
    for row in range(job.axis.length):
        if job.largest:
            _keep_best(True, best, positions, x + row * inner, row, width)
        else:
            _keep_best(False, best, positions, x + row * inner, row, width)
    for i in range(width):
        _put(job, item // bands * inner + column + i, positions[i])


cdef inline void _keep_best(
    bint largest, real* best, int32_t* positions, const real* x, int32_t row, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i
    cdef real old, new
    for i in range(width):
        old, new = best[i], x[i]
        positions[i] ^= (positions[i] ^ row) & -<int32_t>_beats(largest, new, old)
        best[i] = new if _beats(largest, new, old) else old


cdef void _top_of_row(
    const Job* job, const real* row, Py_ssize_t place, uint64_t* words
) noexcept nogil:
    """Collects what may beat the kth best so far, and sorts whenever the room is full."""
    cdef Py_ssize_t length = job.axis.length, seen = job.room, held = job.room, end, i
    cdef bint largest = job.largest
    cdef real bar
    for i in range(held):
        words[i] = i
    _rank(job, row, words, held)
    while seen < length:
        held, bar = job.k, row[words[job.k - 1]]
        if real is float or real is double:
            if job.is_total and bar == 0:  # the other zero may beat it
                bar = -FLT_MIN if largest else FLT_MIN
        while seen < length and held < job.room:
            end = min(seen + BLOCK, length)
            if end < seen + BLOCK or _any_may_beat(largest, row + seen, bar):
                for i in range(seen, end):
                    words[held] = i
                    held += _may_beat(largest, row[i], bar)
            seen = end
        if held > job.k:
            _rank(job, row, words, held)
    for i in range(job.k):
        (<real*>job.values)[place + i] = row[words[i]]
        _put(job, place + i, words[i])


cdef inline uint64_t _key(real x, bint largest, bint is_total) noexcept nogil:
    """As many bits as `x` has, which are lower for a better element."""
    cdef uint64_t ones = UINT32_MAX if sizeof(real) == 4 else UINT64_MAX, sign = ones // 2 + 1, key
    cdef uint32_t bits
    if real is float or real is double:
        if not is_total:
            if x != x:
                return 0 if largest else ones
            x += 0  # which makes -0 into 0
        if real is float:
            memcpy(&bits, &x, sizeof(x))
            key = bits
        else:
            memcpy(&key, &x, sizeof(x))
        key ^= sign | -<uint64_t>(key >= sign)
    else:
        key = <uint64_t>x ^ (0 if real is uint64_t else sign)
    return (key ^ -<uint64_t>largest) & ones


cdef void _rank(const Job* job, const real* row, uint64_t* words, Py_ssize_t count) noexcept nogil:
    """Put these positions in order, with the best first."""
    cdef bint largest = job.largest, is_total = job.is_total
    cdef int bits = 64 - leading_zeros(job.axis.length), spare = 32
    cdef uint64_t low = (1ULL << bits) - 1, least = 0, most = 0, key
    cdef Py_ssize_t start = 0, end, i
    if sizeof(real) == 8:
        least = UINT64_MAX
        for i in range(count):
            key = _key(row[words[i]], largest, is_total)
            least, most = min(least, key), max(most, key)
        spare = leading_zeros((most - least) | 1)
    for i in range(count):
        words[i] |= (_key(row[words[i]], largest, is_total) - least) << spare & ~low
    _sort(words, count, NULL)
    # Where the positions took some of the keys' bits, those bits settle the ties.
    while spare < bits and start < count:
        end = start + 1
        while end < count and words[end] ^ words[start] <= low:
            end += 1
        if end > start + 1:
            for i in range(start, end):
                key = (_key(row[words[i] & low], largest, is_total) - least) << spare
                words[i] = (key & low) << bits | words[i] & low
            _sort(words + start, end - start, NULL)
        start = end
    for i in range(count):
        words[i] &= low
