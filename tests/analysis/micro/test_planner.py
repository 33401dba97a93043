import random
import sys
from itertools import count

import pytest

from cnncalc.analysis.memory.micro import measure
from cnncalc.analysis.memory.micro.planner import Buffer, plan
from cnncalc.core.memory_settings import MemorySettings
from cnncalc.graph import Graph
from cnncalc.graph.program import Program, ProgramOperator, ProgramTensor


def plainly(buffers):
    """The rule as it is stated, looking at every buffer that has been placed."""
    rooms, offsets = [(each.bytes + 15) // 16 * 16 for each in buffers], {}
    for index in sorted(range(len(buffers)), key=lambda index: (rooms[index], index), reverse=True):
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
    return [Buffer("", choose.randint(1, 200), first, first + choose.randrange(longest)) for first in firsts]


@pytest.mark.parametrize(("steps", "longest"), [(5, 3), (100, 4), (100, 90), (9000, 6000)])
def test_it_places_buffers_as_the_plain_rule_does(steps, longest):
    choose = random.Random(steps + longest)
    for _ in range(20):
        buffers = random_buffers(choose, 80, steps, longest)
        assert plan(buffers) == plainly(buffers)


def test_a_tie_goes_to_the_later_buffer_and_a_fixed_offset_is_kept():
    assert plan([Buffer("", 20, 0, 1), Buffer("", 17, 1, 2), Buffer("", 8, 2, 2, offset=16)]) == [0, 32, 16]


def calls_to_measure(operators, skips):
    """A chain of additions, whose second half reads the first half's results in the order of `skips`."""
    choose, half = random.Random(0), operators // 2
    tensors = [ProgramTensor("", (1, choose.randint(1, 5000)), "int8") for _ in range(operators + 1)]
    others = [*range(half), *skips(half)]
    steps = [ProgramOperator("ADD", (step, other), (step + 1,)) for step, other in enumerate(others)]
    graph, calls = Graph("net", "net", program=Program(tensors, steps, (0,), (operators,))), count()
    sys.setprofile(lambda *_: next(calls))
    measure(graph, MemorySettings())
    sys.setprofile(None)
    return next(calls)


def test_ten_times_the_tensors_take_at_most_twelve_times_the_work():
    few, many = (calls_to_measure(size, lambda half: range(half, 2 * half)) for size in (1_000, 10_000))
    assert many <= 12 * few


@pytest.mark.parametrize("skips", [lambda half: range(half)[::-1], range], ids=["nested", "side by side"])
def test_with_half_of_them_alive_at_once_the_work_is_still_far_from_quadratic(skips):
    assert calls_to_measure(2_000, skips) <= 20 * calls_to_measure(200, skips)
