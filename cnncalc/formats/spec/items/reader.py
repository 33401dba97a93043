"""Reads lists of layers into items, finding in each entry the word that gives its type."""

import re

from cnncalc.core.diagnostics import Fault, Position
from cnncalc.core.limits import MAX_ITEMS
from cnncalc.formats.spec.items.arguments import read_arguments
from cnncalc.formats.spec.items.item import Block, Item
from cnncalc.formats.spec.syntax.faults import Faults
from cnncalc.formats.spec.syntax.keys import plain
from cnncalc.formats.spec.syntax.mappings import all_entries
from cnncalc.formats.spec.syntax.tree import Entry, Mapping, Scalar, Sequence, Tree, is_null, written
from cnncalc.formats.spellings.table import ITEM_KEY_SPELLINGS, Spelling, read_type

_TYPE_KEYS = ("type", "layer", "layertype", "classname")
_ARGUMENT_HOLDERS = ("args", "params", "parameters", "config")  # beside `type`
_ALSO_ARGUMENTS = ("activation", "padding", "pad", "scale")  # types that are more often meant as arguments
_UNKNOWN_TYPE = Spelling("layer")
_Parts = tuple[Scalar | None, Tree | None, list[Entry]]  # the type as written, what stands under it, and what beside it


class ItemReader:
    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self.blocks: dict[str, Block] = {}  # by plain spelling
        self.ignore_entries: list[tuple[str, Position]] = []
        self._count = 0

    def items(self, tree: Tree | None) -> list[Item]:
        if tree is None or is_null(tree) or (isinstance(tree, Scalar) and tree.text == "none"):
            return []
        entries = tree.items if isinstance(tree, Sequence) else [tree]
        self._count += len(entries)  # before reading them, so that the refusal is quick
        if self._count > MAX_ITEMS:
            message = f"the file has more than the limit of {MAX_ITEMS:,} items"
            raise self.faults.stop(tree.fault("limit-exceeded", message, "make the network smaller"))
        items = []
        for entry in entries:
            if isinstance(entry, Sequence):  # as an alias to a list of layers gives
                items += self.items(entry)
            else:
                items.append(self._item(entry))
        return items

    def rules(self, tree: Tree | None) -> frozenset[str]:
        """The names under an `ignore`."""
        if tree is None:
            return frozenset()
        names = []
        for entry in tree.items if isinstance(tree, Sequence) else [tree]:
            if isinstance(entry, Scalar):
                for name in re.split(r"\s*,\s*", entry.text.strip().lower().replace("_", "-")):
                    names.append(name)
                    self.ignore_entries.append((name, entry.position))
            else:
                help = "write `ignore: [RULE, RULE]`, with any reason as a # comment"
                self.faults.add(entry.fault("invalid-value", f"`{written(entry)}` is not a rule's name", help))
        return frozenset(names)

    def _item(self, tree: Tree) -> Item:
        word, value, beside = parts = self._split(tree)
        if word is None:
            return self._unknown_item(tree, parts)
        if value is None and word.text.endswith((")", "),")) and plain(word.text) not in self.blocks:
            from cnncalc.formats.spec.items.calls import as_item

            try:
                word, value = as_item(word)
            except Fault as fault:
                return self._unknown_item(tree, parts, fault)
        block = self.blocks.get(plain(word.text))
        if (spelling := Spelling(block.name) if block else read_type(word.text)) is None:
            return self._unknown_item(tree, (word, value, beside))
        item = Item(word.position, spelling, block)
        read_arguments(item, word, value, beside, self.faults)
        if "ignore" in item.keys:
            item.ignore = self.rules(item.keys["ignore"])
        if block is None and spelling.type in ("group", "residual"):
            item.bodies = tuple(self.items(item.arguments.pop(name, None)) for name in ("layers", "shortcut"))
        elif block is None and spelling.type == "parallel":
            item.bodies = self._branches(item)
        return item

    def _unknown_item(self, tree: Tree, parts: _Parts, fault: Fault | None = None) -> Item:
        """It keeps its name, so that the items which read it stay quiet."""
        from cnncalc.formats.spec.hints.unknown_words import unknown_type, untyped

        word, value, beside = parts
        blocks = [block.name for block in self.blocks.values()]
        self.faults.add(fault or (unknown_type(word, value, blocks) if word else untyped(tree, beside)))
        item = Item((word or tree).position, _UNKNOWN_TYPE)
        item.broken = True
        inside = all_entries(value) if isinstance(value, Mapping) else []
        for key, name in (*inside, *beside):
            if plain(key.text) == "name":
                item.keys["name"] = name
        return item

    def _split(self, tree: Tree) -> _Parts:
        if not isinstance(tree, Mapping):
            return tree if isinstance(tree, Scalar) and not is_null(tree) else None, None, []
        entries = all_entries(tree)
        for entry in entries:
            key, word = plain(entry[0].text), entry[1]
            if key in _TYPE_KEYS and key not in self.blocks and isinstance(word, Scalar):
                holder = next(filter(_holds_arguments, entries), None)
                return word, holder[1] if holder else None, _without(entries, entry, holder)
        # An overriding argument may come before a merged type, so look among the merged entries first.
        merged_types = [entry for entry in entries[len(tree.entries) :] if self._is_type(entry[0].text)]
        for entry in merged_types + entries:
            key = plain(entry[0].text)
            if key not in ITEM_KEY_SPELLINGS or key in self.blocks or (key == "input" and len(entries) == 1):
                return (*entry, _without(entries, entry))
        return None, None, entries

    def _is_type(self, text: str) -> bool:
        return plain(text) in self.blocks or (plain(text) not in _ALSO_ARGUMENTS and read_type(text) is not None)

    def _branches(self, item: Item) -> tuple[list[Item], ...]:
        branches = item.arguments.pop("branches", None)
        if isinstance(branches, Sequence) and branches.items:
            return tuple([self.items(branch) for branch in branches.items])
        if branches is not None:
            item.broken = True
            help = "write each as a list of layers, as in `branches: [[relu], [maxpool: 1], []]`"
            self.faults.add(branches.fault("invalid-value", "`branches` must be a list with entries", help))
        return ()


def _holds_arguments(entry: Entry) -> bool:
    return plain(entry[0].text) in _ARGUMENT_HOLDERS and isinstance(entry[1], Mapping)


def _without(entries: list[Entry], *taken: Entry | None) -> list[Entry]:
    return [entry for entry in entries if entry not in taken]
