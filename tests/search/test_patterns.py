import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnncalc.search.patterns import abridged, find_rule


@pytest.mark.parametrize(
    ("sizes", "end", "text"),
    [
        (range(188, 1025, 16), 1024, "188 + 16n"),
        (range(188, 221, 16), 220, "188 + 16n"),
        (range(7, 101), 100, "7 and up"),
        ([size for size in range(30, 200) if size % 8 > 5], 199, "(30..31) + 8n"),
        ([1, *range(16, 200, 16)], 199, "1, then 16 + 16n"),
        ([188, 204], 219, None),
        (range(32, 36), 1024, None),
        (range(16, 500, 16), 1024, None),
        ([2**power for power in range(11)], 1024, None),
        ([size * size for size in range(1, 33)], 1024, None),
    ],
)
def test_a_rule_is_given_only_where_the_sizes_bear_it_out(sizes, end, text):
    rule = find_rule(list(sizes), end)
    assert (rule and str(rule)) == text


@settings(max_examples=300)
@given(st.integers(1, 12), st.sets(st.integers(0, 11)), st.sets(st.integers(1, 90), max_size=2), st.integers(1, 90))
def test_a_rule_gives_back_exactly_its_sizes(step, residues, flipped, end):
    sizes = [size for size in range(1, end + 1) if (size % step in residues) != (size in flipped)]
    if rule := find_rule(sizes, end):
        assert sorted([*rule.others, *(n for start in rule.starts for n in range(start, end + 1, rule.step))]) == sizes
    else:
        assert flipped or len(residues) != 1 or len(sizes) < 3


def test_long_lists_are_abridged():
    assert abridged([3, 8, 9, 10, 11, 19, 25, 99]) == "3, 8..11, 19, …, 99"
