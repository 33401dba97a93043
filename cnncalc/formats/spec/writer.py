"""A graph → a spec: one line a layer, with short forms, no defaults, and `name` and `from` only where needed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from math import isfinite
from typing import Any

import yaml

from cnncalc.core.diagnostics import ModelError
from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.limits import MAX_NAME_LENGTH
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import AXIS_NAMES, Layout, format_shape, to_layout
from cnncalc.formats.refusal import inexpressible, refusal, unwritable
from cnncalc.formats.spec import read_spec
from cnncalc.formats.spec.declarations import ACTIVATIONS
from cnncalc.formats.spec.syntax.keys import plain
from cnncalc.formats.spec.syntax.tree import NULLS
from cnncalc.formats.spellings.table import AXIS_SPELLINGS
from cnncalc.graph import Graph, Node
from cnncalc.graph.budget import BUDGET_FIGURES
from cnncalc.layers.arguments import Padding

_NOT_TEXT = ("true", "false", "yes", "no", "on", "off", "null")  # to other YAML tools


def write(graph: Graph) -> str:
    """Raises `ModelError` for what a spec can't express."""
    _check_ties(graph)
    layout, names = graph.layout or "channels_last", _legal_names(graph)
    shapes = {names[name]: format_shape(shape, layout, "x") for name, shape in graph.inputs.items()}
    keys = {field: key for key, field in BUDGET_FIGURES.items()}
    entries = [entry for each in graph.spec.budgets for entry in ((keys[each.figure], each.limit), *each.memory)]
    budget = {key: str(value).lower() for key, value in entries}
    outputs = [_text(names[name]) for name in graph.outputs]
    head = {
        "name": _text(_printable(graph.name)),
        "description": graph.spec.description and _text(" ".join(map(_printable, graph.spec.description.split()))),
        "layout": layout,
        "input": shapes["input"] if len(shapes) == 1 else "",
        "inputs": _mapping({_text(name): shape for name, shape in shapes.items()}) if len(shapes) > 1 else "",
        "batch": str(graph.batch) if graph.batch != 1 else "",
        "dtype": graph.dtype if graph.dtype in MODEL_DTYPES[1:] else "",
        "budget": budget and _mapping(budget),
        "ignore": graph.spec.ignore and _list(map(_text, sorted(graph.spec.ignore))),
    }
    lines = [f"{key}: {value}" for key, value in head.items() if value]
    lines += ["layers:", *(f"  - {item}" for item in list(_items(graph, names, layout)) or ["activation: none"])]
    if list(graph.outputs) != [node.name for node in graph.nodes[-1:]]:
        lines.append(f"outputs: {_list(outputs)}")
    text = "\n".join(lines) + "\n"
    _check_reads_back(graph, names, text)
    return text


def _check_ties(graph: Graph) -> None:
    holders: dict[object, str] = {}
    for node in graph.nodes:
        for name, array in node.arrays.items() if not graph.owner(node) else ():
            if (holder := holders.setdefault(array.key, node.name)) != node.name:
                help = "`share` is for all the weights of two layers of one type, in the same shapes"
                fault = inexpressible("a spec", f"a layer that has its {name} in common with {holder}", help)
                raise ModelError([refusal(graph, node.name, fault)])


def _check_reads_back(graph: Graph, names: Mapping[str, str], text: str) -> None:
    """A model file can hold what is past a spec's limits, and numbers that a spec has no way to write."""
    for fault in read_spec(text.encode(), graph.path).build(Overrides()).diagnostics:
        node = next((node for node in graph.nodes if names[node.name] == fault.layer), graph.nodes[-1])
        why = unwritable(f"can't be written in a spec: {fault.message}", "convert to another format")
        raise ModelError([refusal(graph, node.name, why)])


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "_" for character in text).strip()


def _legal_names(graph: Graph) -> dict[str, str]:
    """Every name that a spec allows is kept. A lone input is `input`."""
    wanted = {}
    for name in graph.inputs:
        word = re.sub(r"[^\w./-]", "_", name[:200]) if len(graph.inputs) > 1 else "input"
        wanted[name] = f"{word}_input" if plain(word) in AXIS_SPELLINGS else word
    wanted |= {node.name: node.name for node in graph.nodes}
    taken, counts, names = {"previous", "in_channels", "", *NULLS}, Counter[str](), {}
    existing = set(wanted.values())
    for old, word in wanted.items():
        name = stem = _printable(word[: MAX_NAME_LENGTH - 20])
        while name in taken or (name != word and name in existing):
            counts[stem] += 1
            name = f"{stem or 'layer'}_{counts[stem] + 1}"
        taken.add(name)
        names[old] = name
    further = ((node.name, value.name) for node in graph.nodes for value in node.outputs[1:])
    return names | {value: names[node] + value[len(node) :] for node, value in further}


def _items(graph: Graph, names: Mapping[str, str], layout: Layout) -> Iterator[str]:
    nodes, activations = graph.nodes, _folded_activations(graph, names)
    befores = [next(iter(graph.inputs)) if len(graph.inputs) == 1 else None, *(node.name for node in nodes)]
    shares = {node.name: owner.name for node in nodes if (owner := graph.owner(node))}
    named = {
        name
        for node, before in zip(nodes, befores, strict=False)
        for name in (*(source for source in node.sources if source != before), node.like, shares.get(node.name))
    }
    named |= graph.outputs.keys() if list(graph.outputs) != befores[-1:] else set()
    given = {names[name] for name in (*named, *graph.inputs) if name is not None}
    counters = Counter[str]()
    for node, before in zip(nodes, befores, strict=False):
        if before in activations:
            continue
        kind, name = node.layer.type_name, names[node.name]
        stem = kind + "_" * kind[-1].isdigit()
        while f"{stem}{counters[stem] + 1}" in given:
            counters[stem] += 1
        entries = {}
        if name == f"{stem}{counters[stem] + 1}":
            counters[stem] += 1
        else:
            entries["name"] = _text(name)
            given.add(name)
        if node.sources and node.sources != (before,):
            sources = ["previous" if source == before else _text(names[source]) for source in node.sources]
            entries["from"] = _list(sources) if len(sources) > 1 else sources[0]
        entries |= _arguments(node, layout)
        if node.name in activations:
            entries["activation"] = activations[node.name]
        entries |= {
            key: _text(names[other])
            for key, other in (("like", node.like), ("share", shares.get(node.name)))
            if other is not None
        }
        if node.frozen:
            entries["trainable"] = "false"
        if node.origin.ignore:
            entries["ignore"] = _list(map(_text, sorted(node.origin.ignore)))
        yield _item(node, entries)


def _folded_activations(graph: Graph, names: Mapping[str, str]) -> dict[str, str]:
    """The layers whose next node is what their `activation` argument would add."""
    named = {*graph.outputs, *(node.like for node in graph.nodes)}
    return {
        node.name: kind
        for node, after in zip(graph.nodes, graph.nodes[1:], strict=False)
        if node.layer.takes_activation
        and (kind := after.layer.type_name) in ACTIVATIONS
        and (names[after.name], after.sources) == (f"{names[node.name]}.{kind}", (node.name,))
        and not after.layer.given()
        and len(graph.users(node.name)) == 1
        and node.name not in named
    }


def _item(node: Node, entries: Mapping[str, str]) -> str:
    kind, short_form = node.layer.type_name, node.layer.short_form
    if list(entries) == [short_form] and short_form and node.layer.arguments[short_form].kind != "flag":
        value = entries[short_form]
        if value[0] != "[" or short_form == "order":  # two sizes could be a kernel and a stride
            return f"{kind}: {value}"
    return f"{kind}: {_mapping(entries)}" if entries else kind


def _arguments(node: Node, layout: Layout) -> dict[str, str]:
    rank = len(node.input_shapes[0]) if node.input_shapes else 0

    def axis(index: int) -> str:
        return (
            AXIS_NAMES[rank][index]
            if rank in AXIS_NAMES
            else str(to_layout(tuple(range(rank)), layout).index(index) + 1)
        )

    formats: dict[str, Callable[[Any], str]] = {
        "flag": lambda flag: str(flag).lower(),
        "number": _number,
        "sizes": _per_axis,
        "offsets": _per_axis,
        "ratios": _per_axis,
        "padding": lambda padding: _padding(padding, rank),
        "axis": axis,
        "axes": lambda axes: _list(map(axis, axes)),
        "order": lambda order: _list(map(axis, to_layout(order, layout))),
        "shape": lambda shape: format_shape(shape, layout, "x"),
    }
    written = {}
    for name, declared in node.layer.arguments.items():
        value, write_value = getattr(node.layer, name), formats.get(declared.kind, str)
        default = layout if declared.kind == "layout" else declared.default
        if value is not None and (declared.required or default is None or write_value(value) != write_value(default)):
            written[name] = write_value(value)
    if written.get("axes") == "[]" and "per_channel" in node.layer.arguments:
        return {"per_channel": "false"}
    if "ceil_mode" in node.layer.arguments and written.get("stride") == written["kernel"]:
        del written["stride"]
    return written


def _number(number: float | Fraction) -> str:
    """Exactly, and as short as it can be."""
    if isinstance(number, Fraction) and Fraction(str(float(number))) != number:
        return str(number)
    return (
        str(int(number))
        if isfinite(number) and number == int(number) and abs(float(number)) < 1e16
        else str(float(number))
    )


def _per_axis(values: Sequence[int | Fraction]) -> str:
    return _number(values[0]) if len(set(values)) == 1 else _list(map(_number, values))


def _padding(padding: Padding, rank: int) -> str:
    if isinstance(padding, str):
        return padding
    pairs = padding[:1] if len(set(padding)) == 1 else padding
    # In 1-D, two numbers would be read as one pair.
    if all(before == after for before, after in pairs) and (len(pairs) == 1 or rank != 2):
        return _per_axis([before for before, _ in pairs])
    return _list(_list(map(str, pair)) for pair in padding)


def _text(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_/]([\w./ -]*[\w.])?", text, re.ASCII) and text.lower() not in _NOT_TEXT:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**31).strip()


def _list(entries: Iterable[str]) -> str:
    return f"[{', '.join(entries)}]"


def _mapping(entries: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in entries.items()) + "}"
