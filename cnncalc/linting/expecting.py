"""`--expect output=1x28x28`: what a spec says under `expect`, for any model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from cnncalc.core.diagnostics import UsageError, suggest
from cnncalc.core.notation import evident_layout, split_sizes
from cnncalc.core.shape import Shape, from_layout
from cnncalc.formats.spec.declarations import EXPECT_KEYS
from cnncalc.formats.spec.syntax.keys import plain, spellings
from cnncalc.formats.spellings.table import FIGURES
from cnncalc.graph import Expectation, Graph, Origin
from cnncalc.search.amounts import read_amount

_SPELLINGS = spellings(EXPECT_KEYS, FIGURES)


def expectations(given: Mapping[str, object], graph: Graph) -> Iterator[Expectation]:
    """`output` is about the first output. They are checked only in a model that builds."""
    output = next(iter(graph.output_names), "")
    node, shape = graph.node(output), graph.outputs.get(output, ())
    position, calls, _ = node.origin if node else Origin()
    place = calls[-1] if calls and graph.spec.item_outputs else position  # in a spec's own list of layers
    for name, value in given.items():
        if not (figure := _SPELLINGS.get(plain(name))):
            raise UsageError(f"--expect: there is no figure `{name}`; {suggest(name, EXPECT_KEYS, 'figures')}")
        expected = _shape(value, shape, graph) if figure == "output" else _figure(figure, value)
        origin = Origin(place if figure == "output" else None)
        if graph.complete:
            yield Expectation(figure, expected, origin, graph.name, output)


def _figure(figure: str, value: object) -> int:
    if figure != "causal":
        return read_amount(figure, value, "--expect")
    if str(value).lower() not in ("true", "false"):
        raise UsageError(f"--expect: `causal` must be true or false, not `{value}`")
    return str(value).lower() == "true"


def _shape(value: object, actual: Shape, graph: Graph) -> Shape:
    """A tuple is channels first. Text is in the model's own order, unless it is plainly in the other."""
    entries = split_sizes(str(value)) or []
    if entries[1:] and (entries[0] in (None, -1) or (len(entries) == len(actual) + 1 and entries[0] == graph.batch)):
        del entries[0]
    sizes = tuple(size for size in entries if size and size > 0)
    if not sizes or len(sizes) < len(entries):
        raise UsageError(f"--expect: `{value}` is not a shape; write it like output=1x28x28, or output=10")
    if len(sizes) == len(actual) - 1 > 1:
        return (actual[0], *sizes)
    if not isinstance(value, str):
        return sizes
    own, evident = from_layout(sizes, graph.layout), from_layout(sizes, evident_layout(sizes) or graph.layout)
    return evident if len(sizes) == 3 and own[:1] != actual[:1] == evident[:1] else own
