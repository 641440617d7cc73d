"""Samples the stacks of the Python that imports it at start. `runtimes.rs` has the format.

cProfile would inflate small functions, and pytest-benchmark turns it off while it times.
"""

from __future__ import annotations

import atexit
import os
import signal
import sys
import time
from collections.abc import Callable
from types import FrameType

FOLDER = os.path.dirname(__file__)
PERIOD = 0.00025
IDLE_PERIOD = 0.002
# A service, or a forked worker, may end without running its exit handlers.
WRITE_EVERY_NS = 200_000_000
MAX_DEPTH = 128

frames: dict[tuple[int, int], str] = {}
# Kept alive, so that their ids stay their own.
codes: list[object] = []
stacks: dict[tuple[str, ...], list[int]] = {}
# Each thread's CPU time when the last sample ended.
clocks: dict[int, int] = {}
written_at = 0


def describe(frame: FrameType) -> str:
    code = frame.f_code
    key = (id(code), frame.f_lasti)
    if key not in frames:
        name = getattr(code, "co_qualname", code.co_name)
        module = frame.f_globals.get("__name__")
        frames[key] = f"{module}.{name}\t{code.co_filename}\t{frame.f_lineno}"
        codes.append(code)
    return frames[key]


def record(frame: FrameType | None, weight: int) -> None:
    # Python looks for signals as a function starts, when the time was still its caller's.
    if frame and frame.f_back and frame.f_lineno == frame.f_code.co_firstlineno:
        frame = frame.f_back
    stack: list[str] = []
    while frame and len(stack) < MAX_DEPTH:
        stack.append(describe(frame))
        frame = frame.f_back
    totals = stacks.setdefault(tuple(stack), [0, 0])
    totals[0] += weight
    totals[1] += 1


def sample(_: int, interrupted: FrameType | None) -> None:
    main, busy = None, 0
    for thread, frame in sys._current_frames().items():
        now = time.clock_gettime_ns(time.pthread_getcpuclockid(thread))
        used = now - clocks.get(thread, now)
        clocks[thread] = now
        if frame.f_code is sample.__code__:
            main = thread
        if used > 0:
            record(interrupted if thread == main else frame, used)
            busy += used
    if time.monotonic_ns() - written_at > WRITE_EVERY_NS:
        write()
    if main:
        clocks[main] = time.thread_time_ns()
    signal.setitimer(signal.ITIMER_REAL, PERIOD if busy > PERIOD * 0.5e9 else IDLE_PERIOD)


def write() -> None:
    global written_at
    with open(f"{FOLDER}/{os.getpid()}.stacks", "a", encoding="utf-8", errors="replace") as file:
        for stack, (weight, samples) in stacks.items():
            print(time.monotonic(), weight, samples, *stack, sep="\t", file=file)
    stacks.clear()
    written_at = time.monotonic_ns()


def start() -> None:
    stacks.clear()
    clocks.clear()
    signal.signal(signal.SIGALRM, sample)
    signal.siginterrupt(signal.SIGALRM, False)
    signal.setitimer(signal.ITIMER_REAL, PERIOD)


def stop() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    write()


def restart_in_child() -> None:
    # That one is about to become another program, which the timer would end.
    if sys._getframe(1).f_globals.get("__name__") != "subprocess":
        start()


def without_timer(execute: Callable[..., object]) -> Callable[..., object]:
    def execute_without_timer(*arguments: object) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        execute(*arguments)

    return execute_without_timer


def import_the_hidden_one() -> None:
    sys.path.remove(FOLDER)
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours


import_the_hidden_one()
# A thread that never blocks holds up the samples for this long.
sys.setswitchinterval(PERIOD)
os.register_at_fork(after_in_child=restart_in_child)
for launcher in ("execv", "execve"):
    setattr(os, launcher, without_timer(getattr(os, launcher)))
atexit.register(stop)
start()
