"""Reads lists of layers into items: what each is and which arguments it has, before any value is worked out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from cnncalc.diagnostics import Position, suggest
from cnncalc.limits import MAX_ITEMS
from cnncalc.spec import slips
from cnncalc.spec.aliases import ITEM_KEY_SPELLINGS, Spelling, argument_spellings, is_harmless, read_type
from cnncalc.spec.declarations import ITEM_LAYERS, STRUCTURES
from cnncalc.spec.faults import Faults
from cnncalc.spec.keys import Entry, all_entries, keyed, named, plain, spellings
from cnncalc.spec.tree import Mapping, Scalar, Sequence, Tree, is_null, written

_TYPE_KEYS = ("type", "layer", "layertype", "classname")
_ARGUMENT_HOLDERS = ("args", "params", "parameters", "config")  # beside `type`
_SIZE_ARGUMENTS = ("kernel", "kernel_size", "stride", "padding", "dilation", "size")


class Block:
    def __init__(self, name: str, defaults: dict[str, Tree | None]) -> None:
        self.name = name
        self.defaults = defaults  # None where the argument is required
        self.spellings = spellings(defaults)
        self.items: list[Item] = []


class Item:
    __slots__ = (
        *("arguments", "block", "bodies", "broken", "ignore", "keys", "layers"),
        *("merge_name", "name", "position", "spelling"),
    )

    def __init__(self, position: Position, spelling: Spelling, block: Block | None = None) -> None:
        self.position, self.spelling, self.block = position, spelling, block
        self.arguments: dict[str, Tree] = {}
        self.keys: dict[str, Tree] = {}  # those that every item takes
        self.bodies: tuple[list[Item], ...] = ()  # a structure's paths
        self.name = self.merge_name = ""  # no name: a structure whose items belong to the scope around it
        self.ignore: frozenset[str] = _NO_RULES
        self.broken = False
        self.layers: dict[object, Any] | None = None  # those already made from it, by their values


_NO_RULES: frozenset[str] = frozenset()


class ItemReader:
    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self.blocks: dict[str, Block] = {}  # by plain spelling
        self.ignore_entries: list[tuple[str, Position]] = []
        self.count = 0

    def items(self, tree: Tree) -> list[Item]:
        if is_null(tree) or (isinstance(tree, Scalar) and tree.text == "none"):
            return []
        if not isinstance(tree, Sequence):
            return [self._item(tree)]
        items = []
        for entry in tree.items:
            if isinstance(entry, Sequence):  # as an alias to a list of layers gives
                items += self.items(entry)
            else:
                items.append(self._item(entry))
        return items

    def rules(self, tree: Tree | None) -> frozenset[str]:
        """The names under an `ignore`."""
        names = []
        for entry in [] if tree is None or is_null(tree) else tree.items if isinstance(tree, Sequence) else [tree]:
            if isinstance(entry, Scalar):
                for name in re.split(r"\s*,\s*", entry.text.strip().lower().replace("_", "-")):
                    names.append(name)
                    self.ignore_entries.append((name, entry.position))
            else:
                help = "write `ignore: [RULE, RULE]`, with any reason as a # comment"
                self.faults.add(entry.fault("invalid-value", f"`{written(entry)}` is not a rule's name", help))
        return frozenset(names)

    def _item(self, tree: Tree) -> Item:
        self.count += 1
        if self.count > MAX_ITEMS:
            message = f"the file has more than the limit of {MAX_ITEMS:,} items"
            raise self.faults.stop(tree.fault("limit-exceeded", message, "make the network smaller"))
        word, value, beside = self._split(tree)
        block = self.blocks.get(plain(word.text)) if word else None
        spelling = Spelling(block.name) if block else read_type(word.text) if word else None
        item = Item((word or tree).position, spelling or Spelling("layer"), block)
        if word is None or spelling is None:
            if word:
                blocks = [block.name for block in self.blocks.values()]
                self.faults.add(slips.unknown_type(word, value, blocks))
            item.broken = True
            inside = all_entries(value) if isinstance(value, Mapping) else []
            item.keys = {plain(key.text): name for key, name in (*inside, *beside) if plain(key.text) == "name"}
            return item
        self._read_arguments(item, word, value, beside)
        if "ignore" in item.keys:
            item.ignore = self.rules(item.keys["ignore"])
        if block is None and spelling.type in STRUCTURES:
            item.bodies = tuple(self._bodies(item))
        return item

    def _split(self, tree: Tree) -> tuple[Scalar | None, Tree | None, list[Entry]]:
        """The word that gives the type, the value under it, and the entries beside it."""
        if isinstance(tree, Scalar) and not is_null(tree):
            return tree, None, []
        entries = all_entries(tree) if isinstance(tree, Mapping) else []
        for entry in entries:
            if (
                plain(entry[0].text) in _TYPE_KEYS
                and isinstance(entry[1], Scalar)
                and plain(entry[0].text) not in self.blocks
            ):
                rest = [other for other in entries if other is not entry]
                holder = next(
                    (e for e in rest if plain(e[0].text) in _ARGUMENT_HOLDERS and isinstance(e[1], Mapping)), None
                )
                return entry[1], holder and holder[1], [other for other in rest if other is not holder]
        # An overriding argument may come before a merged type, so look among the merged entries first.
        merged = entries[len(tree.entries) :] if isinstance(tree, Mapping) else []
        for entry in (*(e for e in merged if self._is_type(e[0].text)), *entries):
            if (
                (name := plain(entry[0].text)) not in ITEM_KEY_SPELLINGS
                or name in self.blocks
                or (name == "input" and len(entries) == 1)
            ):
                return entry[0], entry[1], [other for other in entries if other is not entry]
        help = "start it with a type, as in `- relu` or `- conv: {filters: 32, kernel: 3}`"
        self.faults.add(tree.fault("unknown-layer", "this item does not say which layer it is", help))
        return None, None, entries

    def _is_type(self, text: str) -> bool:
        return plain(text) in self.blocks or (
            plain(text) not in ("activation", "padding", "pad", "scale") and read_type(text) is not None
        )

    def _read_arguments(self, item: Item, word: Scalar, value: Tree | None, beside: list[Entry]) -> None:
        type_name, block = item.spelling.type, item.block
        known = block.spellings if block else argument_spellings(item.spelling)
        entries = beside
        if isinstance(value, Mapping) and not self._is_named_shape(item, value):
            entries = all_entries(value, lambda key: known.get(plain(key), plain(key))) + beside
        elif value is not None and not is_null(value):
            entries = self._short_form(item, word, value) + beside
        before: Tree | None = None

        def name_of(key: Scalar, value: Tree) -> str | None:
            nonlocal before
            spelled = plain(key.text)
            name = known.get(spelled) or (spelled in ITEM_KEY_SPELLINGS and f" {ITEM_KEY_SPELLINGS[spelled]}")
            if not name and (block or not is_harmless(key.text, type_name)):
                item.broken = True
                fault = slips.punctuation(key, value, before)
                self.faults.add(fault or slips.unknown_argument(key, type_name, known, block is not None))
            before = before if key.text.isdigit() else value
            return name or None

        for name, (_, given) in keyed(entries, name_of, self.faults).items():
            if name in _SIZE_ARGUMENTS and (fault := slips.arithmetic(name, given)):
                item.broken = True
                self.faults.add(fault)
            elif not is_null(given) or name == "layers":
                (item.keys if name[0] == " " else item.arguments)[name.lstrip()] = given
        if not item.broken:
            self._check_required(item, word)

    def _is_named_shape(self, item: Item, value: Mapping) -> bool:
        takes_shape = item.block is None and item.spelling.type in ("reshape", "constant")
        return takes_shape and any(plain(key.text) == "channels" for key, _ in value.entries)

    def _short_form(self, item: Item, word: Scalar, value: Tree) -> list[Entry]:
        type_name, fault = item.spelling.type, None
        if item.block or type_name in STRUCTURES:
            name = next(iter(item.block.defaults if item.block else STRUCTURES[type_name].keys), None)
        else:
            layer, name = ITEM_LAYERS[type_name], item.spelling.dialect.short_form
            name = layer.short_form if name is None else name
            if layer.input_count[0] > 1 and isinstance(value, Sequence):
                name = "from"
            elif not name and layer.in_place and isinstance(value, Scalar) and value.text.lower() == "true":
                return []  # PyTorch's `inplace`
            fault = slips.short_form(word, item.spelling, name or next(iter(layer.arguments), ""), value)
        if fault or not name:
            item.broken = True
            names = list(item.block.defaults) if item.block else list(ITEM_LAYERS[type_name].arguments)
            meant = slips.flow(type_name, dict.fromkeys(names[:2], "…"))
            message = f"`{written(word)}` has no short form to take `{written(value)}`"
            self.faults.add(fault or value.fault("invalid-value", message, f"write `- {meant}`"))
            return []
        key = Scalar(value.file, value.line, value.column, value.length)
        key.text, key.plain = name, True
        return [(key, value)]

    def _check_required(self, item: Item, word: Scalar) -> None:
        type_name = item.spelling.type
        if item.block:
            required = [name for name, default in item.block.defaults.items() if default is None]
        elif type_name in STRUCTURES:
            required = list(STRUCTURES[type_name].keys)[:1]
        else:
            defaults = dict(item.spelling.dialect.defaults)
            required = [
                name
                for name, each in ITEM_LAYERS[type_name].arguments.items()
                if each.required and name not in defaults
            ]
        if missing := [name for name in required if name not in item.arguments]:
            item.broken = True
            message = f"{type_name} needs {' and '.join(f'`{name}`' for name in missing)}"
            help = f"write it like `- {slips.example(type_name, item.arguments, missing)}`"
            self.faults.add(word.fault("missing-argument", message, help))

    def _bodies(self, item: Item) -> Iterator[list[Item]]:
        if item.spelling.type != "parallel":
            for name in ("layers", "shortcut"):
                yield self.items(item.arguments.pop(name)) if name in item.arguments else []
        elif (branches := item.arguments.pop("branches", None)) is not None:
            if isinstance(branches, Sequence) and branches.items:
                yield from [self.items(branch) for branch in branches.items]
            else:
                item.broken = True
                help = "write each as a list of layers, as in `branches: [[relu], [maxpool: 1], []]`"
                self.faults.add(branches.fault("invalid-value", "`branches` must be a list with entries", help))


def mapping_of(tree: Tree, what: str, example: str, faults: Faults) -> dict[str, Entry]:
    """The entries of a mapping whose keys are the user's own names."""
    if isinstance(tree, Mapping):
        before: Tree | None = None
        entries = {}
        for name, (key, value) in named(tree, faults).items():
            if fault := slips.punctuation(key, value, before):
                faults.add(fault)
            else:
                entries[name], before = (key, value), value
        return entries
    if not is_null(tree):
        faults.add(
            tree.fault("invalid-value", f"{what} must be a mapping, not `{written(tree, 1)}`", f"write `{example}`")
        )
    return {}


def fields_of(tree: Tree, what: str, known: dict[str, str], faults: Faults) -> dict[str, Entry]:
    """The entries of a mapping with fixed keys; `known` maps plain spellings to them."""

    def name_of(key: Scalar, _: Tree) -> str | None:
        if plain(key.text) not in known:
            help = suggest(key.text.lower(), dict.fromkeys(known.values()), "keys")
            faults.add(key.fault("unknown-key", f"{what} has no key `{written(key)}`", help))
        return known.get(plain(key.text))

    entries = mapping_of(tree, what, f"{{{next(iter(known.values()))}: …}}", faults).values()
    return keyed(entries, name_of, faults)
