"""Changes to a spec's items, as its author would make them, applied to a copy in memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

import yaml

from cnncalc.core.diagnostics import Diagnostic, Fault, Position, SourceFile, UsageError
from cnncalc.core.fixes import Change, Fix
from cnncalc.core.wording import listed
from cnncalc.formats.spec.document import Document
from cnncalc.formats.spec.items.arguments import read_arguments
from cnncalc.formats.spec.items.item import Block, Item
from cnncalc.formats.spec.items.naming import assign_names
from cnncalc.formats.spec.items.reader import ItemReader
from cnncalc.formats.spec.syntax import tree as trees
from cnncalc.formats.spec.syntax.faults import Faults
from cnncalc.formats.spec.syntax.tree import Mapping, parse_tree, written
from cnncalc.graph import Node, Source
from cnncalc.graph.edits import Edit, Editor, Given, Insertion, Rewrite, Setting

_MOST_ITEMS_CHANGED = 24


class _Site(NamedTuple):
    item: Item
    label: str  # what to call the item
    values: dict[str, str]  # arguments to set, as they would be typed; `None` leaves one out
    before: str = ""  # an item to insert before it


class SpecEditor(Editor):
    """Only the spec's own file is edited, and not those that it includes."""

    holds_input_size = True

    def __init__(self, document: Document, read: Callable[[Document], Source]) -> None:
        self._document, self._read = document, read
        self._items: dict[Position | None, Item] = {}
        waiting = [document.items, *(block.items for block in document.reader.blocks.values())]
        while waiting:
            for item in waiting.pop():
                self._items[item.position] = item
                waiting += item.bodies

    def rewrites(self, edit: Edit, fault: Diagnostic) -> Iterator[Rewrite]:
        for sites in self._ways(edit, fault):
            yield Rewrite(Fix(_worded(sites, fault), tuple(map(_change, sites))), partial(self._source, sites))

    def input_names(self, node: Node) -> Sequence[str]:
        return self._listed_sources(node) or node.sources

    def _source(self, sites: Sequence[_Site]) -> Source:
        return self._read(_edited(self._document, sites))

    def _ways(self, edit: Edit, fault: Diagnostic) -> Iterator[Sequence[_Site]]:
        if len(edit) > 1:
            own = [site for step in edit for site in islice(self._sites(step.node, _texts(step)), 1)]
            if len(own) == len(edit) and len(by_item := {site.item: site for site in own}) <= _MOST_ITEMS_CHANGED:
                yield list(by_item.values())
            return
        (step,) = edit
        plain = _texts(step)
        # In a block, the expression of the layer to match holds for every call, and its value only for this one.
        alike = plain | {name: text for name in step.follows if (text := self._written(step, name, fault))}
        for values in [alike, plain][alike == plain :]:
            if isinstance(step, Insertion):
                yield from ([site] for site in self._insertions(step, values))
            else:
                sites = list(self._sites(step.node, values))
                calls = [] if None in step.arguments.values() else sites[:0:-1]
                yield from ([site] for site in calls or sites[:1])

    def _sites(self, node: Node, values: dict[str, str]) -> Iterator[_Site]:
        """The places to give a node these arguments: its own item, and then the block calls that pass them on."""
        if not (item := self._items.get(node.origin.position)):
            return
        yield _Site(item, node.name, values)
        for position in node.origin.calls:
            passed = {written(item.arguments[name]): text for name, text in values.items() if name in item.arguments}
            call = self._items.get(position)
            if not (call and call.block and len(passed) == len(values) and passed.keys() <= call.block.defaults.keys()):
                return
            item, values = call, passed
            yield _Site(item, f"the call of {call.block.name}", values)

    def _written(self, step: Setting | Insertion, argument: str, fault: Diagnostic) -> str | None:
        """The expression for an argument of a layer to match, as it reads in the block that the fault is in."""
        for node in step.follows[argument]:
            depth = len(node.origin.calls) - len(fault.calls)
            for item, _, (name,), _ in list(self._sites(node, {argument: ""}))[depth : depth + 1]:
                if name in item.arguments:
                    return written(item.arguments[name])
        return None

    def _listed_sources(self, merge: Node) -> list[str]:
        """The names under a merge's `from`, if there is one for each source."""
        item = self._items.get(merge.origin.position)
        listing = item.keys.get("from") if item and not item.bodies else None
        names = [written(each) for each in listing.items] if isinstance(listing, trees.Sequence) else []
        return names if len(names) == len(merge.sources) else []

    def _insertions(self, step: Insertion, values: dict[str, str]) -> Iterator[_Site]:
        merge = step.node
        item, names = self._items.get(merge.origin.position), self._listed_sources(merge)
        values = {name: text for name, text in values.items() if (name, text) != ("stride", "1")}
        if item and step.is_shortcut:
            if item.spelling.type == "residual" and item.block is None and not item.bodies[1]:
                yield _Site(item, "the residual", {"shortcut": f"[{self._new_item(step.type_name, values)}]"})
        elif item and names:
            source = {} if names[step.side] == "previous" else {"from": names[step.side]}
            like = {} if step.like is None else {"like": names[step.like]}
            # `previous` now means the new layer, so what it meant before needs its name.
            scope = merge.name[: merge.name.rfind(".") + 1]
            rewired = [
                "previous"
                if at == step.side
                else node.removeprefix(scope).split(".")[0]
                if name == "previous"
                else name
                for at, (name, node) in enumerate(zip(names, merge.sources, strict=True))
            ]
            listing = {"from": f"[{', '.join(rewired)}]"} if rewired != names else {}
            yield _Site(item, merge.name, listing, self._new_item(step.type_name, source | values | like))

    def _new_item(self, type_name: str, values: dict[str, str]) -> str:
        """With a name of its own if the file uses counted names of that type, which it would shift."""
        data = self._document.file.data
        if re.search(rf"\b{type_name}\d".encode(), data):
            names = (f"fit{number}" for number in range(1, len(data)))
            values = values | {"name": next(name for name in names if name.encode() not in data)}
        return f"{type_name}: {{{', '.join(f'{name}: {text}' for name, text in values.items())}}}"


def _texts(step: Setting | Insertion) -> dict[str, str]:
    def typed(value: Given) -> str:
        return str(list(value)) if isinstance(value, tuple) else str(value).lower() if value is not None else "None"

    return {name: typed(value) for name, value in step.arguments.items()}


def _change(site: _Site) -> Change:
    values = tuple((name, None if text == "None" else text) for name, text in site.values.items())
    return Change(site.label, site.item.position, values, site.before or None)


def _worded(sites: Sequence[_Site], fault: Diagnostic) -> str:
    def named(site: _Site) -> str:
        return site.label + f" (line {site.item.position.line})" * (site.item.position != fault.position)

    def values(site: _Site) -> str:
        return listed([f"`{name}: {text}`" for name, text in site.values.items()])

    first = sites[0]
    if first.before:
        rewiring = f" and set {values(first)} on {first.label}" if first.values else ""
        return f"add `{first.before}` before {named(first)}{rewiring}"
    if list(first.values.values()) == ["None"]:
        return f"leave `{next(iter(first.values))}` out of {named(first)}"
    groups: dict[str, list[str]] = {}
    for site in sites:
        groups.setdefault(values(site), []).append(named(site))
    return "set " + ", and ".join(f"{text} on {listed(names)}" for text, names in groups.items())


def _edited(original: Document, sites: Sequence[_Site]) -> Document:
    """A copy with the changes made. Only the new text is read, and everything else keeps its line and column."""
    changes = {site.item.position: site for site in sites}
    document, reader = copy(original), ItemReader(Faults(original.file.path))
    blocks = {block: copy(block) for block in original.reader.blocks.values()}
    reader.blocks = {name: blocks[block] for name, block in original.reader.blocks.items()}
    document.reader, document.given_names = reader, set(original.given_names)
    inserts = any(site.before or site.item.bodies for site in sites)  # which may shift the counted names
    scopes: list[tuple[Block | Document, Collection[str]]] = [(block, ["input"]) for block in blocks.values()]
    for scope, inputs in [*scopes, (document, document.inputs)]:
        scope.items = _copied(scope.items, changes, blocks, reader, inserts)
        if inserts:
            assign_names(scope.items, inputs, reader.faults, document.given_names)
    document.diagnostics = [*original.diagnostics, *reader.faults.diagnostics]
    return document


def _copied(
    items: list[Item], changes: dict[Position, _Site], blocks: dict[Block, Block], reader: ItemReader, unnamed: bool
) -> list[Item]:
    copies = []
    for item in items:
        if (change := changes.get(item.position)) or unnamed or item.block or item.bodies:
            item = copy(item)
            item.block = item.block and blocks[item.block]
            item.bodies = tuple([_copied(body, changes, blocks, reader, unnamed) for body in item.bodies])
        if unnamed:
            item.name = item.merge_name = ""
        if change:
            copies += reader.items(_parsed(change.before)) if change.before else []
            _set(item, change.values, reader)
        copies.append(item)
    return copies


def _set(item: Item, values: dict[str, str], reader: ItemReader) -> None:
    entries = [_parsed(f"{name}: {text}").entries[0] for name, text in values.items()]
    if item.bodies:  # of a structure, only a residual's shortcut is ever set
        item.bodies = item.bodies[0], reader.items(entries[0][1])
    elif entries:
        item.keys, item.constant = dict(item.keys), None
        item.arguments = {name: tree for name, tree in item.arguments.items() if name not in values}
        read_arguments(item, entries[0][0], None, entries, reader.faults)


@lru_cache(maxsize=256)
def _parsed(text: str) -> Mapping:
    data = text.encode()
    try:
        tree, _ = parse_tree(SourceFile("<fix>", data), data)
    except (yaml.YAMLError, Fault):
        raise UsageError(f"`{text}` has a name that needs quotes") from None
    assert isinstance(tree, Mapping)
    return tree
