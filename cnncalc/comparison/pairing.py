"""Which model of one revision is which of another."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from cnncalc.graph import Graph
from cnncalc.linting.declared import ProjectModel

_TEXT_SUFFIXES = (".yaml", ".yml", ".py")
_MOST_CANDIDATES = 50  # for each added model, so that moving a thousand does not take a million comparisons

Found = Mapping[str, tuple[str, Graph]]  # by name: its file, and its build
Pair = tuple[ProjectModel | None, ProjectModel | None]
_Item = TypeVar("_Item")


def paired(old: Sequence[ProjectModel], new: Sequence[ProjectModel], own: Callable[[str], str]) -> list[Pair]:
    """By name, with equal options first. Last comes a declaration that has been edited to name another model.

    `own` gives a path of either revision as one of them has it.
    """

    def model(each: ProjectModel) -> str:
        return own(os.path.abspath(each.model))

    def options(each: ProjectModel) -> str:
        return repr(sorted(each.options.items()))

    def entry(each: ProjectModel) -> Hashable:
        return (own(each.declaration[0]), each.declaration[1], options(each)) if each.declaration else each.name

    pairs: list[Pair] = []
    for key in (lambda each: (model(each), options(each)), model, entry):
        matches, old, new = _matched(old, new, key)
        pairs += matches
    return [*pairs, *((each, None) for each in old), *((None, each) for each in new)]


def renamed(removed: Found, added: Found) -> dict[str, str]:
    """Each added model that is likely a removed one: it has its file's name, its own name, or over half of its text."""
    found = {**removed, **added}
    parts = {name: _parts(*each) for name, each in found.items()}
    old, new, origins = list(removed), list(added), dict[str, str]()
    for key in (lambda name: frozenset(parts[name].items()), os.path.basename, lambda name: found[name][1].name):
        matches, old, new = _matched(old, new, key)
        origins |= {second: first for first, second in matches}
    holders = defaultdict(list)
    for name in old:
        for part in parts[name]:
            holders[part].append(name)
    shares = [
        (_share(parts[first], parts[second]), first, second)
        for second in new
        for first in {*islice(chain(*sorted(map(holders.__getitem__, parts[second]), key=len)), _MOST_CANDIDATES)}
    ]
    free = set(old)
    for share, first, second in sorted(shares, reverse=True):
        if share > 0.5 and first in free and second not in origins:
            origins[second] = first
            free.remove(first)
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
