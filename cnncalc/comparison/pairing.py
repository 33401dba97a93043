"""Which model of one revision is which of another."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from cnncalc.graph import Graph

_TEXT_SUFFIXES = (".yaml", ".yml", ".py")
Found = Mapping[str, tuple[str, Graph]]  # by name: its file, and its build


class Listed(Protocol):
    @property
    def name(self) -> str: ...  # `PATH`, or `PATH (2)` for a further declaration
    @property
    def options(self) -> Mapping[str, object]: ...


_Listed = TypeVar("_Listed", bound=Listed)
_Item = TypeVar("_Item")


def paired(old: Sequence[_Listed], new: Sequence[_Listed]) -> list[tuple[_Listed | None, _Listed | None]]:
    """Of a model's several declarations, those with equal options pair up first, and then the rest in order."""

    def model(each: Listed) -> str:
        return each.name.rpartition(" (")[0] if each.name.endswith(")") else each.name

    same, old, new = _matched(old, new, lambda each: (model(each), repr(sorted(each.options.items()))))
    others, old, new = _matched(old, new, model)
    return [*same, *others, *((each, None) for each in old), *((None, each) for each in new)]


def renamed(removed: Found, added: Found) -> dict[str, str]:
    """Each added model that is likely a removed one: it has the same file name, or over half of it is the same."""
    before, after = ({name: _parts(*each) for name, each in side.items()} for side in (removed, added))
    moved, old, new = _matched(list(removed), list(added), os.path.basename)
    copied, old, new = _matched(old, new, lambda name: frozenset((before if name in before else after)[name].items()))
    origins = {second: first for first, second in moved + copied}
    shares = [(_share(before[first], after[second]), first, second) for first in old for second in new]
    for share, first, second in sorted(shares, reverse=True):
        if share > 0.5 and first in before and second not in origins:
            origins[second] = first
            del before[first]
    return origins


def _matched(
    old: Sequence[_Item], new: Sequence[_Item], key: Callable[[_Item], Hashable]
) -> tuple[list[tuple[_Item, _Item]], list[_Item], list[_Item]]:
    """The pairs with equal keys, and what is left of each side."""
    waiting: dict[Hashable, list[_Item]] = defaultdict(list)
    for each in old:
        waiting[key(each)].append(each)
    pairs, unmatched = [], []
    for each in new:
        if partners := waiting[key(each)]:
            pairs.append((partners.pop(0), each))
        else:
            unmatched.append(each)
    return pairs, [each for rest in waiting.values() for each in rest], unmatched


def _parts(path: str, graph: Graph) -> Counter[object]:
    """A text's lines by their length, as git weighs them; a model file's layers, since its weights change whole."""
    if not (path.lower().endswith(_TEXT_SUFFIXES) and os.path.isfile(path)):
        return Counter((node.name, node.layer.type_name) for node in graph.nodes)
    lines = Counter(Path(path).read_bytes().splitlines())
    return Counter({line: count * len(line) for line, count in lines.items()})


def _share(first: Counter[object], second: Counter[object]) -> float:
    return (first & second).total() / max(first.total(), second.total(), 1)
