"""`draw`: a picture of a network."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from cnncalc.api.models import ModelLike, Options, analyze
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.saving import check_is_not_the_source, write_file
from cnncalc.drawing.diagram import Diagram, diagram_of
from cnncalc.drawing.languages import as_dot, as_mermaid, diagram_record
from cnncalc.drawing.picture import Look, picture_of
from cnncalc.drawing.svg import THEMES, svg_text

if TYPE_CHECKING:
    from typing_extensions import Unpack

    Output = str | os.PathLike[str] | None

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
    **options: Unpack[Options],
) -> str:
    """The text of a picture; also saved as `output`, if that is given. The format is by default `output`'s, or SVG.

    Raises `ModelError` if the model can't be built, and `UsageError` if it is too large to draw at this `depth`.
    """
    format = format or format_of(output)
    for name, value, choices in (("format", format, FORMATS), ("style", style, STYLES), ("theme", theme, THEMES)):
        if value not in choices:
            raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    if depth is not None and not (isinstance(depth, int) and depth >= 0):
        raise UsageError(f"depth must be a whole number from 0, not {depth!r}")
    return draw_diagram(diagram_of(analyze(model, **options), depth), output, format, style, theme)


def draw_diagram(diagram: Diagram, output: Output, format: str, style: str, theme: str) -> str:
    def as_html() -> str:
        from cnncalc.drawing.page import as_page

        return as_page(diagram, Look(style, theme))

    writers: dict[str, Callable[[], str]] = {
        "svg": lambda: _Svg(svg_text(picture_of(diagram, Look(style, theme)).root)),
        "html": as_html,
        "dot": lambda: as_dot(diagram),
        "mermaid": lambda: as_mermaid(diagram),
        "json": lambda: json.dumps(diagram_record(diagram)) + "\n",
    }
    text = writers[format]()
    if output is not None:
        check_is_not_the_source(output, diagram.analysis.graph.path, "drawn")
        write_file(output, text)
    return text


def format_of(output: Output) -> str:
    if output is None:
        return "svg"
    if (suffix := os.path.splitext(output)[1].lower()) not in _SUFFIXES:
        hint = "; a browser or `rsvg-convert` turns an .svg into that" * (suffix in (".png", ".pdf", ".jpg", ".jpeg"))
        raise UsageError(f"can't draw {os.fspath(output)}: name an .svg, .html, .dot, .mmd or .json file{hint}")
    return _SUFFIXES[suffix]
