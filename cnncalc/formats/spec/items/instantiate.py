"""Makes the layer that an item describes, from the values in scope and the shape that arrives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape, format_shape
from cnncalc.formats.spec.declarations import ACTIVATION, item_layer
from cnncalc.formats.spec.expressions.scope import Scope
from cnncalc.formats.spec.expressions.typed import Field, convert, read_raw
from cnncalc.formats.spec.items.item import Item, Made
from cnncalc.formats.spec.syntax.faults import Unknown
from cnncalc.layers import Layer
from cnncalc.layers.arguments import Argument

Report = Callable[[Fault], None]

_FOREIGN = Argument("choice", "")  # read as a word, a number or a list, for `dialects.py` to make sense of
_MOST_REMEMBERED = 4096
_remembered: dict[object, Made] = {}  # by all that decides a layer; most specs repeat the same few


def make_layer(item: Item, scope: Scope, shape: Shape, report: Report) -> Made:
    """`shape` is empty after a failure. Each faulty argument goes to `report`, and then Unknown is raised."""
    build, context = scope.build, (len(shape), scope.file.layout)
    if item.constant and item.constant[0] == context:
        return item.constant[1]
    variables_read = build.variables_read
    values, complete = _read_values(item, scope, report)
    key = item.spelling, repr(values), len(shape), scope.file.layout  # as text, since True == 1
    if not (complete and (made := _remembered.get(key))):
        made, depends_on_size = _new_layer(item, values, complete, scope, shape, report)
        if depends_on_size:
            build.depends_on_size = True
            return made
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = made
    if variables_read == build.variables_read and context[1] == scope.file.layout:
        item.constant = context, made
    return made


def _new_layer(
    item: Item, values: dict[str, Any], complete: bool, scope: Scope, shape: Shape, report: Report
) -> tuple[Made, bool]:
    """With whether the sizes that arrive decided it."""
    _check_rank(item, shape, scope)
    layer, depends_on_size = item_layer(item.spelling.type), False
    if item.spelling.dialect.quirk or values.keys() - layer.arguments.keys() - {"activation"}:
        from cnncalc.formats.spec.dialects import translate

        layer, depends_on_size = translate(item, values, scope, shape)
    arguments = _convert_values(item, layer, values, scope, len(shape), report)
    if not complete:
        raise Unknown
    _check_required(layer, arguments)
    activation = arguments.pop("activation", None)
    return (layer(**arguments), activation), depends_on_size


def _read_values(item: Item, scope: Scope, report: Report) -> tuple[dict[str, Any], bool]:
    """The values that could be read, and whether that is all of them."""
    declared = item_layer(item.spelling.type).arguments
    values = dict(item.spelling.dialect.defaults)
    complete = not item.broken
    for name, tree in item.arguments.items():
        try:
            if name != "like" and (value := read_raw(tree, declared.get(name, _FOREIGN), scope)) is not None:
                values[name] = value
        except Fault as fault:
            complete = False
            report(_about_activation(fault) if name == "activation" else fault)
        except Unknown:
            complete = False
    return values, complete


def _about_activation(fault: Fault) -> Fault:
    help = "give a name such as `relu`; one with arguments is an item of its own, as in `- leaky_relu: 0.2`"
    return Fault(fault.rule, fault.message, help, fault.position)


def _convert_values(
    item: Item, layer: type[Layer], values: dict[str, Any], scope: Scope, rank: int, report: Report
) -> dict[str, Any]:
    arguments: dict[str, Any] = {"layout": scope.file.value_order} if "layout" in layer.arguments else {}
    complete = True
    for name, value in values.items():
        declared = layer.arguments.get(name, ACTIVATION)
        if value == "none" and "none" not in declared.choices:
            continue
        try:
            arguments[name] = convert(value, Field(name, declared, scope.file, rank), item.arguments.get(name), scope)
        except Fault as fault:
            complete = False
            report(fault)
        except Unknown:
            complete = False
    if not complete:
        raise Unknown
    return arguments


def _check_required(layer: type[Layer], arguments: dict[str, Any]) -> None:
    for name, declared in layer.arguments.items():
        if declared.required and name not in arguments:
            message = f"`{name}` comes out as None, but {layer.type_name} needs it"
            raise Fault("missing-argument", message, "give it a value")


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
