"""Move bytes from data files into arrays and checksum them, in one pass without the GIL."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.errno cimport EINTR, ENOMEM, errno
from libc.stdint cimport int64_t, uint8_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free, malloc
from posix.unistd cimport _SC_PAGESIZE, pread, sysconf

from csm.checkpoint.checksum cimport extend, join
from csm.system.hints cimport populate

import os
from threading import Thread


cdef extern from * nogil:
    """
    #define csm_fetch_add(counter, step) __atomic_fetch_add(counter, step, __ATOMIC_RELAXED)
    """
    Py_ssize_t csm_fetch_add(Py_ssize_t *counter, Py_ssize_t step)

cdef enum:
    CHUNK_SIZE = 512 * 1024  # read at once, and still in cache for the checksum
    PIECE_SIZE = 8 * 1024 * 1024  # taken at once by a thread
    BYTES_PER_THREAD = 2 * 1024 * 1024  # less than this does not pay for starting one
    BYTES_BETWEEN_POLLS = 64 * 1024 * 1024
    CUT_SHORT = -1

cdef uintptr_t PAGE_SIZE = sysconf(_SC_PAGESIZE)


cdef struct Piece:
    Py_ssize_t job
    int file  # negative if the bytes are in memory already
    int64_t offset
    int64_t size
    uint8_t *memory  # NULL if only the checksum is wanted
    uint32_t crc
    int failure  # an errno, or CUT_SHORT


def transfer(list jobs not None, Py_ssize_t threads, poll=None):
    """Do each job, `(file, offset, size, array)`, and return the CRCs of their bytes.

    A job reads from a file descriptor into the array, or into nothing if that is None. If `file`
    is -1, the array holds the bytes already. A CRC is None if its file ended too soon.
    `poll` is called once the other threads have started, and then now and again. It may raise.
    """
    cdef Pass work = Pass(jobs)
    helpers = []
    try:
        for _ in range(min(threads, work.size // BYTES_PER_THREAD, work.count) - 1):
            helper = Thread(target=work.advance, args=(work.size + 1,))
            try:
                helper.start()
            except RuntimeError:  # the process may have no more threads
                break
            helpers.append(helper)
        while True:
            PyErr_CheckSignals()
            if poll is not None:
                poll()
            if not work.advance(BYTES_BETWEEN_POLLS):
                break
    finally:
        csm_fetch_add(&work.claimed, work.count)
        for helper in helpers:
            helper.join()
    return work.checksums()


cdef class Pass:
    """Jobs cut into pieces, which any number of threads claim in order."""

    cdef list jobs
    cdef Piece *pieces
    cdef Py_ssize_t count, claimed
    cdef int64_t size

    def __cinit__(self, list jobs):
        cdef Py_ssize_t job, capacity = 1
        cdef int64_t offset, size, done, step
        cdef uint8_t *memory
        self.jobs = jobs  # keeps the arrays alive
        for _, _, size, _ in jobs:
            if size < 0:
                raise ValueError("a job's size is negative")
            capacity += size // PIECE_SIZE + 2
        self.pieces = <Piece *>calloc(capacity, sizeof(Piece))
        if self.pieces == NULL:
            raise MemoryError()
        for job, (file, offset, size, array) in enumerate(jobs):
            memory = NULL if array is None else address_of(array, size)
            self.size += size
            done = 0
            while done < size:
                step = min(size - done, <int64_t>PIECE_SIZE)
                if step < size - done:
                    # Cutting at round addresses keeps two threads from faulting in one huge page.
                    step -= (<uintptr_t>memory + <uintptr_t>done) % <uintptr_t>PIECE_SIZE
                self.pieces[self.count] = Piece(job, file, offset + done, step, NULL, 0, 0)
                if memory:
                    self.pieces[self.count].memory = &memory[done]
                self.count += 1
                done += step

    def __dealloc__(self):
        free(self.pieces)

    def advance(self, int64_t budget):
        """Work through about `budget` bytes. False once no piece is left."""
        cdef Py_ssize_t index = 0
        with nogil:
            while budget > 0:
                index = csm_fetch_add(&self.claimed, 1)
                if index >= self.count:
                    break
                self.pieces[index].failure = move(&self.pieces[index])
                budget -= self.pieces[index].size
        return index < self.count

    cdef list checksums(self):
        cdef list crcs = [0] * len(self.jobs)
        cdef Piece piece
        for piece in self.pieces[:self.count]:
            if piece.failure > 0:
                raise OSError(piece.failure, os.strerror(piece.failure))
            if piece.failure == CUT_SHORT or crcs[piece.job] is None:
                crcs[piece.job] = None
            else:
                crcs[piece.job] = join(crcs[piece.job], piece.crc, piece.size)
        return crcs


cdef uint8_t *address_of(array, int64_t size) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef uint8_t *address = <uint8_t *>view.buf
    cdef bint fits = view.len == size
    PyBuffer_Release(&view)
    if not fits:
        raise ValueError(f"an array does not have the {size} bytes of its job")
    return address


cdef int move(Piece *piece) noexcept nogil:
    if piece.file < 0:
        piece.crc = extend(0, piece.memory, piece.size)
        return 0
    if piece.memory:
        return read_piece(piece, NULL)
    cdef uint8_t *scratch = <uint8_t *>malloc(CHUNK_SIZE)
    cdef int failure = read_piece(piece, scratch) if scratch else ENOMEM
    free(scratch)
    return failure


cdef int read_piece(Piece *piece, uint8_t *scratch) noexcept nogil:
    cdef int64_t done = 0, wanted, got
    cdef uint8_t *chunk = scratch
    while done < piece.size:
        wanted = min(piece.size - done, <int64_t>CHUNK_SIZE)
        if not scratch:
            chunk = piece.memory + done
            fault_in(chunk, wanted)
        got = pread(piece.file, chunk, wanted, piece.offset + done)
        if got > 0:
            piece.crc = extend(piece.crc, chunk, got)
            done += got
        elif got == 0:
            return CUT_SHORT
        elif errno != EINTR:
            return errno
    return 0


cdef void fault_in(uint8_t *memory, size_t size) noexcept nogil:
    """One system call for a run of fresh pages is cheaper than a fault on each."""
    cdef uintptr_t slack = <uintptr_t>memory & (PAGE_SIZE - 1)
    if size >= 4 * PAGE_SIZE:
        populate(memory - slack, size + slack)
