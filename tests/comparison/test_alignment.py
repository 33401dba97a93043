import random
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnncalc.comparison.alignment import Traits, align

FAMILIES = 3


def layers(wholes):
    """With names that count up, and so shift after an insertion."""
    return [Traits(-1 - whole % FAMILIES, whole, 0, whole, 0, index, False) for index, whole in enumerate(wholes)]


def rows(old, new):
    pairs = align(layers(old), layers(new))
    assert [i for i, _ in pairs if i is not None] == list(range(len(old)))
    assert [j for _, j in pairs if j is not None] == list(range(len(new)))
    assert all(old[i] % FAMILIES == new[j] % FAMILIES for i, j in pairs if None not in (i, j))
    return sum(None in (i, j) or old[i] != new[j] for i, j in pairs)


@settings(max_examples=200)
@given(*[st.lists(st.integers(0, 5), max_size=9)] * 2)
def test_no_pairing_has_fewer_rows(old, new):
    @cache
    def fewest(i, j):
        if i == len(old) or j == len(new):
            return len(old) - i + len(new) - j
        paired = [(old[i] != new[j]) + fewest(i + 1, j + 1)] if old[i] % FAMILIES == new[j] % FAMILIES else []
        return min(1 + fewest(i + 1, j), 1 + fewest(i, j + 1), *paired)

    assert rows(old, new) == fewest(0, 0)


@pytest.mark.parametrize("repetitive", [True, False])
def test_scattered_edits_of_a_long_model_are_a_row_each(repetitive):
    draw = random.Random(0)
    old = [index % 3 if repetitive else draw.randrange(30) for index in range(3000)]
    new = list(old)
    for index in range(2950, 0, -100):
        new.insert(index, 100 + index)
    assert rows(old, new) == rows(new, old) == 30
