import pytest

from cnncalc.core.diagnostics import Fault
from cnncalc.core.quantities import format_bytes, format_count, parse_quantity


@pytest.mark.parametrize(
    ("text", "memory", "amount"),
    [
        ("2.5M", False, 2_500_000),
        ("600e6", False, 600_000_000),
        ("25,557,032", False, 25_557_032),
        ("1.1 k", False, 1100),
        ("4B", False, 4 * 10**9),
        ("4B", True, 4),
        ("256KiB", True, 262_144),
        ("1 MB", True, 1_000_000),
    ],
)
def test_parse(text, memory, amount):
    assert parse_quantity(text, memory) == amount


@pytest.mark.parametrize("text", ["", "-1", "1.5", "2,5M", "3 MiB", "lots", "1e999"])
def test_not_a_count(text):
    with pytest.raises(Fault):
        parse_quantity(text)


def test_three_significant_digits():
    assert [format_count(n) for n in (999, 1000, 60_965_224, 999_999)] == ["999", "1.00K", "61.0M", "1.00M"]
    assert [format_bytes(n) for n in (40, 1536, 243_860_896)] == ["40 B", "1.50 KiB", "233 MiB"]
