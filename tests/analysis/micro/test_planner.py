import gc
import random
import sys
from itertools import count

import pytest

import cnncalc
from cnncalc.analysis.memory.micro import measure
from cnncalc.analysis.memory.micro.planner import Buffer, plan
from cnncalc.core.memory_settings import MemorySettings
from cnncalc.graph import Graph
from cnncalc.graph.program import Program, ProgramOperator, ProgramTensor
from tests.support import spec


def plainly(buffers):
    """The rule as it is stated, looking at every buffer that has been placed."""
    rooms = [each.room for each in buffers]
    offsets = {index: each.offset for index, each in enumerate(buffers) if each.offset is not None}
    for index in sorted(set(range(len(buffers))) - set(offsets), key=lambda index: (rooms[index], index), reverse=True):
        new, offset = buffers[index], 0
        alive = [other for other in offsets if buffers[other].first <= new.last and new.first <= buffers[other].last]
        for other in sorted(alive, key=offsets.get):
            if offsets[other] - offset >= rooms[index]:
                break
            offset = max(offset, offsets[other] + rooms[other])
        offsets[index] = offset
    return [offsets[index] for index in range(len(buffers))]


def random_buffers(choose, count, steps, longest):
    firsts = [choose.randrange(steps) for _ in range(count)]
    offsets = [16 * choose.randrange(100) if choose.random() < 0.05 else None for _ in firsts]
    return [
        Buffer("", 16 * choose.randint(1, 12), first, first + choose.randrange(longest), offset)
        for first, offset in zip(firsts, offsets, strict=True)
    ]


@pytest.mark.parametrize(("steps", "longest"), [(5, 3), (100, 4), (100, 90), (9000, 6000)])
def test_it_places_buffers_as_the_plain_rule_does(steps, longest):
    choose = random.Random(steps + longest)
    for _ in range(20):
        buffers = random_buffers(choose, 80, steps, longest)
        assert plan(buffers) == plainly(buffers)


def test_a_tie_goes_to_the_later_buffer_and_a_fixed_offset_is_kept():
    assert plan([Buffer("", 32, 0, 1), Buffer("", 32, 1, 2), Buffer("", 16, 2, 2, offset=16)]) == [0, 32, 16]


def calls_to_measure(operators, skips):
    """A chain of additions, whose second half reads the first half's results in the order of `skips`."""
    choose, half = random.Random(0), operators // 2
    tensors = [ProgramTensor("", (1, choose.randint(1, 5000)), "int8") for _ in range(operators + 1)]
    others = [*range(half), *skips(half)]
    steps = [ProgramOperator("ADD", (step, other), (step + 1,)) for step, other in enumerate(others)]
    graph, calls = Graph("net", "net", native=Program(tensors, steps, (0,), (operators,))), count()
    sys.setprofile(lambda *_: next(calls))
    measure(graph, MemorySettings())
    sys.setprofile(None)
    return next(calls)


def test_a_large_model_is_not_walked_by_the_garbage_collector_as_it_grows(tmp_path):
    (path := tmp_path / "long.yaml").write_text(spec("8x8x3", *["conv: {filters: 3, kernel: 1}"] * 1000))
    threshold, before = gc.get_threshold(), gc.get_stats()[0]["collections"]
    cnncalc.memory(path, "micro")
    assert gc.get_stats()[0]["collections"] - before < 10  # about 100 at Python's own threshold
    assert gc.get_threshold() == threshold


SKIPS = {
    "chain": lambda half: range(half, 2 * half),
    "nested": lambda half: range(half)[::-1],
    "side by side": range,
    "shuffled": lambda half: random.Random(1).sample(range(half), half),
}


@pytest.mark.parametrize("skips", SKIPS.values(), ids=SKIPS)
def test_ten_times_the_tensors_take_at_most_twelve_times_the_work(skips):
    assert calls_to_measure(10_000, skips) <= 12 * calls_to_measure(1_000, skips)
