"""Which variables a spec reads anywhere, in skipped items too."""

from __future__ import annotations

import re
from collections.abc import Iterator

from cnncalc.formats.spec.document import Document
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.syntax.mappings import all_entries
from cnncalc.formats.spec.syntax.tree import Mapping, Scalar, Sequence, Tree
from cnncalc.graph import Origin


def unused_variables(document: Document) -> dict[str, Origin]:
    if not document.variables:
        return {}
    top_level = [
        tree
        for name, tree in document.keys.items()
        if name in ("input", "vars", "batch", "dtype", "outputs", "expect", "budget")
    ]
    read = _names_in(top_level) | _read_by(document.items)
    for block in document.reader.blocks.values():
        earlier: set[str] = set()
        for name, default in block.defaults.items():
            read |= _names_in([default] if default else []) - earlier
            earlier.add(name)
        read |= _read_by(block.items) - earlier
    return {name: Origin(key.position) for name, (key, _) in document.variables.items() if name not in read}


def _read_by(items: list[Item]) -> set[str]:
    read = set()
    for item in items:
        keys = [tree for name, tree in item.keys.items() if name not in ("name", "ignore", "for")]
        names = _names_in([*item.arguments.values(), *keys]).union(*map(_read_by, item.bodies))
        if isinstance(rows := item.keys.get("for"), Mapping):
            names = (names - {key.text for key, _ in all_entries(rows, str)}) | _names_in([rows])
        read |= names
    return read


def _names_in(trees: list[Tree]) -> set[str]:
    return set(re.findall(r"(?<![\w'])\w+", " ".join(_texts(trees))))


def _texts(trees: list[Tree]) -> Iterator[str]:
    while trees:
        tree = trees.pop()
        if isinstance(tree, Scalar):
            yield tree.text
        elif isinstance(tree, Sequence):
            trees += tree.items
        elif isinstance(tree, Mapping):
            trees += [value for _, value in all_entries(tree, str)]
