"""The faults for types and arguments that don't exist or are missing, each with what was likely meant."""

from __future__ import annotations

import re

from cnncalc.core.diagnostics import Fault, closest
from cnncalc.formats.spec.declarations import ITEM_KEYS, STRUCTURES, is_item_layer, item_layer, item_layers
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.formats.spec.hints.transcription import from_prose, from_shorthand
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.syntax.keys import plain
from cnncalc.formats.spec.syntax.punctuation import flow, punctuation, rewritten
from cnncalc.formats.spec.syntax.tree import Entry, Mapping, Scalar, Sequence, Tree, written
from cnncalc.formats.spellings.table import TYPES, Spelling, argument_names, argument_spellings, read_type

_VAGUE = {
    "pool": ("maxpool", "avgpool"),
    "pooling": ("maxpool", "avgpool"),
    "subsample": ("avgpool", "maxpool"),
    "globalpool": ("global_avgpool", "global_maxpool"),
    "globalpooling": ("global_avgpool", "global_maxpool"),
    "norm": ("batchnorm", "layernorm", "groupnorm", "instancenorm", "lrn"),
    "normalization": ("batchnorm", "layernorm", "groupnorm", "instancenorm", "lrn"),
    "upconv": ("conv_transpose", "upsample"),
    "output": ("dense", "fc"),
}
_EXAMPLES = {
    "filters": "32",
    "kernel": "3",
    "units": "10",
    "groups": "8",
    "size": "7",
    "factor": "2",
    "layers": "[relu]",
}
_GROUP = "to name or repeat several layers, write `- group: {repeat: 3, layers: [relu]}`"
_SKIP = "put the skipped layers under `- residual:`, or join two with `- add: {from: [previous, NAME]}`"
_TYPE_ADVICE = {
    **dict.fromkeys(("layers", "block", "stage"), _GROUP),
    **dict.fromkeys(("skip", "shortcut", "skipconnection"), _SKIP),
    **dict.fromkeys(("pointwise", "pointwiseconv"), "write a `conv` with `kernel: 1`"),
    "centercrop": "write `crop` with an `amount` to cut from each side, or with `like: NAME`",
}
# Words that are too unlike what they are meant for to be found as misspellings, and too vague to be aliases.
_OUTPUT_WORDS = "out outputs output outch outdim channels depth kernels features nodes classes numclasses"
_LIKELY_ARGUMENTS = {
    "filters": _OUTPUT_WORDS,
    "units": _OUTPUT_WORDS,
    "in_channels": "in inch",
    "in_features": "in indim",
    "kernel": "size receptivefield",
    "scale": "stride",
    "repeat": "times count n copies",
    "when": "if condition enabled",
    "name": "id label",
    "from": "with source sources bottom layers",
}


def untyped(tree: Tree, entries: list[Entry]) -> Fault:
    help = "start it with a type, as in `- relu` or `- conv: {filters: 32, kernel: 3}`"
    if any(plain(key.text) == "repeat" for key, _ in entries):
        help = _GROUP
    return tree.fault("unknown-layer", "this item does not say which layer it is", help)


def unknown_type(word: Scalar, value: Tree | None, blocks: list[str]) -> Fault:
    name = plain(word.text)
    if (vague := re.sub("[123]d$", "", name)) in _VAGUE:
        choices = " or ".join(_retyped(word, value, choice) for choice in _VAGUE[vague])
        return word.fault("ambiguous-layer", f"`{word.text}` does not say which kind of layer", f"write {choices}")
    if name in ("input", "inputlayer"):
        shape = written(value) if isinstance(value, Scalar | Sequence) and written(value) else "28x28x1"
        return word.fault("unknown-layer", "the input is not a layer", f"give it at the top level: `input: {shape}`")
    if value is None and (meant := from_shorthand(word.text)):
        message = f"`{written(word)}` is not how a spec writes a layer"
        return word.fault("unknown-layer", message, f"write {rewritten(word, meant)}")
    message = f"there is no layer type or block `{written(word)}`"
    return punctuation(word, word) or word.fault("unknown-layer", message, lambda: _type_help(word, value, blocks))


def _retyped(word: Scalar, value: Tree | None, type_name: str) -> str:
    meant = from_prose(type_name, value.text) if isinstance(value, Scalar) else None
    return rewritten(word, meant, value) if meant else rewritten(word, type_name)


def _type_help(word: Scalar, value: Tree | None, blocks: list[str]) -> str:
    name = plain(word.text)
    is_argument = any(name in argument_spellings(Spelling(type_name)) for type_name in item_layers())
    is_type = isinstance(value, Scalar) and (value.text in blocks or read_type(value.text))
    if is_type and (not is_argument or name in ("op", "kind")):
        return f"write {rewritten(word, 'type')}"
    if advice := _TYPE_ADVICE.get(name) or _name_as_type(word, value):
        return advice
    if word.text in bundled_specs():
        return f"to insert the bundled spec, write `- include: {word.text}`"
    if re.search("->|→", word.text):
        return "put each layer on a line of its own, after `- `"
    if is_argument:
        return "that is an argument: put the layer's type first, as in `- conv: {filters: 32, kernel: 3}`"
    if meant := from_shorthand(word.text):
        return f"write it like `- {meant}`"
    known = {plain(alias): type_name for type_name, aliases in TYPES.items() for alias in aliases.split()}
    known |= {plain(other): other for other in (*item_layers(), *STRUCTURES, *blocks)}
    if match := closest(re.sub("[123]d", "", name), known):
        return f"did you mean `{known[match]}`?"
    choices = [*blocks[:12], *sorted([*item_layers(), *STRUCTURES])]
    return f"define it under `blocks`, or use one of {', '.join(choices)}"


def _name_as_type(word: Scalar, value: Tree | None) -> str | None:
    """`conv1: {filters: 8}` and `stem: {type: conv}`"""
    inside = {plain(key.text): written(each, 1) for key, each in value.entries} if isinstance(value, Mapping) else {}
    counted = re.fullmatch(r"([A-Za-z_]+?)_?\d+(_\d+)?", word.text)
    type_name = inside.get("type") or (counted[1] if counted and read_type(counted[1]) else None)
    if type_name is None:
        return None
    others = ", …" if value is not None and written(value) else ""
    return f"an item starts with its type, and its name goes inside: `- {type_name}: {{name: {written(word)}{others}}}`"


def unknown_argument(key: Scalar, value: Tree, item: Item, known: dict[str, str]) -> Fault:
    """`known` maps plain spellings to the item's argument names."""
    if key.text in ("k", "f") and "F" in known:
        message = f"`{key.text}` could be the kernel or the filters: the textbook's K is filters, and its F the kernel"
        filters = " or `filters` for the output channels" if "filters" in known else ""
        return key.fault("ambiguous-argument", message, f"write `kernel` for the window's size{filters}")
    message = f"{item.spelling.type} has no argument `{written(key)}`"
    return key.fault("unknown-key", message, lambda: _argument_help(key, value, item, known))


def _argument_help(key: Scalar, value: Tree, item: Item, known: dict[str, str]) -> str:
    name, owner = plain(key.text), item.spelling.type
    choices = known | {each: each for each in ITEM_KEYS}
    if name in ("inputshape", "inputsize", "batchinputshape"):
        return f"give the input's shape at the top level, as `input: {written(value)}`"
    if name in ("comment", "description", "note"):
        return "write it as a # comment"
    if name == "branches" or (owner == "parallel" and isinstance(value, Sequence)):
        return "list the branches in a `parallel`, as in `- parallel: {branches: [[relu], [maxpool: 1], []]}`"
    if not item.block and (read_type(key.text) or name in _VAGUE):
        return (
            f"if `{key.text}` is the next layer, make it an item of its own: a line that starts `- `, as this one does"
        )
    for meant, words in _LIKELY_ARGUMENTS.items():
        if name in words.split() and meant in choices.values():
            return f"did you mean `{meant}`?"
    if match := closest(name, choices):
        return f"did you mean `{choices[match]}`?"
    own = item.block.defaults if item.block else argument_names(owner)
    variables = f"; a variable goes under `set: {{{written(key)}: …}}`" if owner == "include" else ""
    return f"{owner} takes {', '.join(own)}{variables}" if own else f"{owner} takes no arguments of its own"


def missing_arguments(word: Scalar, item: Item, missing: list[str]) -> Fault:
    type_name = item.spelling.type
    arguments = {name: written(value, 1) for name, value in item.arguments.items()}
    arguments |= {name: _example(type_name, name) for name in missing}
    message = f"{type_name} needs {' and '.join(f'`{name}`' for name in missing)}"
    return word.fault("missing-argument", message, f"write it like `- {flow(type_name, arguments)}`")


def _example(type_name: str, name: str) -> str:
    if name == "kernel" and type_name.endswith("pool"):
        return "2"
    declared = item_layer(type_name).arguments.get(name) if is_item_layer(type_name) else None
    return _EXAMPLES.get(name) or (declared.choices[0] if declared and declared.choices else "…")


def no_short_form(word: Scalar, item: Item, value: Tree) -> Fault:
    type_name, given = item.spelling.type, written(value)
    layer = None if item.block else item_layer(type_name)
    names = list(layer.arguments)[:2] if layer else []
    if layer and layer.input_count[0] > 1:
        readings = [flow(type_name, {"from": f"[previous, {given}]"})]
    elif layer and layer.short_form:  # ours and the framework's differ
        readings = [flow(word.text, {name: given}) for name in names]
    else:
        readings = [flow(type_name, dict.fromkeys(names, "…"))]
    help = "write " + " or ".join(f"`- {reading}`" for reading in readings)
    return value.fault("invalid-value", f"`{written(word)}` has no short form to take `{given}`", help)
