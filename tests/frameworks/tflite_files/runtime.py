"""Asks TensorFlow Lite Micro itself. It aborts or hangs on some files, so each gets a process of its own."""

import os
import re
import signal
import subprocess
import sys
from typing import NamedTuple


class Arena(NamedTuple):
    total: int
    head: int


def arenas(paths, invoke=True, sizes=None):
    """For each file its arena, or else the runtime's words on why it can't run it."""
    sized = [f"{size}:{path}" for size, path in zip(sizes or [2**25] * len(paths), paths, strict=True)]
    done = subprocess.run(
        [sys.executable, __file__, str(invoke), *sized], capture_output=True, text=True, timeout=300, check=True
    )
    reports = done.stderr.split("\f")[1:]
    assert len(reports) == len(paths)
    found = [re.search(r"allocation total (\d+) bytes.*?allocation head (\d+) bytes", each, re.S) for each in reports]
    return [Arena(*map(int, match.groups())) if match else each for match, each in zip(found, reports, strict=True)]


def _report(invoke, sized):
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    for size, path in (each.split(":", 1) for each in sized):
        os.write(2, b"\f")
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        try:
            signal.alarm(10)
            interpreter = Interpreter.from_file(path, arena_size=int(size))
            if invoke:
                interpreter.invoke()
            interpreter.print_allocations()
        finally:
            os._exit(0)


if __name__ == "__main__":
    _report(sys.argv[1] == "True", sys.argv[2:])
