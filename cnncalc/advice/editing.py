"""Changes to a spec's items, as its author would make them, applied to its YAML tree and not to the file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice
from typing import NamedTuple

from cnncalc.diagnostics import Position, SourceFile
from cnncalc.graph import Node
from cnncalc.spec import tree as trees
from cnncalc.spec.document import Document
from cnncalc.spec.items import Item
from cnncalc.spec.keys import plain
from cnncalc.spec.tree import Mapping, Scalar, Tree, parse_tree, written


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


class EditedDocument(Document):
    """The file read again with a fix made. Everything else keeps its line and column."""

    def __init__(self, original: Document, fix: Fix) -> None:
        self._fix = fix
        super().__init__(original.file.data, original.file.path)

    def _parse(self) -> Mapping:
        root = super()._parse()
        changes = {change.item.position._replace(file=self.file): change for change in self._fix}
        waiting: list[Tree] = [root]
        seen: set[Tree] = set()  # aliases lead to one tree many times
        while waiting:
            if (tree := waiting.pop()) in seen:
                continue
            seen.add(tree)
            if isinstance(tree, Mapping):
                waiting += [value for _, value in tree.entries if not isinstance(value, Scalar)]
            elif isinstance(tree, trees.Sequence):
                edited = [_edited(item, changes) for item in tree.items]
                tree.items = [item for items in edited for item in items]
                waiting += [items[-1] for items in edited]
        return root


def _edited(tree: Tree, changes: dict[Position, Change]) -> list[Tree]:
    """What takes the place of one entry of a list."""
    for word in [part for entry in tree.entries for part in entry] if isinstance(tree, Mapping) else [tree]:
        if isinstance(word, Scalar) and (change := changes.get(word.position)):
            inserted = [_parsed(change.before)] if change.before else []
            return [*inserted, _with_values(tree, word, change)]
    return [tree]


def _with_values(tree: Tree, word: Scalar, change: Change) -> Mapping:
    """Copies what it changes, since an alias may share it with other items."""
    if isinstance(tree, Mapping):
        outer = copy(tree)
    else:
        outer = _parsed("key:")
        outer.entries = [(word, outer.entries[0][1])]
    outer.entries = [(key, copy(value)) for key, value in outer.entries]
    mappings = [outer, *(value for _, value in outer.entries if isinstance(value, Mapping))]
    holder = next((value for key, value in outer.entries if key is word and isinstance(value, Mapping)), outer)
    for name, text in change.values.items():
        old = change.item.arguments.get(name) or change.item.keys.get(name)
        place = (old.line, old.column) if old else None
        entry, empty = _parsed(f"{name}: {text}").entries[0], _parsed("key:").entries[0][1]
        for mapping in mappings:
            mapping.entries = [
                (key, empty if replaced else value)
                for key, value in mapping.entries
                if not (
                    replaced := (value.line, value.column) == place or (key is not word and plain(key.text) == name)
                )
                or key is word  # the short form
            ]
        holder.entries.append(entry)
    return outer


def _parsed(text: str) -> Mapping:
    data = text.encode()
    tree, _ = parse_tree(SourceFile("<fix>", data), data)
    assert isinstance(tree, Mapping)
    return tree
