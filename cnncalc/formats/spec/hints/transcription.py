"""Layers written as prose or with arguments by position: what a spec would say for them."""

from __future__ import annotations

import re

from cnncalc.core.notation import THOUSANDS, split_sizes
from cnncalc.formats.spec.declarations import item_layer
from cnncalc.formats.spec.syntax.keys import plain
from cnncalc.formats.spec.syntax.punctuation import flow, rewritten
from cnncalc.formats.spec.syntax.tree import Mapping, Scalar, Sequence, Tree, written
from cnncalc.formats.spellings.table import Spelling, argument_names, argument_spellings, read_type, signatures_of

_LIST_KINDS = ("sizes", "padding", "ratios", "shape", "order", "axes")


def check_short_form(word: Scalar, spelling: Spelling, name: str | None, value: Tree) -> None:
    """Raises a Fault if `value` holds more than the one argument `name`."""
    if isinstance(value, Sequence) and value.items and all(isinstance(entry, Mapping) for entry in value.items):
        pairs = ", ".join(written(entry)[1:-1] for entry in value.items[:12])
        help = f"remove the dashes before them, or write `- {word.text}: {{{pairs}}}`"
        raise value.fault("invalid-value", f"the arguments of `{word.text}` are a list, not a mapping", help)
    arguments = item_layer(spelling.type).arguments
    if (declared := arguments.get(name or next(iter(arguments), ""))) is None:
        return
    if isinstance(value, Scalar) and (meant := from_prose(spelling.type, value.text)):
        message = f"`{written(value)}` is more than one argument"
        raise value.fault("invalid-value", message, f"write {rewritten(word, meant, value)}")
    entries = _entries(word, value)
    if len(entries) < 2 or (declared.kind in _LIST_KINDS and not _may_be_several(word, spelling, name, entries)):
        return
    readings = [rewritten(word, reading, value) for reading in _readings(word, spelling, name, value, entries)]
    help = f"write {' or '.join(readings)}" if readings else f"name them: {', '.join(argument_names(spelling.type))}"
    raise value.fault("ambiguous-argument", f"`{written(value)}` does not say which argument each value is", help)


def _entries(word: Scalar, value: Tree) -> list[str]:
    if isinstance(value, Sequence):
        return [written(item) for item in value.items]
    if not isinstance(value, Scalar) or "," not in value.text:
        return []
    if re.fullmatch(r"\d,\d{3}", value.text) and not plain(word.text).endswith("linear"):
        return []  # `dense: 1,280` is one number, but `Linear: 512,256` is likelier two
    return [str(size) for size in split_sizes(value.text) or []]


def _may_be_several(word: Scalar, spelling: Spelling, name: str | None, entries: list[str]) -> bool:
    """Whether a list given for one per-axis argument could also be a framework's arguments by position."""
    if "constantpad" in plain(word.text):
        return len(entries) == 2
    square = len(set(entries)) == 1 and len(entries) == spelling.rank
    return name == "kernel" and spelling.rank is not None and not square


def _readings(word: Scalar, spelling: Spelling, name: str | None, value: Tree, entries: list[str]) -> list[str]:
    readings = []
    if name == "units" and entries[1].isdigit() and not plain(word.text).endswith("linear"):
        if len(entries) == 2:
            readings.append(flow(spelling.type, {"in_features": entries[0], "units": entries[1]}))
        readings.append(flow(spelling.type, {"units": "n", "for": f"{{n: [{', '.join(entries)}]}}"}))
    elif name == "amount":
        readings.append(flow(word.text, {"padding": entries[0], "value": entries[1]}))
        readings.append(flow(word.text, {"padding": f"[{', '.join(entries)}]"}) if spelling.rank == 1 else "")
    else:
        readings.append(_by_position(word.text, spelling, entries))
    if name == "kernel" and len(entries) == spelling.rank:
        readings.append(flow(spelling.type, {"kernel": f"[{', '.join(entries)}]"}))
    if isinstance(value, Scalar) and re.fullmatch(THOUSANDS, value.text):
        readings.append(f"{word.text}: {value.text.replace(',', '')}")
    return [reading for reading in readings if reading]


def _by_position(spelled: str, spelling: Spelling, values: list[str]) -> str:
    """In the order of the framework whose name it has, and otherwise in ours."""
    known, theirs = argument_spellings(spelling), [*signatures_of(spelled).values()]
    names = [known.get(plain(name), name) for name in theirs[0].positional] if theirs else argument_names(spelling.type)
    arguments = {name: str(value) for name, value in spelling.dialect.defaults} | dict(zip(names, values, strict=False))
    return flow(spelled if spelling.dialect.quirk else spelling.type, arguments) * (len(values) <= len(names))


def from_shorthand(text: str) -> str | None:
    """The papers' `conv3-64`, `FC-1000` and `3x3 conv, 64`, and a type with its arguments but no colon."""
    if match := re.fullmatch(r"conv(\d+)-(\d+)", text, re.IGNORECASE):
        return flow("conv", {"filters": match[2], "kernel": match[1], "padding": "same"})
    text = re.sub(r"^(\d+[x×]\d+) +([A-Za-z_]+)", r"\2 \1", text[:200])
    match = re.fullmatch(r"([A-Za-z_]+(?:[123][dD])?)(?:[ -]+|(?=\d+[x×]))([\d{].*)", text)
    if not match or not (spelling := read_type(match[1])):
        return None
    if re.fullmatch(r"\d+[x×]\d+", match[2]) and "filters" in argument_names(spelling.type):
        return flow(spelling.type, {"filters": "…", "kernel": match[2]})
    return from_prose(spelling.type, match[2]) or f"{spelling.type}: {match[2]}"


def from_prose(type_name: str, text: str) -> str | None:
    """`10 5x5 filters, stride 1, pad 2`, `6@5x5`, `filters=10, kernel=5` and `2/2`"""
    known = argument_spellings(Spelling(type_name))
    if "kernel" not in known or len(text) > 200:
        return None
    if (match := re.fullmatch(r"([\dx×]+) */ *(\d+)", text)) and "filters" not in known:
        return flow(type_name, {"kernel": match[1], "stride": match[2]})
    arguments = {}
    for match in re.finditer(r"([A-Za-z_]+)(?: *= *| +)(\d+(?:x\d+)*|same|valid)\b", text):
        if plain(match[1]) in known:
            arguments[known[plain(match[1])]] = match[2]
            text = text.replace(match[0], "")
    if not arguments and not re.search(r"\d +(\d|filters)|\d ?@ ?\d|\d[x×]\d+, *\d|\d, *\d+[x×]\d", text):
        return None
    loose = re.findall(r"\d+(?:[x×]\d+)*", text)
    loose.sort(key=lambda value: not value.isdigit(), reverse="filters" not in known)
    free = [name for name in ("filters", "kernel", "stride") if name in known and name not in arguments]
    return flow(type_name, dict(zip(free, loose, strict=False)) | arguments)
