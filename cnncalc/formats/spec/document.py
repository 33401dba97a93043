"""A spec file as read once: its top-level keys, blocks and items."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

import yaml

from cnncalc.core.diagnostics import Fault, Position, SourceFile, closest
from cnncalc.core.limits import MAX_FILE_BYTES
from cnncalc.formats.spec.declarations import BLOCK_KEYS, ITEM_KEYS, TOP_LEVEL_KEYS
from cnncalc.formats.spec.items.item import Block, Item
from cnncalc.formats.spec.items.naming import assign_names
from cnncalc.formats.spec.items.reader import ItemReader
from cnncalc.formats.spec.syntax import punctuation
from cnncalc.formats.spec.syntax.faults import Faults, Stop
from cnncalc.formats.spec.syntax.keys import plain, spellings
from cnncalc.formats.spec.syntax.mappings import all_entries, fields_of, keyed, mapping_of
from cnncalc.formats.spec.syntax.tree import Entry, Mapping, Scalar, Sequence, Tree, is_null, parse_tree, written
from cnncalc.formats.spellings.table import AXIS_SPELLINGS, TOP_LEVEL, read_type
from cnncalc.graph import default_name

_TOP_LEVEL = spellings(TOP_LEVEL_KEYS, TOP_LEVEL)
_BLOCK_KEYS = spellings(BLOCK_KEYS, {"args": "arguments params parameters"})
_REQUIRED_KEYS = {"input": "`input: 28x28x1`", "layers": "`layers:` and, under it, items such as `- relu`"}
_SMALLEST_SPEC = (
    "a spec has at least `input: 28x28x1` and, under `layers:`, items such as `- conv: {filters: 8, kernel: 3}`"
)
_RESERVED = [key for key in ITEM_KEYS if key != "trainable"]  # a block's own `trainable` hides that one


class Document:
    def __init__(self, data: bytes, path: str) -> None:
        self.file = SourceFile(path, data)
        self.name = default_name(path)
        self.description = ""
        self.keys: dict[str, Tree] = {}
        self.inputs: dict[str, Tree | None] = {"input": None}
        self.variables: dict[str, Entry] = {}
        self.items: list[Item] = []
        self.ignore: frozenset[str] = frozenset()
        self.given_names: set[str] = set()
        self.has_layers = False  # without them it may be any file, and must not be quoted unasked
        self._faults = Faults(path)
        self.reader = ItemReader(self._faults)
        try:
            self._read(self._parse())
        except Stop:
            self.keys, self.items = {}, []
        self.diagnostics = self._faults.diagnostics

    def _parse(self) -> Mapping:
        start = Position(self.file, 1, 1)
        try:
            if len(self.file.data) > MAX_FILE_BYTES:
                message = f"the file is larger than the limit of {MAX_FILE_BYTES // 10**6} MB"
                raise Fault("limit-exceeded", message, "use `repeat` or blocks for what recurs")
            try:
                tree, found = parse_tree(self.file, self.file.data)
            except yaml.YAMLError as error:
                from cnncalc.formats.spec.hints.broken_yaml import read_broken

                tree, found = read_broken(self.file, error, self._faults)
        except Fault as fault:
            raise self._faults.stop(fault) from None
        for each in found:
            self._faults.add(each)
        if not isinstance(tree, Mapping):
            content = "is empty" if tree is None else "is only a list" if isinstance(tree, Sequence) else "has no keys"
            raise self._faults.stop(Fault("not-a-spec", f"the file {content}", _SMALLEST_SPEC, start))
        return tree

    def _read(self, tree: Mapping) -> None:
        unknown: list[Entry] = []

        def name_of(key: Scalar, value: Tree) -> str | None:
            if plain(key.text) not in _TOP_LEVEL:
                unknown.append((key, value))
            return _TOP_LEVEL.get(plain(key.text))

        entries = keyed(all_entries(tree), name_of, self._faults)
        self.keys = {name: value for name, (_, value) in entries.items() if not _is_empty(value)}
        self.has_layers = "layers" in entries and "input" in entries
        explained = {meant for key, value in unknown for meant in self._report_unknown(key, value)}
        for name, example in _REQUIRED_KEYS.items():
            value = self.keys.get(name)
            if value is None and name not in explained:
                place = entries[name][0] if name in entries else tree
                self._faults.add(place.fault("missing-key", f"the spec has no {name}", f"add {example}"))
        self.name, self.description = self._text("name") or self.name, self._text("description")
        self.ignore = self.reader.rules(self.keys.get("ignore"))
        if "input" in self.keys:
            self.inputs = self._inputs(self.keys["input"])
        if "vars" in self.keys:
            self.variables = self._variables(self.keys["vars"])
        if "blocks" in self.keys:
            self._read_blocks(self.keys["blocks"])
        if "layers" in self.keys:
            self.items = self._layers(self.keys["layers"], self.inputs)

    def _report_unknown(self, key: Scalar, value: Tree) -> list[str]:
        """Returns the keys that it stands for, whose absence then needs no report of its own."""
        meant, help = _meant_keys(key, value, self.keys)
        fault = key.fault("unknown-key", f"a spec has no key `{written(key)}`", help)
        self._faults.add(punctuation.punctuation(key, value) or fault)
        return meant

    def _text(self, name: str) -> str:
        tree = self.keys.get(name)
        if tree and not isinstance(tree, Scalar):
            self._faults.add(tree.fault("invalid-value", f"`{name}` must be text", "put it in quotes"))
        return tree.text.strip() if isinstance(tree, Scalar) else ""

    def _inputs(self, tree: Tree) -> dict[str, Tree | None]:
        described = tree.items[0] if isinstance(tree, Sequence) and tree.items else tree
        fields = {key.text: value for key, value in described.entries} if isinstance(described, Mapping) else {}
        if {"name", "shape"} <= fields.keys():
            help = f"write `inputs: {{{written(fields['name'])}: {written(fields['shape'])}}}`"
            self._faults.add(described.fault("invalid-value", "an input's name is the key of its shape", help))
            return {"input": None}
        if not isinstance(tree, Mapping) or _is_named_shape(tree):
            return {"input": tree}
        entries = mapping_of(tree, "`inputs`", "", self._faults)
        return {name: shape for name, (_, shape) in entries.items()} or {"input": None}

    def _variables(self, tree: Tree) -> dict[str, Entry]:
        entries = mapping_of(tree, "`vars`", "vars: {classes: 10}", self._faults)
        for name, (key, _) in entries.items():
            if not name.isidentifier() or name in ("index", "in_channels"):
                help = "use letters, digits and `_`, and neither `index` nor `in_channels`"
                self._faults.add(key.fault("invalid-value", f"`{written(key)}` can't name a variable", help))
        return entries

    def _layers(self, tree: Tree, reserved: dict[str, Tree | None]) -> list[Item]:
        is_one_item = isinstance(tree, Mapping) and len(tree.entries) == 1 and read_type(tree.entries[0][0].text)
        if isinstance(tree, Mapping) and tree.entries and not is_one_item:
            key, value = tree.entries[0]
            name = key.text.lstrip("-")
            typed = isinstance(value, Mapping) and any(plain(each.text) == "type" for each, _ in value.entries)
            item = f"{{name: {name}, {written(value)[1:]}" if typed else f"{name}: {written(value)}".removesuffix(": ")
            help = f"start each with a dash and a space, as in `- {item}`"
            self._faults.add(key.fault("invalid-value", "`layers` must be a list, in execution order", help))
            return []
        items = self.reader.items(tree)
        assign_names(items, reserved, self._faults, self.given_names)
        return items

    def _read_blocks(self, tree: Tree) -> None:
        """Declare all blocks before reading any, so that each may call those defined after it."""
        bodies = []
        entries = mapping_of(tree, "`blocks`", "blocks: {NAME: {args: …, layers: …}}", self._faults).values()
        for spelled, (key, value) in keyed(entries, lambda key, _: plain(key.text), self._faults).items():
            fields = {"layers": (key, value)}
            if not isinstance(value, Sequence):
                fields = fields_of(value, f"the block `{written(key)}`", _BLOCK_KEYS, self._faults)
            block = Block(key.text, dict(self._parameters(fields["args"][1])) if "args" in fields else {})
            self.reader.blocks[spelled] = block
            if "layers" in fields:
                bodies.append((block, fields["layers"][1]))
            else:
                help = "list them under `layers:`"
                self._faults.add(key.fault("missing-key", f"the block `{written(key)}` has no layers", help))
        for block, body in bodies:
            block.items = self._layers(body, {"input": None})

    def _parameters(self, tree: Tree) -> Iterator[tuple[str, Tree | None]]:
        if isinstance(tree, Sequence) and all(isinstance(name, Scalar) for name in tree.items):
            entries: dict[str, Entry] = {name.text: (name, name) for name in tree.items if isinstance(name, Scalar)}
        else:
            entries = mapping_of(tree, "`args`", "args: {filters: required, stride: 1}", self._faults)
        spelled = keyed(entries.values(), lambda key, _: plain(key.text), self._faults)  # as calls are matched
        for key, default in spelled.values():
            name = key.text
            if not name.isidentifier() or plain(name) in _RESERVED:
                help = f"use letters, digits and `_`, and none of {', '.join(_RESERVED)}, which every item takes"
                self._faults.add(key.fault("invalid-value", f"`{written(key)}` can't name an argument", help))
            else:
                required = default is key or (isinstance(default, Scalar) and default.text == "required")
                yield name, None if required else default


def _meant_keys(key: Scalar, value: Tree, present: Container[str]) -> tuple[list[str], str]:
    """The top-level keys that an unknown one stands for, and the help for it."""
    name = plain(key.text)
    if isinstance(value, Mapping) and any(plain(inner.text) == "layers" for inner, _ in value.entries):
        return list(_REQUIRED_KEYS), f"remove the line `{written(key)}:` and move the keys under it to the top level"
    holds_items = isinstance(value, Sequence) and any(isinstance(each, Mapping) for each in value.items)
    if holds_items and "layers" not in present:
        return ["layers"], "did you mean `layers`?"
    if name.removeprefix("input").removeprefix("image") in ("height", "width", "channels") and "input" not in present:
        return ["input"], "give the whole shape at once, as in `input: {height: 28, width: 28, channels: 1}`"
    if name in ("trainable", "repeat"):
        return [], f"`{name}` goes on an item; for all the layers, put them in a `group` that has it"
    if (match := closest(name, _TOP_LEVEL)) and _TOP_LEVEL[match] not in present:
        return [_TOP_LEVEL[match]], f"did you mean `{_TOP_LEVEL[match]}`?"
    help = "move it under `vars:` if layers use it, or else under `meta:`, which is never read"
    return [], f"{help}; the keys are {', '.join(TOP_LEVEL_KEYS)}"


def _is_named_shape(tree: Mapping) -> bool:
    """Whether the mapping under `input` names the axes of one shape, rather than several inputs."""
    entries = all_entries(tree)
    keys = {key.text for key, _ in entries}
    if keys <= AXIS_SPELLINGS.keys() or keys >= {"H", "W"}:
        return True
    sizes = [size for key, size in entries if len(key.text) > 1 and plain(key.text) in AXIS_SPELLINGS]
    return bool(sizes) and all(isinstance(n, Scalar) and not re.search(r"\d\s*[x×,]\s*\d", n.text) for n in sizes)


def _is_empty(tree: Tree) -> bool:
    return is_null(tree) or (isinstance(tree, Sequence) and not tree.items)
