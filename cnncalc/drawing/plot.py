"""A sweep as an SVG: a panel for each cost against one swept value, and a line for each setting of the others."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from math import ceil, floor, log10, prod
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cnncalc.core.diagnostics import UsageError
from cnncalc.drawing.svg import LIGHT_HUES, canvas, element, number, svg_text, text_width
from cnncalc.report.grid import shortened_text
from cnncalc.report.sweep import sweep_title
from cnncalc.report.totals import FIGURE_TITLES, in_full, rounded
from cnncalc.search.amounts import is_memory
from cnncalc.search.sweep import Dimension, Sweep, SweepPoint, value_text

_HUES = list(LIGHT_HUES)
_DASHES = ("none", "6 4")
_MOST_LINES = len(_HUES) * len(_DASHES)
_MOST_MARKERS = 40  # on one line
_USUAL_FIGURES = ("params", "macs", "peak_bytes")
_MARGIN, _HEADING, _KEY_ROW = 24, 40, 20
_WIDTH, _HEIGHT = 250, 210  # of a panel's plotting area
_LEFT, _RIGHT, _ABOVE, _BELOW, _INSET = 62, 18, 30, 52, 10
_PANELS_ACROSS = 3


class _Axis(NamedTuple):
    name: str
    places: dict[str, float]  # each value as typed → its distance from the left
    ticks: list[tuple[float, str]]


def check_plottable(sweep: Sweep) -> None:
    across = _across(sweep)
    others = [each for each in sweep.dimensions if each is not across]
    if (lines := prod(len(each.values) for each in others)) > _MOST_LINES:
        names = " and ".join(each.name for each in others)
        raise UsageError(
            f"--plot: {names} would give {lines:,} lines, and the limit is {_MOST_LINES}; list fewer values"
        )


def sweep_plot(sweep: Sweep, points: Sequence[SweepPoint]) -> str:
    """`points` includes those past the limits, which get smaller marks."""
    axis = _axis(_across(sweep))
    lines: dict[str, list[SweepPoint]] = {}
    for point in sorted(points, key=lambda point: axis.places[point.over[axis.name]]):
        label = ", ".join(f"{name}={value}" for name, value in point.over.items() if name != axis.name)
        lines.setdefault(label, []).append(point)
    figures = [figure for figure in FIGURE_TITLES if figure in (*_USUAL_FIGURES, *sweep.limits)]
    across = 2 if len(figures) == 4 else _PANELS_ACROSS
    outer_width, outer_height = _LEFT + _WIDTH + _RIGHT, _ABOVE + _HEIGHT + _BELOW
    key, key_height = _key(list(lines), _remarks(sweep, points), across * outer_width)
    bottom = _MARGIN + _HEADING + ceil(len(figures) / across) * outer_height

    title = f"{shortened_text(sweep_title(sweep), 36)}: cost against {shortened_text(axis.name, 14)}"
    root = canvas(2 * _MARGIN + across * outer_width, bottom + key_height + _MARGIN // 2, title)
    element(root, "text", title, x=_MARGIN, y=_MARGIN + 16, class_="ink", font_size=18, font_weight="bold")
    for index, figure in enumerate(figures):
        row, column = divmod(index, across)
        x, y = _MARGIN + column * outer_width + _LEFT, _MARGIN + _HEADING + row * outer_height + _ABOVE
        _panel(element(root, "g", transform=f"translate({x},{y})"), figure, axis, lines, sweep.limits.get(figure))
    key.set("transform", f"translate({_MARGIN},{bottom})")
    root.append(key)
    return svg_text(root)


def _across(sweep: Sweep) -> Dimension:
    """The dimension with the most values; the first, among equals."""
    return max(sweep.dimensions, key=lambda each: len(each.values))


def _axis(dimension: Dimension) -> _Axis:
    """To scale if all values are numbers, and otherwise evenly spaced. Ticks that would collide are left out."""
    texts = list(dict.fromkeys(map(value_text, dimension.values)))
    is_numeric = all(re.fullmatch(r"-?\d{0,40}\.?\d{1,40}", text, re.ASCII) for text in texts)
    values = list(map(float, texts if is_numeric else range(len(texts))))
    low, high = min(values), max(values)
    inset = _INSET if is_numeric else _WIDTH / 2 / min(len(texts), 4)

    def place(value: float) -> float:
        return inset + (value - low) / (high - low) * (_WIDTH - 2 * inset) if high > low else _WIDTH / 2

    places = dict(zip(texts, map(place, values), strict=True))
    candidates = sorted((at, shortened_text(text, 14)) for text, at in places.items())
    if is_numeric and len(texts) > 8 and high > low:
        step = _round_step((high - low) / 5)
        multiples = range(ceil(low / step - 1e-9), floor(high / step + 1e-9) + 1)
        candidates = [(place(each * step), f"{each * step:.10g}") for each in multiples]
    ticks: list[tuple[float, str]] = []
    for at, text in candidates:
        if not ticks or at - ticks[-1][0] > (text_width(text) + text_width(ticks[-1][1])) / 2 + 2:
            ticks.append((at, text))
    return _Axis(dimension.name, places, ticks)


def _round_step(least: float) -> float:
    """The first of 1, 2, 5, 10… (or their tenths) that is at least this."""
    power = 10.0 ** floor(log10(least))
    return next(step for factor in (1, 2, 5, 10) if (step := factor * power) >= least)


def _panel(group: Element, figure: str, axis: _Axis, lines: dict[str, list[SweepPoint]], limit: int | None) -> None:
    amounts = [point.amounts[figure] for line in lines.values() for point in line if point.totals]
    highest = max([*amounts, limit or 0, 1])
    unit = 1024 ** ((highest.bit_length() - 1) // 10) if is_memory(figure) else 1
    step = max(round(_round_step(highest / unit / 5) * unit), 1)
    steps = ceil(highest / step)

    def height(amount: int) -> float:
        return _HEIGHT - amount / (steps * step) * _HEIGHT

    element(group, "text", FIGURE_TITLES[figure], y=-14, class_="ink", font_size=14, font_weight="bold")
    for amount in range(0, steps * step + 1, step):
        element(group, "path", d=f"M0,{number(height(amount))}h{_WIDTH}", class_="faint" if amount else "line")
        label = re.sub(r"\.0+(?!\d)|(?<=\.\d)0", "", rounded(figure, amount))
        element(group, "text", label, x=-8, y=height(amount) + 4, class_="muted", text_anchor="end")
    for at, text in axis.ticks:
        element(group, "path", d=f"M{number(at)},{_HEIGHT}v4", class_="line")
        element(group, "text", text, x=at, y=_HEIGHT + 18, class_="muted", text_anchor="middle")
    name = shortened_text(axis.name, 30)
    element(group, "text", name, x=_WIDTH / 2, y=_HEIGHT + 36, class_="ink", text_anchor="middle")
    courses = {tuple(point.amounts.get(figure) for point in line) for line in lines.values()}
    asides = ["all lines alike"] * (len(courses) == 1 < len(lines))
    if limit is not None:
        element(group, "path", d=f"M0,{number(height(limit))}h{_WIDTH}", class_="line", stroke_dasharray="2 3")
        asides = [f"limit {rounded(figure, limit)}"]
    for text in asides:
        element(group, "text", text, x=_WIDTH, y=-14, class_="muted", text_anchor="end")
    for index, line in enumerate(lines.values()):
        _line(group, index, line, figure, lambda point: axis.places[point.over[axis.name]], height)


def _line(
    group: Element,
    index: int,
    line: Sequence[SweepPoint],
    figure: str,
    left: Callable[[SweepPoint], float],
    height: Callable[[int], float],
) -> None:
    """It breaks where a combination does not build."""
    for builds, stretch in groupby(line, lambda point: point.totals is not None):
        if not builds:
            continue
        spots = [(point, left(point), point.amounts[figure]) for point in stretch]
        corners = dict.fromkeys(f"{number(x)},{number(height(amount))}" for _, x, amount in spots)
        _stroke(group, index, f"M{'L'.join(corners)}")
        for point, x, amount in spots if len(line) <= _MOST_MARKERS or len(corners) == 1 else ():
            radius = 4 if point.fits else 1.5
            marker = element(group, "circle", cx=x, cy=height(amount), r=radius, class_=_hue(index), stroke_width=1.5)
            where = ", ".join(f"{name}={value}" for name, value in point.over.items())
            element(marker, "title", f"{where}: {in_full(figure, amount)}")


def _hue(index: int) -> str:
    return _HUES[index % len(_HUES)]


def _stroke(group: Element, index: int, path: str) -> None:
    style = f"fill:none;stroke-width:2;stroke-linejoin:round;stroke-dasharray:{_DASHES[index // len(_HUES)]}"
    element(group, "path", d=path, class_=_hue(index), style=style)


def _remarks(sweep: Sweep, points: Sequence[SweepPoint]) -> str:
    failed = sum(point.totals is None for point in points)
    marks_limits = len(_across(sweep).values) <= _MOST_MARKERS and any(each.totals and not each.fits for each in points)
    remarks = ["Small dots are past a limit."] * marks_limits
    return " ".join(remarks + [f"Not drawn, as they do not build: {failed:,} of {len(points):,}."] * bool(failed))


def _key(labels: Sequence[str], remarks: str, width: float) -> tuple[Element, int]:
    group, x, y = element(None, "g"), 0.0, 8
    for index, label in enumerate(filter(None, labels)):
        text = shortened_text(label, 50)
        if x + (needed := 46 + text_width(text)) > width:
            x, y = 0, y + _KEY_ROW
        _stroke(group, index, f"M{number(x)},{y}h24")
        element(group, "text", text, x=x + 30, y=y + 4, class_="ink")
        x += needed
    y += _KEY_ROW * any(labels)
    if remarks:
        element(group, "text", remarks, y=y + 4, class_="muted")
    return group, y + _KEY_ROW * bool(remarks)
