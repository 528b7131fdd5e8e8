"""What one call may use: its model's state, an arena, memory up to a limit, and time."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from csm.process.limits cimport coarse_clock

import math

import numpy as np

from csm.process import limits
from csm.system.cgroups import machine_memory
from csm.dtypes import check_rank
from csm.errors import Code, Error
from csm.process.interrupts import SignalsHeld
from csm.runtime.execution.plan_budget import PlanBudget

cdef enum:
    # A tensor that would fit even with the widest elements needs no exact count.
    WIDEST_ELEMENT = 16
    FEW_AXES = 8

cdef double SECONDS_BETWEEN_POLLS = 0.05
cdef long long _MACHINE_MEMORY = machine_memory()


cdef class Environment:
    """What the calls into one model share."""

    def __init__(self, resources, files, Pool pool, timeout=None, memory_limit=None):
        self.resources, self.files, self.pool = resources, files, pool
        self.arenas, self.plan_budget = ArenaPool(), PlanBudget()
        self.timeout = INFINITY if timeout is None else timeout
        self.memory_limit = min(memory_limit or limits.USABLE_MEMORY, 1 << 62)
        self.counts_strings = memory_limit is not None

    def limit_calls(self, double seconds):
        """Lower the timeout from now on, so that loading can have had a longer one."""
        self.timeout = min(self.timeout, seconds)

    def limits(self):
        """For work outside any call."""
        return limits.Limits(self.timeout, self.memory_limit)


cdef class Context:
    """Another thread may set `cancelled`.

    `tracer` is told each step and its start and end, and `on_plan` each plan's planner and inputs.
    """

    def __cinit__(self, Environment environment not None, double timeout=INFINITY):
        cdef double now = coarse_clock()
        self.environment = environment
        self.deadline = now + min(timeout, environment.timeout)
        self.next_poll = min(now + SECONDS_BETWEEN_POLLS, self.deadline)

    @property
    def resources(self):
        return self.environment.resources

    @property
    def files(self):
        return self.environment.files

    @property
    def pool(self):
        return self.environment.pool

    def limits(self):
        """What is left of the call's time and memory."""
        room = self.environment.memory_limit - self.bytes_held
        return limits.Limits(self.deadline - coarse_clock(), room)

    def reserve(self, shape, dtype):
        cdef double estimate = WIDEST_ELEMENT
        if len(shape) <= FEW_AXES:
            for extent in shape:
                estimate *= <double>extent if -(1 << 62) < extent < 1 << 62 else INFINITY
            if 0 <= estimate <= self.environment.memory_limit - self.bytes_held:
                return
        check_rank(len(shape))
        size = math.prod([int(extent) for extent in shape]) * np.dtype(dtype).itemsize
        if self.bytes_held + size > self.environment.memory_limit:
            raise self._exhausted(size)

    cpdef poll(self):
        cdef double now = coarse_clock()
        if self.cancelled:
            raise Error(Code.CANCELLED, "the call was cancelled")
        if now >= self.deadline:
            raise Error(Code.DEADLINE_EXCEEDED, "the timeout has passed")
        self.next_poll = min(now + SECONDS_BETWEEN_POLLS, self.deadline)
        limits.poll()  # constants are folded in a context that has no deadline of its own
        PyErr_CheckSignals()

    cdef bint has_limits(self) noexcept:
        return self.deadline != INFINITY or self.environment.memory_limit != _MACHINE_MEMORY

    cdef int charge(self, long long size) except -1:
        """Count memory that the call now holds or, if negative, has let go."""
        if size > 0 and self.bytes_held + size > self.environment.memory_limit:
            raise self._exhausted(size)
        self.bytes_held += size
        return 0

    cdef begin_writing(self):
        """From here to `end_writing`, neither Ctrl-C nor a `save` comes between two writes."""
        held = SignalsHeld().__enter__()
        try:
            self.resources.turnstile.begin_writing(self.poll)
        except BaseException:
            held.__exit__()
            raise
        self.held_signals = held

    cdef end_writing(self):
        held, self.held_signals = self.held_signals, None
        try:
            self.resources.turnstile.end_writing()
        finally:
            held.__exit__()

    def _exhausted(self, size):
        limit = self.environment.memory_limit
        message = f"{size} more bytes, beside {self.bytes_held} in use, pass the limit of {limit}"
        return Error(Code.RESOURCE_EXHAUSTED, message)
