"""`draw`: a picture of a network."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from cnncalc.api.models import ModelLike, Options, check_choice, check_count, load
from cnncalc.api.results import unanswered
from cnncalc.api.summary import Summary
from cnncalc.api.written import Output, Written
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.garbage import seldom_collected
from cnncalc.drawing.diagram import diagram_of
from cnncalc.drawing.languages import as_dot, as_mermaid, diagram_record, empty_record
from cnncalc.drawing.picture import Look, legible_picture, picture_of, read_width
from cnncalc.drawing.svg import THEMES, svg_text
from cnncalc.linting import doubts

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["FORMATS", "STYLES", "THEMES", "draw", "drawing"]

FORMATS = ("svg", "html", "dot", "mermaid", "json")
STYLES = ("auto", "graph")
_SUFFIXES = {f".{name}": name for name in FORMATS} | {".htm": "html", ".gv": "dot", ".mmd": "mermaid"}


class _Svg(str):
    """A notebook shows it as a picture."""

    def _repr_svg_(self) -> str:
        return str(self)


def draw(
    model: ModelLike,
    output: Output = None,
    *,
    format: str | None = None,
    depth: int | None = None,
    style: str = "auto",
    theme: str = "auto",
    title: bool = True,
    legend: bool = True,
    width: str | None = None,
    **options: Unpack[Options],
) -> str:
    """The text of a picture; also saved as `output`, if that is given. The `format` is by default `output`'s, or SVG.

    `depth` folds all below that many levels into one box. `style="graph"` draws even a chain as boxes, and `theme` is
    `light` or `dark`. An SVG can do without its `title` and `legend`, and be arranged for the `width` at which it will
    be printed, such as `"12cm"`. Raises `ModelError` if the model can't be built, and `UsageError` if it is too large
    to draw.

    >>> draw("lenet5", format="mermaid").split()[0]
    'flowchart'
    """
    return drawing(model, output, format, depth, look_of(style, theme, title, legend, width), **options).content()


def look_of(style: str, theme: str, title: bool, legend: bool, width: str | None) -> Look:
    check_choice("style", style, STYLES)
    check_choice("theme", theme, THEMES)
    return Look(style, theme, title, legend, None if width is None else read_width(str(width)))


@seldom_collected()
def drawing(
    model: ModelLike,
    output: Output,
    format: str | None,
    depth: int | None,
    look: Look,
    **options: Unpack[Options],
) -> Written[str]:
    format = format or _format_of(output)
    check_choice("format", format, FORMATS)
    check_count("depth", depth, 0)
    summary = Summary(load(model, **options))
    if summary.errors:
        raise unanswered(summary.errors, lambda errors: empty_record(summary.graph, errors) | {"output": None})
    diagram, picture = diagram_of(summary, depth), None
    if look.width and depth is None and format in ("svg", "html"):
        picture = legible_picture(diagram, look)
        diagram = picture.diagram

    def as_html() -> str:
        from cnncalc.drawing.page import as_page

        return as_page(diagram, look)

    writers: dict[str, Callable[[], str]] = {
        "svg": lambda: _Svg(svg_text((picture or picture_of(diagram, look)).root)),
        "html": as_html,
        "dot": lambda: as_dot(diagram),
        "mermaid": lambda: as_mermaid(diagram),
        "json": lambda: json.dumps(diagram_record(diagram, doubts(summary.graph))) + "\n",
    }
    where = {"output": output and os.fspath(output)}
    return Written(summary, writers[format](), output, lambda found: diagram_record(diagram, found) | where)


def _format_of(output: Output) -> str:
    if output is None:
        return "svg"
    if (suffix := os.path.splitext(output)[1].lower()) not in _SUFFIXES:
        hint = "; a browser or `rsvg-convert` turns an .svg into that" * (suffix in (".png", ".pdf", ".jpg", ".jpeg"))
        raise UsageError(f"can't draw {os.fspath(output)}: name an .svg, .html, .dot, .mmd or .json file{hint}")
    return _SUFFIXES[suffix]
