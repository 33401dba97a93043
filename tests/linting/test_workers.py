import multiprocessing
import os
import sys

import pytest

from cnncalc.linting.workers import mapped

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="workers are used only on Linux"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning"),
]


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})


def test_results_come_in_order_from_several_processes():
    results = list(mapped(lambda number: (number, os.getpid()), range(100)))
    assert [number for number, _ in results] == list(range(100))
    assert len({process for _, process in results}) == 3


def test_the_share_of_a_worker_that_dies_is_still_done():
    main = os.getpid()

    def dying(number):
        return os._exit(1) if number == 4 and os.getpid() != main else number

    assert list(mapped(dying, range(20))) == list(range(20))


def test_an_error_is_raised_in_its_turn_and_ends_the_workers():
    seen = []
    with pytest.raises(ZeroDivisionError):
        for result in mapped(lambda number: 5 // (5 - number), range(100_000)):
            seen.append(result)
    assert seen == [1, 1, 1, 2, 5]
    assert multiprocessing.active_children() == []
