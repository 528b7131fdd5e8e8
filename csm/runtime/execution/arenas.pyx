"""The memory in which a call keeps its intermediate tensors, and what a model holds of it idle."""

from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap

from csm.system.hints cimport prefer_huge_pages

cdef enum:
    _IDLE_BUDGET = 128 << 20
    SMALLEST = 64 << 10
    WORTH_HUGE_PAGES = 4 << 20

IDLE_BUDGET = _IDLE_BUDGET


cdef class Arena:
    """It is mapped, since `malloc` may keep what a thread has freed for that thread alone."""

    def __cinit__(self, Py_ssize_t size):
        cdef int flags = MAP_PRIVATE | MAP_ANONYMOUS
        cdef void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0)
        if memory == MAP_FAILED:
            raise MemoryError(f"there is no room for {size} bytes of intermediate tensors")
        self.memory, self.size = <char*>memory, size
        if size >= WORTH_HUGE_PAGES:
            prefer_huge_pages(memory, size)

    def __dealloc__(self):
        if self.memory != NULL:
            munmap(self.memory, self.size)


cdef class ArenaPool:
    """Keeps the most recently used arenas that fit in `IDLE_BUDGET` bytes."""

    def __cinit__(self):
        self.idle = []

    cdef Arena take(self, Py_ssize_t size):
        """The smallest that will do, so that a small call does not hold up a large arena."""
        cdef Py_ssize_t index, best = -1
        for index in range(len(self.idle)):
            if size <= _size_at(self.idle, index) and (
                best < 0 or _size_at(self.idle, index) <= _size_at(self.idle, best)
            ):
                best = index
        if best >= 0:
            self.idle_bytes -= _size_at(self.idle, best)
            return self.idle.pop(best)
        if self.idle:  # the new one takes its place, so there are no more arenas than callers
            self.idle_bytes -= (<Arena>self.idle.pop()).size
            # Shapes that have grown once tend to go on growing. Untouched pages cost nothing.
            size = max(size, min(size + size // 2, <Py_ssize_t>_IDLE_BUDGET))
        return Arena.__new__(Arena, max(size, <Py_ssize_t>SMALLEST))

    cdef give_back(self, Arena arena):
        if arena.size <= _IDLE_BUDGET:
            self.idle.append(arena)
            self.idle_bytes += arena.size
        while self.idle_bytes > _IDLE_BUDGET:
            self.idle_bytes -= (<Arena>self.idle.pop(0)).size


cdef inline Py_ssize_t _size_at(list arenas, Py_ssize_t index):
    return (<Arena>arenas[index]).size
