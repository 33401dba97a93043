"""The threads of one forward pass.

BLAS would share out only the matrix products, and its idle threads spin. So it is held to one thread, and as many of
our own take its place. They work side by side because NumPy releases the interpreter's lock.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

MAX_THREADS = 8  # each has its own scratch memory, and all take turns at the interpreter


@cache
def blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def spreads_evenly(tasks: int, threads: int) -> bool:
    """Whether equal tasks keep the threads busy nearly to the end."""
    return tasks % threads == 0 or tasks > 3 * threads


class ThreadPool:
    """Outside `at_work`, the calling thread does everything."""

    def __init__(self) -> None:
        self.free = 1  # the threads that `share` would use now
        self._threads: list[Thread] = []
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._finished: SimpleQueue[None] = SimpleQueue()

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Take over BLAS's threads, and give them back. A pass that overlaps this one finds none, and changes none."""
        counts = {library: library.num_threads or 1 for library in blas_libraries()}
        held = [library for library, count in counts.items() if count > 1]
        try:
            _hold_to_one_thread(held)
            self.free = min(*counts.values(), MAX_THREADS) if counts else 1
            yield
        finally:
            self.free = 1
            try:
                self._dismiss()
            finally:
                for library in held:
                    library.set_num_threads(counts[library])

    def share(self, work: Callable[[T], object], tasks: Iterable[T], worth_it: bool = True) -> None:
        """Do each task, in any order. Whatever a shared task shares out in its turn stays on its thread."""
        pending, threads = iter(tasks), self.free
        first = list(islice(pending, threads)) if threads > 1 and worth_it else []
        helpers, pending = len(first) - 1, chain(iter(first), pending)
        del first
        if helpers < 1:
            for task in pending:
                work(task)
            return
        turn = Lock()
        errors: list[BaseException] = []

        def job() -> None:
            try:
                while not errors:
                    with turn:
                        task = next(pending, None)
                    if task is None:
                        return
                    work(task)
            except BaseException as error:  # Ctrl-C too: it stops the others after their present task
                errors.append(error)

        self.free = 1
        self._run(job, helpers)
        self.free = threads
        if errors:
            raise errors.pop(0)

    def _run(self, job: Callable[[], None], helpers: int) -> None:
        while len(self._threads) < helpers:
            thread = Thread(target=self._serve, daemon=True)
            try:
                thread.start()
            except RuntimeError:  # the system grants no more
                break
            self._threads.append(thread)
        for _ in range(helpers):
            self._jobs.put(job)
        job()
        # On a busy machine a helper may not have woken yet. Its job is taken back rather than waited for.
        for _ in range(helpers):
            try:
                self._jobs.get_nowait()
            except Empty:
                self._finished.get()

    def _dismiss(self) -> None:
        self._jobs.put(None)
        while self._threads:
            self._threads.pop().join()

    def _serve(self) -> None:
        _hold_to_one_thread(blas_libraries())  # under OpenMP the count is each thread's own
        with np.errstate(all="ignore"):
            while job := self._jobs.get():
                job()
                del job  # and with it the tensors
                self._finished.put(None)
        self._jobs.put(None)  # for the next helper


def _hold_to_one_thread(libraries: list[Any]) -> None:
    for library in libraries:
        library.set_num_threads(1)
