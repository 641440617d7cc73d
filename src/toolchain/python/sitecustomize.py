"""Samples the stacks of the Python that imports it at start. `runtimes.rs` has the format.

cProfile would inflate small functions, and pytest-benchmark turns it off while it times.
"""

from __future__ import annotations

import atexit
import gc
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType

FOLDER = os.path.dirname(__file__)
PERIOD = 0.00025
SHORTEST_PAUSE = 0.00002
IDLE_PERIOD = 0.002
# A service may end without running its exit handlers.
WRITE_EVERY_NS = 200_000_000
MAX_DEPTH = 128
with open(f"{FOLDER}/only", encoding="utf-8") as only_file:
    ONLY = only_file.read()

frames: dict[tuple[int, int], str] = {}
# Kept alive, so that their ids stay their own.
codes: list[object] = []
stacks: dict[tuple[str, ...], list[str]] = {}
# Each thread's CPU time when the last sample ended.
clocks: dict[int, int] = {}
written_at = 0
pause = PERIOD
is_sampling = False
chance = random.Random()


def describe(frame: FrameType) -> str:
    code = frame.f_code
    key = (id(code), frame.f_lasti)
    if key not in frames:
        name = getattr(code, "co_qualname", code.co_name)
        module = frame.f_globals.get("__name__")
        frames[key] = f"{module}.{name}\t{code.co_filename}\t{frame.f_lineno}"
        codes.append(code)
    return frames[key]


def times_another_benchmark(frame: FrameType) -> bool:
    """pyperf runs all of a script's benchmarks, each through this method of its task."""
    if frame.f_code.co_name != "_compute_values":
        return False
    return bool(getattr(frame.f_locals.get("self"), "name", ONLY) != ONLY)


def record(frame: FrameType | None, at: int, weight: int) -> None:
    # Python looks for signals as a function starts, when the time was still its caller's.
    if frame and frame.f_back and frame.f_lineno == frame.f_code.co_firstlineno:
        frame = frame.f_back
    stack: list[str] = []
    while frame and len(stack) < MAX_DEPTH:
        if ONLY and times_another_benchmark(frame):
            return
        stack.append(describe(frame))
        frame = frame.f_back
    stacks.setdefault(tuple(stack), []).append(f"{at}:{weight}")


def frames_of_threads() -> dict[int, FrameType]:
    """Python 3.11 can deadlock if it collects garbage in this call (CPython issue 106883)."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return sys._current_frames()
    finally:
        if was_enabled:
            gc.enable()


def on_alarm(_: int, interrupted: FrameType | None) -> None:
    global is_sampling
    if not is_sampling:
        is_sampling = True
        try:
            sample(interrupted)
        finally:
            is_sampling = False
        set_alarm(repeats=threading.active_count() > 1)


def set_alarm(repeats: bool) -> None:
    """An alarm that comes just before the main thread waits for another does not wake it."""
    signal.setitimer(signal.ITIMER_REAL, pause, IDLE_PERIOD if repeats else 0)


def sample(interrupted: FrameType | None) -> None:
    global pause
    main, busy, at = None, 0, time.monotonic_ns()
    for thread, frame in frames_of_threads().items():
        try:
            now = time.clock_gettime_ns(time.pthread_getcpuclockid(thread))
        except OSError:  # It has just ended.
            continue
        used = now - clocks.get(thread, now)
        clocks[thread] = now
        if frame.f_code is frames_of_threads.__code__:
            main = thread
        if used > 0:
            record(interrupted if thread == main else frame, at, used)
            busy += used
    if time.monotonic_ns() - written_at > WRITE_EVERY_NS:
        write()
    if main:
        clocks[main] = time.thread_time_ns()
    # A sample waits for a call into C to end, so a fixed pause would fall into step with a loop.
    is_busy = busy > min(pause, PERIOD) * 0.5e9
    pause = SHORTEST_PAUSE + chance.expovariate(1 / PERIOD) if is_busy else IDLE_PERIOD


def write() -> None:
    global written_at
    with open(f"{FOLDER}/{os.getpid()}.stacks", "a", encoding="utf-8", errors="replace") as file:
        for stack, samples in stacks.items():
            file.write("\t".join((" ".join(samples), *stack)) + "\n")
    stacks.clear()
    written_at = time.monotonic_ns()


def start() -> None:
    stacks.clear()
    clocks.clear()
    signal.signal(signal.SIGALRM, on_alarm)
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


def after_stopping(leave: Callable[[int], object]) -> Callable[[int], object]:
    def stop_and_leave(status: int) -> None:
        try:
            stop()
        finally:
            leave(status)

    return stop_and_leave


def waking_main(start_thread: Callable[..., object]) -> Callable[..., object]:
    def start_and_wake_main(thread: threading.Thread) -> object:
        # Only the main thread takes samples, so its wait for this one must be interrupted.
        signal.siginterrupt(signal.SIGALRM, True)
        set_alarm(repeats=True)
        return start_thread(thread)

    return start_and_wake_main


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
for owner, name, wrap in (
    (os, "execv", without_timer),
    (os, "execve", without_timer),
    (os, "_exit", after_stopping),
    (threading.Thread, "start", waking_main),
):
    setattr(owner, name, wrap(getattr(owner, name)))
atexit.register(stop)
start()
