"""Times processes and calls. Rivals take turns, so that a slow spell of the machine falls on all of them."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

Command = Sequence[str]

CNNCALC = str(Path(sys.executable).with_name("cnncalc"))

# A child's peak memory counts the process that started it, so a small one stands between.
_PROBE = """
import os, sys, time
silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence), 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(bool(status))
"""


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int


def cnncalc_command(arguments: str) -> Command:
    return [CNNCALC, *arguments.split()]


def run_process(command: Command) -> Usage:
    """A process that fails stops the benchmark, since a refusal is quick."""
    done = subprocess.run([sys.executable, "-S", "-c", _PROBE, *command], capture_output=True, encoding="utf-8")
    if done.returncode:
        raise SystemExit(f"{done.stderr[-2000:]}failed: {' '.join(command[:10])}")
    seconds, peak = done.stdout.split()
    return Usage(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024))


def in_turns(commands: Mapping[str, Command], turns: int, repeat_for: float = 0) -> dict[str, Usage]:
    """Each one's median time and highest peak. Within a turn, a quick command is repeated for `repeat_for` seconds."""
    runs: dict[str, list[Usage]] = {name: [] for name in commands}
    for _ in range(turns):
        for name, command in commands.items():
            end = time.perf_counter() + repeat_for
            runs[name].append(run_process(command))
            while time.perf_counter() < end:
                runs[name].append(run_process(command))
    return {name: _typical(each) for name, each in runs.items()}


def _typical(runs: Sequence[Usage]) -> Usage:
    return Usage(median(run.seconds for run in runs), max(run.peak_bytes for run in runs))


def calls_in_turns(calls: Sequence[Callable[[], object]], turns: int) -> list[float]:
    """Each one's median time in this process."""
    times = [[_median_time(call) for call in calls] for _ in range(turns)]
    return [median(each) for each in zip(*times, strict=True)]


def time_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _median_time(call: Callable[[], object]) -> float:
    time.sleep(0.15)  # the other side's idle threads spin for a while
    times = [time_call(call)]
    while sum(times) < (0.5 if len(times) < 2 else 0.05):
        times.append(time_call(call))
    return median(times)


@contextmanager
def scratch_folder() -> Iterator[None]:
    """Work in an empty folder, away from the checkout and its lint settings."""
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)
