import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from cnncalc.verification import verify_graph
from cnncalc.verification.backend import ForwardPass, RandomWeights
from cnncalc.verification.backend.threads import MAX_THREADS, ThreadPool, blas_libraries
from tests.support import build
from tests.verification.backend.samples import use_threads

NETWORK = (
    "input: {channels: 64, height: 72, width: 72}\n"
    "layers: [{conv: {filters: 128, kernel: 3}}, batchnorm, relu, {math: log}, {maxpool: 2}]"
)
needs_blas = pytest.mark.skipif(not blas_libraries(), reason="this BLAS has no thread count to set")


def blas_threads():
    return {library.num_threads for library in blas_libraries()}


@pytest.fixture
def pool(monkeypatch):
    use_threads(monkeypatch, 3)
    pool = ThreadPool()
    with pool.at_work():
        yield pool


def test_tasks_run_side_by_side_and_once_each(pool):
    meeting, done = threading.Barrier(3, timeout=60), []

    def work(task):
        meeting.wait()
        pool.share(lambda part: done.append((task, part)), range(2))

    pool.share(work, range(9))
    assert sorted(done) == [(task, part) for task in range(9) for part in range(2)]


@pytest.mark.parametrize(("error", "in_caller"), [(KeyboardInterrupt, True), (MemoryError, False)])
def test_an_error_on_any_thread_stops_endless_work(pool, error, in_caller):
    caller = threading.current_thread()

    def work(_):
        if (threading.current_thread() is caller) == in_caller:
            raise error

    with pytest.raises(error):
        pool.share(work, range(10**15))


def test_the_caller_works_alone_if_no_thread_starts(pool, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    done = []
    pool.share(done.append, range(5))
    assert done == [0, 1, 2, 3, 4]


@needs_blas
@pytest.mark.parametrize(("allowed", "used"), [(1, 1), (3, 3), (MAX_THREADS + 1, MAX_THREADS)])
def test_the_pool_takes_the_place_of_blas_threads(allowed, used):
    pool = ThreadPool()
    with threadpool_limits(allowed, "blas"):
        with pool.at_work():
            assert (pool.free, blas_threads()) == (used, {1})
        assert blas_threads() == {allowed}


@needs_blas
def test_an_interrupted_pass_leaves_no_thread_and_no_setting_behind():
    def interrupt(*_):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with threadpool_limits(3, "blas"):
        with pytest.raises(KeyboardInterrupt) as kept:  # with its traceback
            verify_graph(build(NETWORK), progress=interrupt)
        assert (blas_threads(), set(threading.enumerate())) == ({3}, before), kept


@needs_blas
def test_passes_that_overlap_restore_the_setting():
    with threadpool_limits(3, "blas"):
        first, second = (iter(ForwardPass(build(NETWORK), RandomWeights(0))) for _ in range(2))
        assert next(first) == next(second)
        assert list(first) == list(second)
        assert blas_threads() == {3}


@pytest.mark.filterwarnings("error")
def test_threads_give_the_same_values_and_counts_every_time(monkeypatch):
    def run(threads):
        use_threads(monkeypatch, threads)
        forward = ForwardPass(build(NETWORK), RandomWeights(0))
        return list(forward), forward.outputs["maxpool1"]

    counts, values = run(4)
    for threads in (4, 4, 1):
        again = run(threads)
        assert again[0] == counts
        np.testing.assert_array_equal(again[1], values)
