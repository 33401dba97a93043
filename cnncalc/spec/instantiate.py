"""Makes the layer that an item describes, from the values in scope and the shape that arrives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from cnncalc.diagnostics import Fault
from cnncalc.layers import Layer
from cnncalc.layers.arguments import Argument
from cnncalc.shape import Shape, format_shape
from cnncalc.spec.declarations import ACTIVATION, ITEM_LAYERS
from cnncalc.spec.faults import Faults
from cnncalc.spec.items import Item
from cnncalc.spec.scope import Scope, Unknown
from cnncalc.spec.typed import Field, convert, file_layout, read_raw

_UNTYPED = Argument("choice", "")


class Made(NamedTuple):
    layer: Layer
    activation: str | None
    by_size: bool  # whether it might come out differently for other sizes of the same rank


def make_layer(
    item: Item, scope: Scope, shape: Shape, dtype: str, faults: Faults, report: Callable[[Fault], None]
) -> Made:
    """`shape` is empty after a failure. Each faulty argument goes to `report`, and then Unknown is raised."""
    declared = ITEM_LAYERS[item.spelling.type].arguments
    values = dict(item.spelling.dialect.defaults)
    complete = not item.broken
    for name, tree in item.arguments.items():
        try:
            if name != "like" and (value := read_raw(tree, declared.get(name, _UNTYPED), scope, faults)) is not None:
                values[name] = value
        except (Fault, Unknown) as fault:
            complete = False
            if isinstance(fault, Fault):
                report(fault)
    key = (*values.items(), *map(type, values.values()), len(shape), scope.file.layout)
    if item.layers and complete and key in item.layers:
        made: Made = item.layers[key]
        return made
    made = _make(item, values, scope, shape, dtype, report, complete)
    if not made.by_size and len(item.layers or ()) < 256:
        item.layers = (item.layers or {}) | {key: made}
    return made


def _make(
    item: Item,
    values: dict[str, Any],
    scope: Scope,
    shape: Shape,
    dtype: str,
    report: Callable[[Fault], None],
    complete: bool,
) -> Made:
    layer = ITEM_LAYERS[item.spelling.type]
    _check_rank(item, shape, scope)
    foreign = {name: values.pop(name) for name in list(values) if name not in layer.arguments and name != "activation"}
    if shape and (foreign or item.spelling.dialect.quirk):
        layer = _apply_dialect(item, foreign, values, scope, shape, dtype)
    elif foreign or item.spelling.dialect.quirk:
        raise Unknown
    arguments = {"layout": file_layout(scope.file)} if "layout" in layer.arguments else {}
    for name, value in values.items():
        declared = layer.arguments.get(name, ACTIVATION)
        try:
            if value != "none" or "none" in declared.choices:
                arguments[name] = convert(
                    value, Field(name, declared, scope.file, len(shape)), item.arguments.get(name), scope
                )
        except (Fault, Unknown) as fault:
            complete = False
            if isinstance(fault, Fault):
                report(fault)
    if not complete:
        raise Unknown
    for name, declared in layer.arguments.items():
        if declared.required and name not in arguments:
            raise Fault(
                "missing-argument", f"`{name}` comes out as None, but {layer.type_name} needs it", "give it a value"
            )
    activation = arguments.pop("activation", None)
    return Made(layer(**arguments), activation, bool(foreign))


def _apply_dialect(
    item: Item, foreign: dict[str, Any], values: dict[str, Any], scope: Scope, shape: Shape, dtype: str
) -> type[Layer]:
    from cnncalc.spec.dialects import FOREIGN, QUIRKS, Draft

    draft = Draft(ITEM_LAYERS[item.spelling.type], values, shape, scope.file, dtype)
    for name, value in foreign.items():
        try:
            FOREIGN[name](draft, value)
        except Fault as fault:
            fault.position = item.arguments[name].position
            raise
    if quirk := item.spelling.dialect.quirk:
        QUIRKS[quirk](draft)
    return draft.layer


def _check_rank(item: Item, shape: Shape, scope: Scope) -> None:
    rank, type_name = item.spelling.rank, item.spelling.type
    if rank is None or not shape or len(shape) - 1 == rank or type_name == "dropout":
        return
    if (type_name, rank, len(shape)) == ("batchnorm", 1, 1):  # as in PyTorch
        return
    arriving = f"has {len(shape) - 1}" if len(shape) > 1 else "is flat"
    spelt = f"this {type_name} is spelt for {rank} spatial {'axis' if rank == 1 else 'axes'}"
    message = f"{spelt}, but its input, {format_shape(shape, scope.file.layout)}, {arriving}"
    raise Fault("wrong-rank", message, f"check the input's shape, or write `{type_name}`, which fits 1, 2 and 3 axes")
