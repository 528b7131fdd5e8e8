# distutils: extra_compile_args = -ftree-vectorize -ffp-contract=off -fno-trapping-math
# cython: boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
"""Greedy non-maximum suppression.

All classes share one queue, best first, so the work ends as soon as there are enough boxes in all.
"""

cimport numpy as cnp
from libc.math cimport expf
from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from csm.ops.sharing cimport share

import numpy as np

from csm.errors import unimplemented

cnp.import_array()

cdef enum:
    BLOCK = 32  # too many for the compiler to unroll, so that it uses vectors


cdef struct Kept:  # a block of one class's chosen boxes, laid out to be compared all at once
    float[BLOCK] top, left, bottom, right, area


cdef struct Box:
    float top, left, bottom, right, area


cdef struct Job:
    const float* table
    const float* scores
    Py_ssize_t count, classes, box_classes, most, most_per_class
    bint holds_overlaps
    float overlap_limit, score_floor, sigma
    int* chosen
    int* labels
    float* chosen_scores
    int* totals


def suppress(
    context, table, scores, int64_t most, int64_t most_per_class, float overlap_limit,
    float score_floor, float sigma=0,
):
    """For each image, the chosen boxes' indices, classes and scores, and how many they are.

    `scores` are by image, box and class. `table` has corners by image, box and class (or one class
    for all), or else is one image's matrix of overlaps. With a positive `sigma`, an overlap lowers
    a box's score instead of removing the box.
    """
    cdef Job job
    cdef cnp.ndarray boxes = np.ascontiguousarray(table, "f4")
    cdef cnp.ndarray points = np.ascontiguousarray(scores, "f4")
    cdef Py_ssize_t images
    images, job.count, job.classes = scores.shape
    job.holds_overlaps = boxes.ndim == 2
    job.box_classes = 1 if job.holds_overlaps else table.shape[2]
    if job.holds_overlaps:
        fits = (images, job.classes, *table.shape) == (1, 1, job.count, job.count)
    else:
        fits = table.shape in [(images, job.count, n, 4) for n in (1, job.classes)]
    if not fits:
        raise ValueError("each score needs one box")
    cdef Py_ssize_t candidates = job.count * job.classes
    if candidates > UINT32_MAX:
        raise unimplemented(f"an image has {candidates} scores; the most is {UINT32_MAX}")
    job.most_per_class = max(min(most_per_class, most, job.count), 0)
    job.most = max(min(most, job.most_per_class * job.classes), 0)
    cdef cnp.ndarray chosen = np.zeros((images, job.most), "i4"), labels = chosen.copy()
    cdef cnp.ndarray best = np.zeros((images, job.most), "f4"), totals = np.zeros(images, "i4")
    job.table, job.scores = <float*>boxes.data, <float*>points.data
    job.overlap_limit, job.score_floor, job.sigma = overlap_limit, score_floor, sigma
    job.chosen, job.labels, job.totals = <int*>chosen.data, <int*>labels.data, <int*>totals.data
    job.chosen_scores = <float*>best.data
    scratch_bytes = 12 * candidates + 8 + job.classes * (4 + _blocks(&job) * sizeof(Kept))
    cycles = <double>images * (10 * candidates + <double>job.most * job.most_per_class)
    share(context, _suppress_images, &job, images if job.most else 0, cycles, scratch_bytes)
    return chosen, labels, best, totals


cdef inline Py_ssize_t _blocks(const Job* job) noexcept nogil:
    return (job.most_per_class + BLOCK - 1) // BLOCK


cdef bint _suppress_images(
    const void* job, Py_ssize_t first, Py_ssize_t end, char* scratch
) noexcept nogil:
    cdef Py_ssize_t image
    for image in range(first, end):
        (<const Job*>job).totals[image] = _suppress_image((<const Job*>job)[0], image, scratch)
    return True


cdef Py_ssize_t _suppress_image(Job job, Py_ssize_t image, char* scratch) noexcept nogil:
    cdef Py_ssize_t candidates = job.count * job.classes, label, box, size, total = 0
    cdef uint64_t* heap = <uint64_t*>scratch
    # For a box whose score has been lowered: by how many of those chosen in its class.
    cdef int* compared = <int*>(heap + candidates + 1)
    cdef int* tallies = compared + candidates
    cdef Kept* all_kept = <Kept*>(tallies + job.classes)
    cdef const float* scores = job.scores + image * candidates
    cdef const float* corners = job.table + 4 * image * job.count * job.box_classes
    cdef int* chosen = job.chosen + image * job.most
    cdef Kept* kept
    cdef Box shape
    cdef uint32_t place
    cdef float score, lowered
    size = _enqueue(heap, &job, scores)
    for label in range(job.classes):
        tallies[label] = 0
    for box in range(candidates if job.sigma > 0 else 0):
        compared[box] = 0
    while size and total < job.most:
        place, score = ~<uint32_t>heap[0], _score_in(heap[0])
        label, box = place // <uint32_t>job.count, place % <uint32_t>job.count
        kept, lowered = all_kept + label * _blocks(&job), job.score_floor
        if job.holds_overlaps:
            if not _is_covered(job.table + box * job.count, chosen, total, job.overlap_limit):
                lowered = score
        elif tallies[label] < job.most_per_class:
            shape = _box(corners + 4 * (box * job.box_classes + label % job.box_classes))
            if job.sigma > 0:
                lowered = _decayed(&job, score, shape, kept, compared[place], tallies[label])
            elif not _overlaps_any(shape, kept, tallies[label], job.overlap_limit):
                lowered = score
        if lowered == score:
            if not job.holds_overlaps:
                _keep(kept, tallies[label], shape)
            chosen[total], job.labels[image * job.most + total] = box, label
            job.chosen_scores[image * job.most + total] = score
            total, tallies[label] = total + 1, tallies[label] + 1
        if lowered != score and lowered > job.score_floor:
            heap[0], compared[place] = _key(lowered, place), tallies[label]
        else:
            size -= 1
            heap[0], heap[size] = heap[size], 0
        _sift_down(heap, size, 0)
    return total


cdef Py_ssize_t _enqueue(uint64_t* heap, const Job* job, const float* scores) noexcept nogil:
    """How many scores pass the floor. Their heap is followed by a 0."""
    cdef Py_ssize_t box, label, size = 0, count = job.count, classes = job.classes
    for box in range(count):
        for label in range(classes):
            heap[size] = _key(scores[box * classes + label], label * count + box)
            size += scores[box * classes + label] > job.score_floor
    heap[size] = 0
    for box in range(size // 2 - 1, -1, -1):
        _sift_down(heap, size, box)
    return size


cdef inline uint64_t _key(float score, uint32_t place) noexcept nogil:
    """Greater for a higher score, and then for an earlier class and box."""
    cdef uint32_t bits
    score += <float>0  # which makes -0 equal to 0
    memcpy(&bits, &score, 4)
    return <uint64_t>(bits ^ (-(bits >> 31) | 0x80000000U)) << 32 | <uint32_t>~place


cdef inline float _score_in(uint64_t key) noexcept nogil:
    cdef uint32_t bits = key >> 32
    cdef float score
    bits ^= ((bits >> 31) - 1) | 0x80000000U
    memcpy(&score, &bits, 4)
    return score


cdef inline void _sift_down(uint64_t* heap, Py_ssize_t size, Py_ssize_t parent) noexcept nogil:
    cdef Py_ssize_t child = 2 * parent + 1
    cdef uint64_t key = heap[parent]
    while child < size:
        child += heap[child + 1] > heap[child]
        if heap[child] < key:
            break
        heap[parent], parent, child = heap[child], child, 2 * child + 1
    heap[parent] = key


cdef inline Box _box(const float* corners) noexcept nogil:
    """They may come in either order."""
    return Box(
        min(corners[0], corners[2]), min(corners[1], corners[3]),
        max(corners[0], corners[2]), max(corners[1], corners[3]),
        abs((corners[2] - corners[0]) * (corners[3] - corners[1])),
    )


cdef inline void _keep(Kept* kept, Py_ssize_t index, Box box) noexcept nogil:
    cdef int i
    kept += index // BLOCK
    for i in range(index % BLOCK, BLOCK):  # the rest of the block repeats it, to no effect
        kept.top[i], kept.left[i], kept.area[i] = box.top, box.left, box.area
        kept.bottom[i], kept.right[i] = box.bottom, box.right


cdef inline float _overlap(Box box, const Kept* kept, int i) noexcept nogil:
    """Their intersection over their union."""
    cdef float zero = 0
    cdef float height = max(min(box.bottom, kept.bottom[i]) - max(box.top, kept.top[i]), zero)
    cdef float width = max(min(box.right, kept.right[i]) - max(box.left, kept.left[i]), zero)
    cdef float ratio = height * width / (box.area + kept.area[i] - height * width)
    return zero if (box.area <= 0) | (kept.area[i] <= 0) else ratio


cdef bint _overlaps_any(Box box, const Kept* kept, Py_ssize_t count, float limit) noexcept nogil:
    cdef Py_ssize_t block
    cdef int i, found = 0
    for block in range((count + BLOCK - 1) // BLOCK):
        for i in range(BLOCK):
            found |= _overlap(box, kept + block, i) > limit
        if found:
            return True
    return False


cdef float _decayed(
    const Job* job, float score, Box box, const Kept* kept, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    cdef float overlap, decay = -0.5 / job.sigma
    cdef Py_ssize_t i
    for i in range(end - 1, first - 1, -1):
        overlap = _overlap(box, kept + i // BLOCK, i % BLOCK)
        if overlap != 0:
            score *= expf(decay * overlap * overlap)
        if score <= job.score_floor:
            break
    return score


cdef bint _is_covered(
    const float* overlaps, const int* chosen, Py_ssize_t count, float limit
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if overlaps[chosen[i]] > limit:
            return True
    return False
