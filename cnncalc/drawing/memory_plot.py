"""The memory that is alive at each step, with the peak named."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from xml.etree.ElementTree import Element

from cnncalc.analysis.memory.use import Moment
from cnncalc.core.quantities import format_bytes
from cnncalc.drawing import marks
from cnncalc.drawing.labels import short
from cnncalc.drawing.svg import canvas, element, text_width

_WIDTH, _HEIGHT = 720, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 700, 62, 226
_PHASE_HUES = ("blue", "orange", "green")


def memory_plot(steps: Sequence[Moment], title: str, limit: int | None = None, theme: str = "auto") -> Element:
    peak = max(range(len(steps)), key=lambda step: steps[step].bytes)
    highest = max(steps[peak].bytes, limit or 0, 1)
    during = f" ({steps[peak].phase})" * bool(steps[peak].phase)
    label = f"peak: {format_bytes(steps[peak].bytes)} at {short(steps[peak].layer, 40)}{during}"
    root = canvas(_WIDTH, _HEIGHT, f"{title}; {label}", theme)
    marks.heading(root, short(title, 80), 16, 24)

    def x(step: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * step / len(steps)

    def y(amount: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * amount / highest

    for amount in (0, highest // 2, highest):
        element(root, "line", x1=_LEFT, x2=_RIGHT, y1=y(amount), y2=y(amount), class_="faint")
        element(root, "text", format_bytes(amount), x=_LEFT - 8, y=y(amount) + 4, class_="muted", text_anchor="end")
    for index, (phase, run) in enumerate(groupby(range(len(steps)), lambda step: steps[step].phase)):
        members = list(run)
        start, stop = x(members[0]), x(members[-1] + 1)
        tops = [(x(step + side), y(steps[step].bytes)) for step in members for side in (0, 1)]
        outline = marks.coordinates((start, _BOTTOM), *dict.fromkeys(tops), (stop, _BOTTOM))
        element(root, "polygon", points=outline, class_=_PHASE_HUES[index % len(_PHASE_HUES)])
        caption = phase or f"{len(steps):,} steps, in the order that they run"
        _label(root, caption, (start + stop) / 2, _BOTTOM + 20, "muted")
    if limit:
        element(root, "line", x1=_LEFT, x2=_RIGHT, y1=y(limit), y2=y(limit), class_="line", stroke_dasharray="6 4")
        element(root, "text", "limit", x=_RIGHT, y=y(limit) + 14, class_="ink", text_anchor="end")
    marks.connector(root, [(x(peak + 0.5), _TOP - 14), (x(peak + 0.5), y(steps[peak].bytes))])
    _label(root, label, x(peak + 0.5), _TOP - 18, "ink")
    return root


def _label(root: Element, text: str, x: float, y: float, colour: str) -> None:
    """Centred on `x`, as far as the picture's edges allow."""
    half = text_width(text) / 2 + 4
    element(root, "text", text, x=max(min(x, _WIDTH - half), half), y=y, class_=colour, text_anchor="middle")
