"""The working of layers as Markdown, LaTeX and plain data."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import Layout
from cnncalc.explanation import Section, Step, Working
from cnncalc.report import escape
from cnncalc.report.explanation import all_sections, heading, is_short, legend
from cnncalc.report.explanation_math import LATEX, TEXT, equation, written
from cnncalc.report.records import plain_number, summary_record


def as_markdown(workings: Sequence[Working], layout: Layout | None, glossary: bool = True) -> str:
    """Equations are code spans, which every renderer shows as they are."""
    blocks = []
    for working in workings:
        items = []
        for section in all_sections(working):
            lines = [*_rows(section, lambda step: f"`{equation(step)}`"), *map(escape.markdown, section.notes)]
            label = f"- **{section.topic.capitalize()}:**"
            items += [label, *(f"  - {line}" for line in lines)] if lines[1:] else [f"{label} {lines[0]}"]
        blocks += [f"### {escape.markdown(heading(working, layout))}", "\n".join(items)]
    if glossary and (symbols := legend(workings)):
        blocks += ["### Symbols", "\n".join(f"- `{name}`: {escape.markdown(text)}" for name, text in symbols.items())]
    return "\n\n".join(blocks)


def as_latex(workings: Sequence[Working], layout: Layout | None, glossary: bool = True) -> str:
    """Needs no package. The mathematics is inline, so that LaTeX breaks long equations itself."""

    def listing(title: str, items: Iterator[tuple[str, str]], options: str = "") -> str:
        body = "".join(f"  \\item[{label}] {text}\n" for label, text in items)
        top = rf"\subsection*{{\raggedright {title}}}"
        return f"{top}\n\\begin{{description}}\\raggedright{options}\n{body}\\end{{description}}"

    def item(section: Section) -> tuple[str, str]:
        equations = _rows(section, lambda step: rf"$\displaystyle {equation(step, LATEX)}$")
        return section.topic.capitalize(), " \\par\n    ".join([*equations, *map(escape.latex, section.notes)])

    blocks = [listing(escape.latex(heading(each, layout)), map(item, all_sections(each))) for each in workings]
    if glossary and (symbols := legend(workings)):
        meanings = ((f"${LATEX.symbol(name)}$", escape.latex(text)) for name, text in symbols.items())
        blocks.append(listing("Symbols", meanings, r"\setlength{\itemsep}{0pt}"))
    return "\n\n".join(blocks)


def _rows(section: Section, write: Callable[[Step], str]) -> Iterator[str]:
    for short, steps in groupby(section.steps, is_short):
        texts = list(map(write, steps))
        yield from [", ".join(texts)] if short else texts


def explanation_record(
    analysis: Analysis, workings: Sequence[Working], diagnostics: Sequence[Diagnostic]
) -> dict[str, Any]:
    """The summary's object, with only the layers explained, and the working of each."""
    record = summary_record(analysis, diagnostics)
    figures = {layer["name"]: layer for layer in record["layers"]}

    def of_kind(kind: str) -> Iterator[tuple[Working, dict[str, Any]]]:
        for each in workings:
            if each.kind == kind:
                yield each, {"name": each.name, "working": list(map(section_record, all_sections(each)))}

    return record | {
        "layers": [figures[each.name] | entry for each, entry in of_kind("layer")],
        "failed": [entry | {"type": each.type} for each, entry in of_kind("failed")],
        "total": next((entry for _, entry in of_kind("total")), None),
        "symbols": legend(workings),
    }


def section_record(section: Section) -> dict[str, Any]:
    equations = [
        {
            "name": step.name,
            "formula": written(step.expression, TEXT),
            "numbers": written(step.expression, TEXT, filled=True),
            "value": plain_number(step.value),
            "text": equation(step),
        }
        for step in section.steps
    ]
    return {"topic": section.topic, "equations": equations, "notes": list(section.notes)}
