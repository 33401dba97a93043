"""Spreads a long list over the machine's cores, keeping its order."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing import get_context
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
R = TypeVar("R")

_MOST_PROCESSES = 8


def mapped(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """As `map`, on Linux. The processes take turns, and a full pipe stops any from running far ahead.

    What a worker leaves undone, for whatever reason, this process does itself, so errors are raised in order.
    """
    count = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    context = get_context("fork")
    pipes: dict[int, Connection] = {}
    workers = []
    try:
        with suppress(OSError):  # no more processes are allowed
            for turn in range(1, count):
                receiver, sender = context.Pipe(duplex=False)
                worker = context.Process(target=_work, args=(function, items[turn::count], receiver, sender))
                with sender:
                    worker.start()
                pipes[turn] = receiver
                workers.append(worker)
        for index, item in enumerate(items):
            try:
                result = pipes[index % count].recv()
            except (KeyError, EOFError, OSError):
                result = function(item)
            yield result
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def _work(function: Callable[[T], R], items: Sequence[T], receiver: Connection, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    receiver.close()  # so that sending fails once the main process is gone
    with suppress(Exception):
        for item in items:
            sender.send(function(item))
