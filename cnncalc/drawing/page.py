"""One HTML file that needs no network: the picture, where the costs go, the table, and each layer's working."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Sequence
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from xml.etree.ElementTree import Element, tostring

from cnncalc.analysis import Analysis, LayerFigures
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.limits import MAX_PAGE_LAYERS
from cnncalc.core.quantities import format_bytes, format_count
from cnncalc.core.shape import Layout
from cnncalc.drawing.diagram import Box, Diagram
from cnncalc.drawing.labels import HUES, family_of
from cnncalc.drawing.picture import picture_of
from cnncalc.drawing.svg import element
from cnncalc.explanation import Working, layer_working
from cnncalc.report.escape import printable
from cnncalc.report.explanation import all_sections, heading, is_short, legend
from cnncalc.report.explanation_math import sides
from cnncalc.report.summary import View, summary_grid

_SHARES: tuple[tuple[str, str, Callable[[int], str]], ...] = (
    ("Parameters", "params", format_count),
    ("MACs", "macs", format_count),
    ("Activation memory", "activation_bytes", format_bytes),
)
_MOST_BARS = 8
_SMALLEST_SCALE = 0.75  # on a narrow screen the picture scrolls, so that its labels can still be read

# Makes an element open the working of some layers, under a heading.
Opener = Callable[[Element, str, Sequence[LayerFigures]], None]


def as_page(diagram: Diagram, style: str = "auto", theme: str = "auto") -> str:
    analysis, graph = diagram.analysis, diagram.analysis.graph
    if len(graph.nodes) > MAX_PAGE_LAYERS:
        raise UsageError(
            f"a page has the working of every layer, and {graph.name} has {len(graph.nodes):,}, past the limit of "
            f"{MAX_PAGE_LAYERS:,}; draw a part with --until, or write .svg"
        )
    places = {layer.name: str(index) for index, layer in enumerate(analysis.layers)}

    def opens(control: Element, name: str, layers: Sequence[LayerFigures]) -> None:
        control.set("data-name", printable(name))
        control.set("data-layers", " ".join(places[layer.name] for layer in layers))

    script = _asset("page.js")
    page = element(None, "html", lang="en", class_=theme)
    _head(element(page, "head"), graph.name, script)
    body = element(page, "body")
    main = element(body, "main")
    element(main, "h1", graph.name)
    if graph.spec.description:
        element(main, "p", " ".join(graph.spec.description.split()))
    _totals(main, analysis)
    _picture(main, diagram, style, theme, opens)
    _shares(main, diagram, opens)
    _table(main, analysis, opens)
    _workings(body, analysis)
    element(body, "script").text = script
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _head(head: Element, title: str, script: str) -> None:
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    element(head, "meta", charset="utf-8")
    element(head, "meta", http_equiv="Content-Security-Policy", content=policy)
    element(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    element(head, "title", title)
    element(head, "link", rel="icon", href="data:,")  # or a browser would ask the server for one
    element(head, "style").text = _asset("page.css")


def _totals(parent: Element, analysis: Analysis) -> None:
    graph, totals = analysis.graph, analysis.totals
    tiles = element(parent, "dl", class_="totals")
    for title, count, unit in (
        ("parameters", totals.params, ""),
        ("MACs", totals.macs, ""),
        ("FLOPs", totals.flops, ""),
        (f"weights in {graph.dtype}", totals.weight_bytes, " bytes"),
        ("peak activations", totals.peak_bytes, " bytes"),
    ):
        tile = element(tiles, "div")
        element(tile, "dt", title)
        element(tile, "dd", (format_bytes if unit else format_count)(count), class_="rounded")
        element(tile, "dd", f"{count:,}{unit}")
    element(parent, "p", f"For a batch of {graph.batch:,}. Select a layer anywhere on this page to see its working.")


def _picture(parent: Element, diagram: Diagram, style: str, theme: str, opens: Opener) -> None:
    root, shown = picture_of(diagram, style, theme)
    root.set("role", "group")  # an image's parts would be hidden from a screen reader
    root.set("style", f"min-width:{float(root.attrib['width']) * _SMALLEST_SCALE:.0f}px")
    for box, group in shown:
        if box.layers:
            group.attrib.update(role="button", tabindex="0")
            opens(group, box.name, box.layers)
    element(parent, "figure", class_="scrolls").append(root)


def _shares(parent: Element, diagram: Diagram, opens: Opener) -> None:
    element(parent, "h2", "Where the cost goes")
    element(parent, "p", "Each bar is a box of the picture, with all of the layers that are noted on it.")
    charts = element(parent, "div", class_="shares")
    graph = diagram.analysis.graph

    def cost_of(box: Box, figure: str) -> int:
        if box.layers:
            return box.total(figure)
        return graph.values[box.name].bytes(graph.batch) * (figure == "activation_bytes")

    for title, figure, rounded in _SHARES:
        whole: int = getattr(diagram.analysis.totals, figure)
        chart = element(charts, "section")
        element(chart, "h3", f"{title}: {rounded(whole)}")
        costs = sorted(((cost_of(box, figure), box) for box in diagram.boxes), key=lambda pair: -pair[0])
        listed = [(cost, box) for cost, box in costs[:_MOST_BARS] if cost]
        for cost, box in listed:
            bar = element(chart, "button" if box.layers else "div", class_="bar")
            if box.layers:
                opens(bar, box.name, box.layers)
            _bar(bar, box.name, rounded(cost), cost / whole, HUES[family_of(box)])
        if rest := whole - sum(cost for cost, _ in listed):
            _bar(element(chart, "div", class_="bar"), "everything else", rounded(rest), rest / whole, "grey")


def _bar(row: Element, name: str, amount: str, share: float, hue: str) -> None:
    element(row, "span", name)
    element(row, "span", f"{amount} · {share:.1%}")
    track = element(row, "svg", height=10, aria_hidden="true")
    element(track, "rect", x=0.5, y=0.5, width=f"{share * 0.99:.2%}", height=9, rx=2, class_=hue)


def _table(parent: Element, analysis: Analysis, opens: Opener) -> None:
    grid = summary_grid(analysis, View(depth=0))
    element(parent, "h2", "Layers")
    table = element(element(parent, "div", class_="scrolls"), "table")

    def add_row(section: Element, tag: str, cells: Sequence[str]) -> Element:
        row = element(section, "tr")
        for text in cells:
            element(row, tag, text)
        return row

    add_row(element(table, "thead"), "th", [column.title for column in grid.columns])
    body = element(table, "tbody")
    rows = [add_row(body, "td", cells) for cells in grid.rows]
    for layer, row in zip(analysis.layers, rows[len(analysis.graph.inputs) :], strict=True):
        row[0].text = None
        element(row[0], "button", layer.name, type="button")
        opens(row, layer.name, [layer])
    for cells in grid.footer:
        add_row(element(table, "tfoot"), "td", cells)
    for note in grid.notes:
        element(parent, "p", note)


def _workings(body: Element, analysis: Analysis) -> None:
    dialog = element(body, "dialog", aria_labelledby="subject")
    header = element(dialog, "form", method="dialog")
    element(header, "h2", id="subject")
    element(header, "button", "Close")
    element(dialog, "div", id="working", tabindex=0)
    store = element(body, "div", id="workings", hidden="")
    for layer in analysis.layers:
        _working(element(store, "article"), layer_working(analysis, layer), analysis.graph.layout)


def _working(parent: Element, working: Working, layout: Layout | None) -> None:
    """What `explain` prints, as paragraphs that can wrap to any width."""
    element(parent, "h3", heading(working, layout))
    topics = element(parent, "dl")
    for section in all_sections(working):
        element(topics, "dt", section.topic)
        lines = element(topics, "dd")
        for share_a_line, steps in groupby(section.steps, is_short):
            equations = [" ".join(sides(step)) for step in steps]
            for text in [", ".join(equations)] if share_a_line else equations:
                element(lines, "code", text)
        if section.notes:
            element(lines, "p", " ".join(section.notes))
    if symbols := legend([working]):
        key = element(parent, "details")
        element(key, "summary", "Symbols")
        for name, meaning in symbols.items():
            element(key, "p", f"{name}: {meaning}")
