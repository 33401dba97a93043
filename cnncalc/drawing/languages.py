"""A diagram for other programs to lay out or read: Graphviz's DOT, Mermaid and JSON."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.limits import MAX_MERMAID_EDGES, MAX_MERMAID_LENGTH
from cnncalc.drawing.diagram import Diagram, check_size
from cnncalc.drawing.labels import HUES, Label, family_of, label_of, short, totals_line
from cnncalc.drawing.svg import LIGHT_HUES
from cnncalc.graph import Graph
from cnncalc.report.records import SCHEMA_VERSION, diagnostic_record

_INK = "#1c2430"
_LONGEST_NAME = 80


def as_dot(diagram: Diagram) -> str:
    graph, totals = diagram.analysis.graph, diagram.analysis.totals
    title = _dot_text(short(graph.name, _LONGEST_NAME), totals_line(totals.params, totals.macs, graph.batch))
    lines = [
        f'graph [label={title}, labelloc=t, fontname="Helvetica", ranksep=0.3];',
        f'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11, fontcolor="{_INK}"];',
        "edge [arrowsize=0.7];",
    ]
    for index, label in enumerate(_labels(diagram)):
        fill, outline = LIGHT_HUES[HUES[label.family]]
        lines.append(f'n{index} [label={_dot_text(*label.lines)}, fillcolor="{fill}", color="{outline}"];')
    lines += [f"n{source} -> n{target};" for source, target in diagram.edges]
    return "\n  ".join(["digraph network {", *lines]) + "\n}\n"


def as_mermaid(diagram: Diagram) -> str:
    check_size(diagram, _excess_for_mermaid)
    return _mermaid(diagram)


def _excess_for_mermaid(diagram: Diagram) -> str | None:
    if (edges := len(diagram.edges)) > MAX_MERMAID_EDGES:
        return f"{edges:,} arrows, and Mermaid's limit is {MAX_MERMAID_EDGES:,}"
    length = len(_mermaid(diagram).encode("utf-16-le")) // 2  # as JavaScript counts
    return (
        f"{length:,} characters, and Mermaid's limit is {MAX_MERMAID_LENGTH:,}" if length > MAX_MERMAID_LENGTH else None
    )


def _mermaid(diagram: Diagram) -> str:
    labels = _labels(diagram)
    lines = [
        f'n{index}["{"<br>".join(map(_mermaid_text, label.lines))}"]:::{label.family}Box'
        for index, label in enumerate(labels)
    ]
    lines += [f"n{source} --> n{target}" for source, target in diagram.edges]
    for family in dict.fromkeys(label.family for label in labels):
        fill, outline = LIGHT_HUES[HUES[family]]
        lines.append(f"classDef {family}Box fill:{fill},stroke:{outline},color:{_INK}")
    return "\n  ".join(["flowchart TB", *lines]) + "\n"


def diagram_record(diagram: Diagram, diagnostics: Sequence[Diagnostic] = ()) -> dict[str, Any]:
    nodes = [
        {
            "id": index,
            "name": box.name,
            "kind": family_of(box),
            "layers": [layer.name for layer in box.layers],
            "shape": box.shape,
            **{figure: box.total(figure) for figure in ("params", "macs", "flops")},
            "outputs": box.outputs,
            "repeats": box.repeats,
        }
        for index, box in enumerate(diagram.boxes)
    ]
    edges = [{"from": source, "to": target} for source, target in diagram.edges]
    drawn = {"depth": diagram.depth, "nodes": nodes, "edges": edges, "totals": diagram.analysis.totals._asdict()}
    return empty_record(diagram.analysis.graph, diagnostics) | drawn


def empty_record(graph: Graph, diagnostics: Sequence[Diagnostic] = ()) -> dict[str, Any]:
    """What is printed for a model that can't be built."""
    return {
        "schema_version": SCHEMA_VERSION,
        "name": graph.name,
        "path": graph.path,
        "depth": None,
        "nodes": [],
        "edges": [],
        "totals": None,
        "diagnostics": list(map(diagnostic_record, diagnostics)),
    }


def _labels(diagram: Diagram) -> list[Label]:
    graph = diagram.analysis.graph
    return [label_of(box, graph, True)._replace(name=short(box.name, _LONGEST_NAME)) for box in diagram.boxes]


def _dot_text(*lines: str) -> str:
    """Graphviz reads entities in a label, as well as backslash escapes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'


def _mermaid_text(text: str) -> str:
    """A label may hold HTML, Markdown, maths and icons, so all but plain characters are written as entity codes."""
    # Mermaid 11 looks for these after it has decoded the entities, so an invisible word joiner breaks them up.
    text = re.sub(r"\$(?=\$)|:(?=fa-)|\\(?=n)|ﬂ(?=°)|¶(?=ß)", "\\g<0>\u2060", text)
    return re.sub(r"[^\w ×…,.=]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"#{ord(match[0])};", text)
