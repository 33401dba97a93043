"""One HTML file that needs no network: the picture, where the costs go, the table, and each layer's working."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from heapq import nlargest
from importlib.resources import files
from itertools import groupby
from xml.etree.ElementTree import Element, tostring

from cnncalc.analysis import Analysis, LayerFigures
from cnncalc.analysis.folding import Fold
from cnncalc.analysis.memory.use import Moment
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.limits import MAX_PAGE_LAYERS
from cnncalc.core.quantities import format_bytes, format_count
from cnncalc.core.wording import counted
from cnncalc.drawing.boxes import Box
from cnncalc.drawing.diagram import Diagram
from cnncalc.drawing.labels import HUES, family_of
from cnncalc.drawing.memory_plot import memory_plot
from cnncalc.drawing.page_table import Opener, add_table
from cnncalc.drawing.picture import Look, picture_of
from cnncalc.drawing.svg import element
from cnncalc.explanation import Working, layer_working
from cnncalc.report.escape import printable
from cnncalc.report.explanation import all_sections, heading, is_short, legend
from cnncalc.report.explanation_math import sides

_MOST_BARS = 8


def as_page(diagram: Diagram, look: Look) -> str:
    analysis, graph = diagram.analysis, diagram.analysis.graph
    if len(graph.nodes) > MAX_PAGE_LAYERS:
        raise UsageError(
            f"a page has the working of every layer, and {graph.name} has {len(graph.nodes):,}, past the limit of "
            f"{MAX_PAGE_LAYERS:,}; draw a part with --until, or write .svg"
        )
    places = {layer.name: index for index, layer in enumerate(analysis.layers)}

    def opens(control: Element, name: str, layers: Sequence[LayerFigures]) -> None:
        control.set("data-name", printable(name))
        runs = groupby(enumerate(sorted(places[layer.name] for layer in layers)), lambda pair: pair[1] - pair[0])
        spans = ([place for _, place in run] for _, run in runs)
        control.set("data-layers", " ".join(f"{span[0]}-{span[-1]}" for span in spans))
        if layers[1:]:
            control.set(
                "data-total", f"{len(layers):,} layers, with {_costs(layers) or 'no parameters or MACs'} in all"
            )

    script = _asset("page.js")
    page = element(None, "html", lang="en", class_=look.theme)
    _head(element(page, "head"), graph.name, script)
    body = element(page, "body")
    main = element(body, "main")
    element(main, "h1", graph.name)
    if graph.spec.description:
        element(main, "p", " ".join(graph.spec.description.split()))
    _totals(main, analysis)
    _picture(main, diagram, look, opens)
    _shares(main, diagram, look.theme, opens)
    add_table(main, analysis, opens)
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
        (f"weights ({graph.dtype})", totals.weight_bytes, " bytes"),
        ("peak activations", totals.peak_bytes, " bytes"),
    ):
        tile = element(tiles, "div")
        element(tile, "dt", title)
        element(tile, "dd", (format_bytes if unit else format_count)(count), class_="rounded")
        element(tile, "dd", f"{count:,}{unit}")
    element(parent, "p", f"For a batch of {graph.batch:,}. Select a layer anywhere on this page to see its working.")


def _picture(parent: Element, diagram: Diagram, look: Look, opens: Opener) -> None:
    _, root, shown, _ = picture_of(diagram, look._replace(title=False))
    root.set("role", "group")  # an image's parts would be hidden from a screen reader
    for box, group in shown:
        if box.layers:
            group.attrib.update(role="button", tabindex="0")
            opens(group, box.name, box.layers)
    element(parent, "figure", id="picture", class_="scrolls").append(root)
    element(parent, "button", "Actual size", type="button", id="zoom", aria_pressed="false")


def _shares(parent: Element, diagram: Diagram, theme: str, opens: Opener) -> None:
    analysis = diagram.analysis
    element(parent, "h2", "Where the cost goes")
    charts = element(parent, "div", class_="shares")
    rankings = {"layer": [Box(layer.name, layer.shape, [layer], [layer]) for layer in analysis.layers]}
    if any(len(box.subject) > 1 for box in diagram.boxes):
        rankings["block"] = diagram.boxes
    for kind, boxes in rankings.items():
        for title, figure in (("Parameters", "params"), ("MACs", "macs")):
            whole: int = getattr(analysis.totals, figure)
            chart = element(charts, "section")
            element(chart, "h3", f"{title} by {kind}: {format_count(whole)}")
            costs = nlargest(_MOST_BARS, ((box.total(figure), box) for box in boxes), key=lambda pair: pair[0])
            for cost, box in filter(lambda pair: pair[0], costs):
                opens(bar := element(chart, "button", class_="bar"), box.name, box.layers)
                _bar(bar, box.name, cost, whole, HUES[family_of(box)])
            if rest := whole - sum(cost for cost, _ in costs):
                _bar(element(chart, "div", class_="bar"), "everything else", rest, whole, "grey")
    if steps := [Moment(layer.name, alive) for layer, alive in zip(analysis.layers, analysis.live_bytes, strict=True)]:
        plot = memory_plot(steps, "Activations alive during inference", theme=theme)
        element(parent, "figure", id="memory", class_="scrolls").append(plot)


def _bar(row: Element, name: str, amount: int, whole: int, hue: str) -> None:
    element(row, "span", name)
    element(row, "span", f"{format_count(amount)} · {amount / whole:.1%}")
    track = element(row, "svg", height=10, aria_hidden="true")
    element(track, "rect", x=0.5, y=0.5, width=f"{amount / whole * 0.99:.2%}", height=9, rx=2, class_=hue)


def _workings(body: Element, analysis: Analysis) -> None:
    dialog = element(body, "dialog", aria_labelledby="subject")
    header = element(dialog, "form", method="dialog")
    element(header, "h2", id="subject")
    element(header, "button", "Close")
    element(dialog, "p", id="total")
    element(dialog, "div", id="working", tabindex=0)
    store = element(body, "template", id="workings")
    workings = [layer_working(analysis, layer) for layer in analysis.layers]
    for layer, working in zip(analysis.layers, workings, strict=True):
        entry = element(store, "details")
        summary = element(entry, "summary")
        element(summary, "h3", heading(working, analysis.graph.layout))
        element(summary, "span", _costs([layer]))
        _working(element(entry, "dl"), working)
    glossary = element(dialog, "details", id="symbols")
    element(glossary, "summary", "Symbols")
    for name, meaning in legend(workings).items():
        element(glossary, "p", f"{name}: {meaning}")


def _costs(layers: Sequence[LayerFigures]) -> str:
    params, macs = (Fold("", list(layers)).total(figure) for figure in ("params", "macs"))
    return ", ".join([counted(params, "parameter")] * bool(params) + [counted(macs, "MAC")] * bool(macs))


def _working(topics: Element, working: Working) -> None:
    """What `explain` prints, as paragraphs that can wrap to any width."""
    for section in all_sections(working):
        element(topics, "dt", section.topic)
        lines = element(topics, "dd")
        for share_a_line, steps in groupby(section.steps, is_short):
            equations = [" ".join(sides(step)) for step in steps]
            for text in [", ".join(equations)] if share_a_line else equations:
                element(lines, "code", text)
        if section.notes:
            element(lines, "p", " ".join(section.notes))
