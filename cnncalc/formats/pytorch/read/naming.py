"""Names for the rows: a submodule's path for the layer that stands for it, and otherwise a path and a type.

Which layer stands for a module shows only when its call is over, so nodes have numbers until the pass has ended.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from cnncalc.core.wording import called
from cnncalc.graph import Graph, Node, Value

_LONGEST_LAYER = 10  # a module with this many operations is not one layer with some steps around it
_PROVISIONAL = re.compile("\0[0-9]+\0")


class Visit:
    """One call of a module."""

    def __init__(self, path: str, start: int) -> None:
        self.path = path
        self.start = start  # how many nodes there were before it
        self.is_leaf = True  # no module that it called did anything


class Row(NamedTuple):
    visit: Visit
    word: str
    is_main: bool = False  # of its operation
    has_weights: bool = False
    name: str = ""  # if it is known already


class Names:
    def __init__(self, modules: Container[str]) -> None:
        self._modules = modules
        self._rows: dict[str, Row] = {}

    def provisional(self, row: Row) -> str:
        number = f"\0{len(self._rows)}\0"
        self._rows[number] = row
        return number

    def given_to(self, graph: Graph) -> Graph:
        final = self._final(graph.needs)

        def renamed(value: str) -> str:
            node, colon, part = value.partition(":")
            return final.get(node, node) + colon + part

        def worded(text: str, form: Callable[[str], str] = called) -> str:
            return _PROVISIONAL.sub(lambda found: form(final.get(found[0]) or self._plain(self._rows[found[0]])), text)

        def moved(node: Node) -> Node:
            outputs = tuple([Value(renamed(name), shape, dtype) for name, shape, dtype in node.outputs])
            return node._replace(name=outputs[0].name, sources=tuple(map(renamed, node.sources)), outputs=outputs)

        return graph._replace(
            nodes=[*map(moved, graph.nodes)],
            failed=[*map(moved, graph.failed)],
            output_names=[*map(renamed, graph.output_names)],
            needs={renamed(name): tuple(map(renamed, needs)) for name, needs in graph.needs.items()},
            diagnostics=[
                each._replace(
                    message=worded(each.message), help=worded(each.help), layer=each.layer and worded(each.layer, str)
                )
                for each in graph.diagnostics
            ],
        )

    def _final(self, names: Iterable[str]) -> dict[str, str]:
        rows = {name: self._rows[name] for name in names if name in self._rows}
        mains: dict[Visit, list[str]] = {}
        for number, row in rows.items():
            if row.is_main and row.visit.is_leaf and row.visit.path:
                mains.setdefault(row.visit, []).append(number)
        for visit, numbers in mains.items():
            leading = [number for number in numbers if rows[number].has_weights] or numbers
            if len(leading) == 1 and len(numbers) < _LONGEST_LAYER and not rows[leading[0]].name:
                rows[leading[0]] = rows[leading[0]]._replace(name=visit.path)
        final, taken, counts = {}, {name for name in names if name not in rows}, Counter[str]()
        for number, row in rows.items():
            stem = name = self._plain(row)
            while name in taken:
                counts[stem] += 1
                name = f"{stem}_{counts[stem] + 1}"
            taken.add(name)
            final[number] = name
        return final

    def _plain(self, row: Row) -> str:
        name = f"{row.visit.path}.{row.word}" if row.visit.path else row.word
        return row.name or (f"{name}_call" if name in self._modules else name)  # modules keep their own names
