"""Run numbered cases in a child process, and report those that crash, hang, swell or raise."""

import faulthandler
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from multiprocessing import get_context
from pathlib import Path

IS_SANITIZED = "ASAN_OPTIONS" in os.environ
HANG_SECONDS = 60 if IS_SANITIZED else 10
MOST_GROWTH_BYTES = 1 << 30
# AddressSanitizer's heap grows slower as it is used.
CASES_PER_PROCESS = 600 if IS_SANITIZED else 5000
# On a disk, copying the models takes longer than running them.
SCRATCH = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def run_cases(fuzzer, first, count, seconds=float("inf"), report=print):
    """Gives how many ran. A case's number is its seed, and `report` is told of each fault."""
    fuzzer.seeds()
    processes, stop, number = get_context("fork"), time.monotonic() + seconds, first
    while number < first + count and time.monotonic() < stop:
        receiver, sender = processes.Pipe(duplex=False)
        numbers = range(number, min(first + count, number + CASES_PER_PROCESS))
        with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch, receiver:
            arguments = fuzzer, numbers, stop, Path(scratch, "model"), sender
            child = processes.Process(target=_work, args=arguments)
            child.start()
            sender.close()
            subject = "?"
            for started, subject, fault in _messages(receiver):
                number = started + 1
                if fault:
                    report(f"case {started} ({subject}): {fault}")
            child.join()
        if child.exitcode:
            fate = "hangs" if child.exitcode == -signal.SIGPROF else f"exits with {child.exitcode}"
            report(f"case {number - 1} ({subject}): {fate}")
    return number - first


def _messages(receiver):
    try:
        while True:
            yield receiver.recv()
    except EOFError:
        return


def _work(fuzzer, numbers, stop, folder, sender):
    if not IS_SANITIZED:  # which keeps taking addresses
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 8 * MOST_GROWTH_BYTES,) * 2)
    faulthandler.register(signal.SIGPROF, sys.__stderr__, chain=True)
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115 - models may print
    ceiling, subject = _peak_bytes() + MOST_GROWTH_BYTES, "?"

    def note(name, _):
        nonlocal subject
        sender.send((number, subject := name, None))

    for number in numbers:
        if time.monotonic() >= stop:
            return
        note("?", None)
        # Processor time, so that a busy machine does not look like a hang.
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            fuzzer.try_one(random.Random(number), folder, note)
        except Exception as error:
            sender.send((number, subject, _describe(error)))
        if _peak_bytes() > ceiling:
            sender.send((number, subject, f"takes {_peak_bytes() >> 20} MB"))
            return


def _describe(error):
    cause = error
    while cause.__context__:
        cause = cause.__context__
    frame = traceback.extract_tb(cause.__traceback__)[-1]
    return f"{Path(frame.filename).name}:{frame.lineno}: {error!a:.300}"


def _peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
