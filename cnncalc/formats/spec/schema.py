"""A JSON Schema for editors, made from the declarations.

It checks our own spellings closely. Any number may be an expression, so text is let through, as are keys in other
cases and the pieces that YAML cuts out of parentheses; `cnncalc lint` has the last word.
"""

from __future__ import annotations

from collections.abc import Iterable
from inspect import cleandoc
from typing import Any

from cnncalc.core.shape import MAX_SIZE
from cnncalc.formats.spec.budgets import BESIDE_BUDGET
from cnncalc.formats.spec.declarations import (
    ACTIVATION,
    ALL_AXES,
    BLOCK_KEYS,
    EXPECT_KEYS,
    ITEM_KEYS,
    LIKE_DOC,
    MERGES,
    STRUCTURES,
    TOP_LEVEL_KEYS,
    item_layers,
)
from cnncalc.formats.spec.settings import SETTINGS
from cnncalc.formats.spec.syntax.keys import plain
from cnncalc.formats.spellings import table as aliases
from cnncalc.graph.budget import BUDGET_FIGURES
from cnncalc.layers import Layer
from cnncalc.layers.arguments import Argument

Schema = dict[str, Any]

_TEXT: Schema = {"type": ["string", "number", "null"]}
_UNCHECKED_KEYS = {"[A-Z() -]|^<<$": True}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _whole(lowest: int) -> Schema:
    return {"type": ["integer", "string", "null"], "minimum": lowest, "maximum": MAX_SIZE}


def _one_or_list(entry: Schema) -> Schema:
    return {"anyOf": [entry, {"type": "array", "items": entry}]}


def _word(choices: Iterable[str]) -> Schema:
    return {"anyOf": [{"enum": list(choices)}, {"type": ["string", "null"]}]}


def _object(properties: dict[str, Schema], other_spellings: Iterable[str] = ()) -> Schema:
    others = [f"^{'_?'.join(name)}$" for name in other_spellings if name not in properties]
    patterns = _UNCHECKED_KEYS | ({"|".join(others): True} if others else {})
    return {"type": "object", "properties": properties, "patternProperties": patterns, "additionalProperties": False}


def _described(schemas: dict[str, Schema], docs: dict[str, str]) -> dict[str, Schema]:
    return {name: {"description": doc, "allOf": [schemas[name]]} for name, doc in docs.items()}


_FLAG: Schema = {"type": ["boolean", "string", "null"]}
_NUMBER: Schema = {"type": ["number", "string", "null"]}
_AXIS: Schema = {"anyOf": [{"enum": list(ALL_AXES)}, {"type": ["integer", "string", "null"]}]}
_KINDS: dict[str, Schema] = {
    "count": _whole(1),
    "amount": {"type": ["integer", "string", "null"], "minimum": 0},
    "index": _whole(-MAX_SIZE),
    "number": _NUMBER,
    "flag": _FLAG,
    "sizes": _one_or_list(_whole(1)),
    "offsets": _one_or_list(_whole(0)),
    "ratios": _one_or_list(_NUMBER | {"exclusiveMinimum": 0}),
    "padding": _one_or_list(_one_or_list(_whole(0))),
    "axis": _AXIS,
    "axes": _one_or_list(_AXIS),
    "order": _one_or_list(_AXIS),
    "shape": _ref("shape"),
}
_STRUCTURE_VALUES: dict[str, Schema] = {
    "layers": _ref("layers"),
    "shortcut": _ref("layers"),
    "branches": {"type": "array", "minItems": 1, "items": _ref("layers")},
    "merge": _word(MERGES),
    "skip": _FLAG,
    "inline": _FLAG,
    "model": _TEXT,
    "until": _TEXT,
    "set": {"type": "object"},
}


def json_schema() -> Schema:
    names = _one_or_list(_TEXT)
    item_keys = {"name": _TEXT, "from": names, "repeat": _whole(0), "for": {"type": "object"}, "when": {}}
    item_keys |= {"expect": _ref("expect"), "share": _TEXT, "trainable": _FLAG, "ignore": names}
    types = {name: _layer(layer) for name, layer in item_layers().items()}
    types |= {name: _structure(name) for name in STRUCTURES}
    block = _object(
        _described({"args": {"type": ["object", "array"]}, "layers": _ref("layers"), "description": _TEXT}, BLOCK_KEYS)
    )
    beside = {name: _value(declared) for name, declared in BESIDE_BUDGET.items()}
    top_level = {name: _value(declared) for name, declared in SETTINGS.items()} | {
        "name": _TEXT,
        "description": _TEXT,
        "input": {"anyOf": [_ref("shape"), {"type": "object", "additionalProperties": _ref("shape")}]},
        "layers": {"type": "array", "minItems": 1, "allOf": [_ref("layers")]},
        "outputs": names,
        "vars": {"type": ["object", "null"]},
        "blocks": {"type": ["object", "null"], "additionalProperties": {"anyOf": [block, _list_of_items()]}},
        "expect": _ref("expect"),
        "budget": _object(dict.fromkeys(BUDGET_FIGURES, _NUMBER) | beside, map(plain, BUDGET_FIGURES.values())),
        "ignore": names,
        "meta": {},
    }
    properties = _described(top_level, TOP_LEVEL_KEYS)
    properties["inputs"] = properties["input"]
    figures = dict.fromkeys(EXPECT_KEYS, _NUMBER) | {"output": _ref("shape"), "causal": _FLAG}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "cnncalc spec",
        **_object(properties, map(plain, " ".join(aliases.TOP_LEVEL.values()).split())),
        "required": ["layers"],
        "anyOf": [{"required": [key]} for key in ("input", *aliases.TOP_LEVEL["input"].split())],
        # Only without blocks is every type known here.
        "if": {"required": ["blocks"]},
        "else": {"properties": {"layers": {"items": _known_type()}}},
        "definitions": {
            "shape": {
                "anyOf": [
                    _one_or_list(_whole(-1)),
                    _object(dict.fromkeys(ALL_AXES, _whole(-1)), aliases.AXIS_SPELLINGS),
                ]
            },
            "expect": {"anyOf": [_ref("shape"), _object(figures)]},
            "layers": {"anyOf": [_list_of_items(), _ref("item"), {"type": "null"}]},
            "item": {
                "anyOf": [
                    {"enum": list(types)},
                    {"type": "string"},
                    {"type": "object", "properties": types | _item_keys()},
                ]
            },
            **{f"key-{name}": schema for name, schema in _described(item_keys, ITEM_KEYS).items()},
        },
    }


def _list_of_items() -> Schema:
    return {"type": "array", "items": {"anyOf": [_ref("item"), {"type": "array"}]}}


def _item_keys() -> dict[str, Schema]:
    return {name: _ref(f"key-{name}") for name in ITEM_KEYS}


def _known_type() -> Schema:
    spelled = [*item_layers(), *STRUCTURES, *" ".join(aliases.TYPES.values()).split(), "type", "class_name"]
    pattern = "[A-Z .-]|[123]d|^(" + "|".join("_?".join(plain(name)) for name in spelled) + ")$"
    return {"pattern": pattern, "not": {"type": "object", "propertyNames": {"not": {"pattern": pattern}}}}


def _value(declared: Argument) -> Schema:
    options = [*([_word(declared.choices)] if declared.choices else []), *filter(None, [_KINDS.get(declared.kind)])]
    default = {"default": declared.default} if isinstance(declared.default, bool | int | float | str) else {}
    return {"description": declared.doc, **default, "anyOf": options}


def _layer(layer: type[Layer]) -> Schema:
    arguments = {name: _value(declared) for name, declared in layer.arguments.items()}
    arguments |= {"activation": _value(ACTIVATION)} if layer.takes_activation else {}
    arguments |= {"like": _TEXT | {"description": LIKE_DOC}} if layer.takes_like else {}
    harmless = aliases.HARMLESS_BY_TYPE.get(layer.type_name, "").split()
    spellings = [*aliases.argument_spellings(aliases.Spelling(layer.type_name)), *map(plain, harmless)]
    mapping = _object(arguments | _item_keys(), [*spellings, *aliases.ITEM_KEY_SPELLINGS])
    mapping["patternProperties"] = mapping["patternProperties"] | {f"^({aliases.HARMLESS})$": True}
    short = [arguments[layer.short_form]] if layer.short_form else []
    sources = [{"type": "array"}] if layer.input_count[0] > 1 else []
    return {"description": cleandoc(layer.__doc__ or ""), "anyOf": [mapping, *short, *sources, {"type": "null"}]}


def _structure(name: str) -> Schema:
    doc, keys = STRUCTURES[name].doc, STRUCTURES[name].keys
    mapping = _object(_described(_STRUCTURE_VALUES, keys) | _item_keys(), aliases.ITEM_KEY_SPELLINGS)
    short = {"allOf": [_STRUCTURE_VALUES[next(iter(keys))]], "not": {"type": "object"}}
    return {"description": doc, "anyOf": [mapping, short, {"type": "null"}]}
