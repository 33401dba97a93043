"""Which input sizes work, found by building the model at each."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from cnncalc.analysis.coverage import Unread
from cnncalc.analysis.resizing import Resizer
from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.limits import MAX_POINTS
from cnncalc.core.shape import MAX_SIZE, Shape
from cnncalc.core.window import ceil_div
from cnncalc.graph import Graph
from cnncalc.search.patterns import Rule, find_rule
from cnncalc.search.trials import Examiner, Trial

_USUAL_END, _LARGEST_END = 1024, 8192
_SLOW_REACH, _SLOW_SEARCH = 64, 512  # for a model that builds slowly: around its size, and for its minimum

Progress = Callable[[int, int], object]


class Constraint(NamedTuple):
    """The sizes in the range at which one layer is the first to fail, or else the first to drop positions."""

    layer: str | None
    sizes: list[int]
    example: int  # the one nearest to the model's own size
    trial: Trial  # at that size


class Scan(NamedTuple):
    """A size is given to all of `axes` of all of `inputs`; a `Shape` here has one entry for each of those axes."""

    graph: Graph  # at the model's own size
    inputs: list[str]
    axes: list[str]
    tried: range
    valid: list[int]
    exact: list[int]
    minimum: int | None
    minimum_is_true: bool  # whether every smaller size was tried; if not, it is the smallest in `tried`
    below_minimum: Diagnostic | None  # why one less fails
    current: Shape | None  # None if the model leaves its size open
    current_trial: Trial
    nearest_valid: list[Shape]
    nearest_exact: list[Shape]
    same_weights: list[int] | None  # the valid sizes that the current weights fit; None if that is all of them
    constraints: list[Constraint]
    held_drop: Unread | None  # a drop along what does not vary, which `exact` leaves aside
    warnings: list[Diagnostic]

    @property
    def valid_rule(self) -> Rule | None:
        return find_rule(self.valid, self.tried[-1])

    @property
    def exact_rule(self) -> Rule | None:
        return find_rule(self.exact, self.tried[-1])


def read_range(span: str | tuple[int, int] | range) -> range:
    if isinstance(span, str):
        if not (match := re.fullmatch(r"\s*(\d{1,30})\s*\.\.\s*(\d{1,30})\s*", span, re.ASCII)):
            raise UsageError(f"--range: `{span}` is not LO..HI; write it like 200..600")
        span = int(match[1]), int(match[2])
    ends = (span.start, span.stop - 1) if isinstance(span, range) and span.step == 1 else span
    if isinstance(ends, range) or len(ends) != 2 or not all(isinstance(end, int) for end in ends):
        raise UsageError(f"range must be 'LO..HI', (LO, HI) or a range with a step of 1, not {span!r}")
    low, high = ends
    if not 1 <= low <= high <= MAX_SIZE:
        raise UsageError(f"--range: {low}..{high} must run upwards, from at least 1 to at most 2^31")
    if high - low >= MAX_POINTS:
        raise UsageError(f"--range: {low}..{high} has {high - low + 1:,} sizes, and the limit is {MAX_POINTS:,}")
    return range(low, high + 1)


def scan_sizes(resizer: Resizer, size_is_open: bool, tried: range | None, progress: Progress | None) -> Scan:
    if not resizer.names:
        raise UsageError(f"{resizer.graph.name} has no input to resize")
    examiner = Examiner(resizer)
    slow = getattr(resizer.source, "builds_slowly", False)
    own = max(resizer.own_size)
    is_chosen, tried = tried is not None, tried or _default_range(own, slow)
    search = range(1, (_SLOW_SEARCH if slow else _LARGEST_END) + 1)
    total = len(tried) + min(tried.start - 1, len(search))
    trials: dict[int, Trial] = {}

    def trial(size: int) -> Trial:
        if size not in trials:
            trials[size] = examiner.trial(size)
            if progress:
                progress(len(trials), total if len(trials) <= total else len(tried) + len(search))
        return trials[size]

    valid = [size for size in tried if not trial(size).error]
    exact = [size for size in valid if trials[size].exact]
    if not valid:  # past the model's own size and the usual ones, a first size that builds is unlikely
        search = search[: max(2 * own, _USUAL_END)]
    minimum = next((size for size in search if not trial(size).error), valid[0] if valid else None)
    if minimum and not valid and not is_chosen:  # the model's own size is far from those that work
        return scan_sizes(resizer, size_is_open, _default_range(minimum, slow), progress)
    is_true = minimum is not None and (minimum in search or tried.start <= search.stop)
    below = trial(minimum - 1).error if minimum and minimum > 1 and is_true else None
    current = None if size_is_open else resizer.own_size
    current_trial = examiner.trial(resizer.own_size)
    return Scan(
        resizer.graph,
        resizer.names,
        [resizer.axis_names[axis] for axis in resizer.axes],
        tried,
        valid,
        exact,
        minimum,
        is_true,
        below,
        current,
        current_trial,
        _nearest(current, valid, tried, lambda size: not examiner.trial(size).error),
        _nearest(current, exact, tried, lambda size: examiner.trial(size).exact),
        _same_weights(examiner, valid) if current and not current_trial.error else None,
        _constraints({size: trials[size] for size in tried}, minimum or 1, own, resizer.graph),
        next(iter(examiner.held_drops.values()), None),
        list(examiner.fixed_sizes.values()),
    )


def _default_range(own: int, slow: bool) -> range:
    end = max(_USUAL_END, ceil_div(own * 5 // 4, 256) * 256)
    if end <= _LARGEST_END and not slow:
        return range(1, end + 1)
    reach = _SLOW_REACH if slow else _LARGEST_END // 4
    return range(max(own - reach, 1), min(own + reach, MAX_SIZE) + 1)


def _nearest(current: Shape | None, sizes: Sequence[int], tried: range, works: Callable[[Shape], bool]) -> list[Shape]:
    """The next below and the next above. Unequal axes are each moved on their own, and the result is built."""
    if current is None or not all(size in tried for size in current):
        return []
    members = set(sizes)
    stays = set() if members.issuperset(current) else members  # an axis that is fine, beside one that is not

    def moved(size: int, up: bool) -> int:
        index = bisect_right(sizes, size) if up else bisect_left(sizes, size) - 1
        return size if size in stays else sizes[index] if 0 <= index < len(sizes) else 0

    candidates = [tuple(moved(size, up) for size in current) for up in (False, True)]
    return [each for each in candidates if all(each) and (len(set(each)) == 1 or works(each))]


def _same_weights(examiner: Examiner, valid: list[int]) -> list[int] | None:
    """A dense layer after `flatten` builds at any size, but with other weights. Those only grow with the input."""
    own = examiner.stored_values(examiner.resizer.own_size)

    def fits(size: int) -> bool:
        return examiner.stored_values(size) == own

    if all(map(fits, valid[:1] + valid[-1:])):
        return None
    return list(takewhile(fits, valid[bisect_left(valid, own, key=examiner.stored_values) :]))


def _constraints(trials: Mapping[int, Trial], minimum: int, own: int, graph: Graph) -> list[Constraint]:
    """Layers that fail only below the minimum are left out: the minimum says all that they do."""
    groups: dict[tuple[bool, str | None], list[int]] = {}
    for size, (error, drop) in trials.items():
        if error and size >= minimum:
            groups.setdefault((False, error.layer), []).append(size)
        elif drop:
            groups.setdefault((True, drop.node.name), []).append(size)
    constraints, order = [], {node.name: index for index, node in enumerate(graph.nodes)}
    for (_, layer), sizes in sorted(
        groups.items(), key=lambda group: (group[0][0], order.get(group[0][1] or "", len(order)))
    ):
        example = min(sizes, key=lambda size: abs(size - own))
        constraints.append(Constraint(layer, sizes, example, trials[example]))
    return constraints
