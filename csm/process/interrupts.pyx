"""Put off Python's signal handlers, such as Ctrl-C's, while state is part way through a change."""

from posix.signal cimport sigaction, sigaction_t

from csm.process.limits cimport coarse_clock

import _signal
from threading import current_thread, main_thread

# Long enough for a loop inside a training step to end, and short enough to feel prompt.
cdef double PATIENCE_SECONDS = 0.25
cdef object _handler_of = _signal.getsignal
cdef tuple _SIGNALS = tuple(_signal.valid_signals())


cdef class SignalsHeld:
    """A context manager. A signal's handler runs at the end, or when the signal comes again.

    It is compiled so that no handler can run in the middle of its own work.
    """

    cdef dict handlers, waiting
    cdef bint is_holding
    cdef double first_arrival

    def __enter__(self):
        self.handlers, self.waiting, self.is_holding = {}, {}, True
        if current_thread() is not main_thread():  # no handler runs on any other
            return self
        try:
            for number in _SIGNALS:
                if callable(handler := _handler_of(number)):
                    self.handlers[number] = handler
                    _set_handler(number, self)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            self._restore(list(self.handlers))
        finally:
            self.is_holding = False
            self.deliver()

    def __call__(self, number, frame):
        if self.is_holding and number not in self.waiting:
            if not self.waiting:
                self.first_arrival = coarse_clock()
            self.waiting[number] = frame
            return
        if number in self.waiting:
            self.handlers[number](number, self.waiting.pop(number))
        self.handlers[number](number, frame)

    @property
    def is_overdue(self):
        return bool(self.waiting) and coarse_clock() > self.first_arrival + PATIENCE_SECONDS

    def deliver(self):
        """Run the handlers of the signals that have come so far."""
        if self.waiting:
            number, frame = self.waiting.popitem()
            try:
                self.deliver()
            finally:
                self.handlers[number](number, frame)

    cdef _restore(self, list numbers):
        """Setting a handler may run another, which has been restored already, and so raise."""
        try:
            while numbers:
                if _handler_of(numbers[-1]) is self:
                    _set_handler(numbers[-1], self.handlers[numbers[-1]])
                numbers.pop()
        except BaseException:
            self._restore(numbers)
            raise


cdef _set_handler(int number, handler):
    """Python's handler only. What the system does with the signal stays as the host set it."""
    cdef sigaction_t action
    sigaction(number, NULL, &action)
    try:
        _signal.signal(number, handler)
    finally:
        sigaction(number, &action, NULL)
