"""Changes to a spec's items, as its author would make them, applied to a copy in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice
from typing import NamedTuple

from cnncalc.core.diagnostics import Position, SourceFile
from cnncalc.formats.spec.document import Document
from cnncalc.formats.spec.items.arguments import read_arguments
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.items.naming import assign_names
from cnncalc.formats.spec.items.reader import ItemReader
from cnncalc.formats.spec.syntax import tree as trees
from cnncalc.formats.spec.syntax.faults import Faults
from cnncalc.formats.spec.syntax.tree import Mapping, parse_tree, written
from cnncalc.graph import Node


class Change(NamedTuple):
    item: Item
    label: str  # what to call the item
    values: dict[str, str]  # arguments to set, as they would be typed; `None` leaves one out
    before: str = ""  # an item to insert before it


Fix = Sequence[Change]


class Draft:
    """Finds the items of a spec that gave rise to a node."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._items: dict[Position | None, Item] = {}
        waiting = [document.items, *(block.items for block in document.reader.blocks.values())]
        while waiting:
            for item in waiting.pop():
                self._items[item.position] = item
                waiting += item.bodies

    def item(self, node: Node) -> Item | None:
        """None for a node from another file."""
        return self._items.get(node.origin.position)

    def settings(self, node: Node, **values: str) -> Iterator[Fix]:
        """The places to give a node these arguments: the block calls that pass them on, or else its own item."""
        sites = list(self._sites(node, values))
        yield from ([change] for change in sites[:0:-1] or sites)

    def own_setting(self, node: Node, **values: str) -> list[Change]:
        """The change to the node's own item, if that is in this file."""
        return list(islice(self._sites(node, values), 1))

    def listed_sources(self, merge: Node) -> list[str]:
        """The names under a merge's `from`, if there is one for each source."""
        item = self.item(merge)
        listing = item.keys.get("from") if item and not item.bodies else None
        names = [written(each) for each in listing.items] if isinstance(listing, trees.Sequence) else []
        return names if len(names) == len(merge.sources) else []

    def written(self, node: Node, argument: str, beside: Node) -> str | None:
        """An argument's expression, as it reads in the block that `beside` is in."""
        depth = len(node.origin.calls) - len(beside.origin.calls)
        for item, _, (name,), _ in list(self._sites(node, {argument: ""}))[depth : depth + 1]:
            return written(item.arguments[name]) if name in item.arguments else None
        return None

    def _sites(self, node: Node, values: dict[str, str]) -> Iterator[Change]:
        if not (item := self.item(node)):
            return
        yield Change(item, node.name, values)
        for position in node.origin.calls:
            passed = {written(item.arguments[name]): text for name, text in values.items() if name in item.arguments}
            call = self._items.get(position)
            if not (call and call.block and len(passed) == len(values) and passed.keys() <= call.block.defaults.keys()):
                return
            item, values = call, passed
            yield Change(item, f"the call of {call.block.name}", values)

    def new_item(self, type_name: str, arguments: str) -> str:
        """With a name of its own if the file uses counted names of that type, which it would shift."""
        data = self.document.file.data
        if re.search(rf"\b{type_name}\d".encode(), data):
            names = (f"fit{number}" for number in range(1, len(data)))
            arguments += f", name: {next(name for name in names if name.encode() not in data)}"
        return f"{type_name}: {{{arguments}}}"


def edited(original: Document, fix: Fix) -> Document:
    """A copy with the fix made. Only the new text is read, and everything else keeps its line and column."""
    changes = {change.item.position: change for change in fix}
    document, reader = copy(original), ItemReader(Faults(original.file.path))
    blocks = {block: copy(block) for block in original.reader.blocks.values()}
    reader.blocks = {name: blocks[block] for name, block in original.reader.blocks.items()}
    document.reader, document.given_names = reader, set()

    def copied(items: list[Item]) -> list[Item]:
        copies = []
        for item in map(copy, items):
            item.block, item.bodies = item.block and blocks[item.block], tuple(map(copied, item.bodies))
            item.name = item.merge_name = ""  # counted again, since an inserted layer may shift them
            if change := changes.get(item.position):
                copies += reader.items(_parsed(change.before)) if change.before else []
                _set(item, change.values, reader)
            copies.append(item)
        return copies

    for block in blocks.values():
        block.items = copied(block.items)
        assign_names(block.items, ["input"], reader.faults, document.given_names)
    document.items = copied(original.items)
    assign_names(document.items, document.inputs, reader.faults, document.given_names)
    document.diagnostics = [*original.diagnostics, *reader.faults.diagnostics]
    return document


def _set(item: Item, values: dict[str, str], reader: ItemReader) -> None:
    entries = [_parsed(f"{name}: {text}").entries[0] for name, text in values.items()]
    if item.bodies:  # of a structure, only a residual's shortcut is ever set
        item.bodies = item.bodies[0], reader.items(entries[0][1])
    elif entries:
        item.keys = dict(item.keys)
        item.arguments = {name: tree for name, tree in item.arguments.items() if name not in values}
        read_arguments(item, entries[0][0], None, entries, reader.faults)


def _parsed(text: str) -> Mapping:
    data = text.encode()
    tree, _ = parse_tree(SourceFile("<fix>", data), data)
    assert isinstance(tree, Mapping)
    return tree
