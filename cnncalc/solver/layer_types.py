"""A layer's type under any of its spellings, and its arguments as options."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from inspect import getdoc
from typing import NamedTuple

from cnncalc.core.diagnostics import UsageError, closest, suggest
from cnncalc.formats.spec.declarations import ACTIVATION, is_item_layer, item_layer, item_layers
from cnncalc.formats.spec.syntax.keys import plain
from cnncalc.formats.spellings.table import TYPES, argument_names, argument_spellings, read_type
from cnncalc.layers.arguments import Argument
from cnncalc.layers.sliding import Windowed

_EXTRAS = {"activation": ACTIVATION, "like": Argument("shape", "a shape whose spatial size to take", None)}


class LayerOption(NamedTuple):
    name: str
    kind: str
    letters: list[str]  # its short names
    help: str


class LayerType:
    def __init__(self, word: str) -> None:
        spelling = read_type(word)
        if not spelling or not is_item_layer(spelling.type):
            raise UsageError(f"there is no layer type `{word}`; {_hint(word)}")
        self.word, self.name, self.layer = word, spelling.type, item_layer(spelling.type)
        self.doc, self.input_count = getdoc(self.layer), self.layer.input_count
        self.is_solvable, self.rank = issubclass(self.layer, Windowed), spelling.rank
        self.argument_names, self._spellings = argument_names(self.name), argument_spellings(spelling)
        self.defaults = dict(spelling.dialect.defaults)  # where its framework's differ from a spec's

    def own_name(self, key: str) -> str | None:
        """The argument that `key` is a spelling of."""
        name = self._spellings.get(plain(key))
        return name if name in self.argument_names else None

    def own_names(self, arguments: Mapping[str, object]) -> dict[str, object]:
        named = {}
        for key, value in arguments.items():
            if (name := self.own_name(key)) is None:
                raise UsageError(
                    f"{self.name} has no argument `{key}`; {suggest(key, self.argument_names, 'arguments')}"
                )
            if name in named:
                raise UsageError(f"`{name}` is given twice, once as `{key}`")
            named[name] = value
        return {name: value for name, value in named.items() if value is not None}

    def options(self) -> Iterator[LayerOption]:
        for name in (name for name in self.argument_names if name != "layout"):
            declared = self.layer.arguments.get(name) or _EXTRAS[name]
            help, default = declared.doc[0].upper() + declared.doc[1:], self.defaults.get(name, declared.default)
            if declared.choices:
                help += f"{', or' if declared.kind == 'padding' else ':'} {', '.join(declared.choices)}"
            if default is declared.default and declared.required:
                help += "; required"
            elif default is not None:
                help += f"; by default {_default_text(default, declared)}"
            letters = [key for key, meant in self._spellings.items() if meant == name and len(key) == 1]
            yield LayerOption(name, declared.kind, list(dict.fromkeys([*declared.symbol, *letters])), f"{help}.")


def type_families() -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for name, layer in item_layers().items():
        families.setdefault(layer.family, []).append(name)
    return families


def _hint(word: str) -> str:
    known = {alias: name for name in item_layers() for alias in (*TYPES.get(name, "").split(), name)}
    within = sorted((name for name in item_layers() if word and name.endswith(word.lower())), key=len)
    match = closest(re.sub("[123]d", "", word.lower()), known)
    guesses = within[:2] or ([known[match]] if match else [])
    return f"did you mean `{'` or `'.join(guesses)}`?" if guesses else "`cnncalc layer --help` lists them"


def _default_text(default: object, declared: Argument) -> str:
    while isinstance(default, tuple):
        default = default[0]
    if declared.kind in ("axis", "axes"):
        return "channels"
    if declared.kind == "flag":
        return "on" if default else "off"
    return f"{default:g}" if isinstance(default, float) else str(default)
