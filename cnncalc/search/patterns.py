"""A set of sizes as a rule, such as 188 + 16n, where the sizes bear one out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_FEWEST_REPEATS = 3
_MOST_TERMS = 4


class Rule(NamedTuple):
    """The sizes `start + step·n` for each start and n = 0, 1, 2…, and a few smaller `others`."""

    starts: tuple[int, ...]
    step: int
    others: tuple[int, ...] = ()

    def __str__(self) -> str:
        starts = f"({abridged(self.starts)})" if len(self.starts) > 1 else str(self.starts[0])
        repeating = f"{starts} + {self.step}n" if self.step > 1 else f"{starts} and up"
        return f"{abridged(self.others)}, then {repeating}" if self.others else repeating


def find_rule(sizes: Sequence[int], end: int) -> Rule | None:
    """The rule that gives exactly these ascending sizes up to `end`, the last one tried.

    It must repeat three times, and over at least half of the way from the first size to `end`.
    """
    if len(sizes) < _FEWEST_REPEATS:
        return None
    first, length, members = sizes[0], end - sizes[0] + 1, set(sizes)
    bits = int("".join("01"[size in members] for size in range(end, first - 1, -1)), 2)
    best: tuple[int, int] | None = None
    for step in range(end - sizes[-1] + 1, (length - 1) // (_FEWEST_REPEATS - 1) + 1):
        # The first place from which the set equals itself shifted by `step`.
        settled = ((bits ^ bits >> step) & ((1 << length - step) - 1)).bit_length()
        repeats = length - settled > (_FEWEST_REPEATS - 1) * step and 2 * settled <= length
        if repeats and (best is None or settled < best[0]):
            best = settled, step
            if not settled:
                break
    if best is None:
        return None
    start, step = first + best[0], best[1]
    starts = tuple(size for size in sizes if start <= size < start + step)
    rule = Rule(starts, step, tuple(size for size in sizes if size < start))
    seen_enough = starts[-1] + (_FEWEST_REPEATS - 1) * step <= end
    return rule if seen_enough and len(runs_of(starts)) + len(runs_of(rule.others)) <= _MOST_TERMS else None


def runs_of(sizes: Sequence[int]) -> list[range]:
    """Ascending sizes as runs of consecutive ones."""
    runs: list[range] = []
    for size in sizes:
        runs.append(range(runs.pop().start if runs and runs[-1].stop == size else size, size + 1))
    return runs


def abridged(sizes: Sequence[int], most: int = _MOST_TERMS) -> str:
    """`3, 8..11, 19, …, 99`, with at most `most` terms."""
    terms = list(map(_run_text, runs_of(sizes)))
    return ", ".join(terms if len(terms) <= most else [*terms[: most - 1], "…", terms[-1]])


def _run_text(run: range) -> str:
    return f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0])
