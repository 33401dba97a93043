"""The settings of a convolution or a pool that give a wanted output size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Diagnostic, ModelError, UsageError
from cnncalc.core.overrides import InputSize, resolve_inputs
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.core.wording import listed
from cnncalc.graph import Builder, Graph, Node
from cnncalc.layers import LayerError
from cnncalc.linting.rules import rule_named
from cnncalc.solver.extents import with_stand_ins
from cnncalc.solver.single_layer import PATH, Request, build_layer, in_options, option_name
from cnncalc.solver.window_search import SETTINGS, AnyWindow, axis_solutions

MOST_SOLUTIONS = 100
_MOST_COMBINED = 24  # for each axis, where the axes differ

Windows = Sequence[AnyWindow]


class Solution(NamedTuple):
    """Each setting has one entry for each spatial axis; a padding is a (before, after) pair."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    output_padding: tuple[int, ...] | None  # only a transposed convolution has one
    node: Node  # the real layer, built on the real input


class Solved(NamedTuple):
    type: str
    input: Shape
    output: Shape  # the spatial sizes
    unknown: tuple[str, ...]
    solutions: list[Solution]
    failure: Diagnostic | None  # why there is none


def solve_layer(request: Request, output: InputSize, most: int = 10) -> Solved:
    """Finds the settings that `request` leaves out, simplest first."""
    layer_class = request.type.layer
    if not request.type.is_solvable:
        raise UsageError(f"--output solves for convolutions and pools, and {layer_class.type_name} has no window")
    if not 1 <= most <= MOST_SOLUTIONS:
        raise UsageError(f"the number of solutions must be from 1 to {MOST_SOLUTIONS}, not {most}")
    given = request.arguments
    unknown = tuple(name for name in SETTINGS if name in layer_class.arguments and name not in given)
    request, missing = with_stand_ins(request)
    graph = build_layer(request._replace(arguments={"kernel": 1, **request.arguments}))
    _check(graph)
    node = (*graph.nodes, *graph.failed)[0]
    node, sizes = _with_target(node, output, graph, "filters" in missing)
    try:
        solutions = list(_solutions(node, unknown, sizes, most))
        failure = None if solutions else _failure(node, unknown, sizes)
    except ModelError as error:
        raise ModelError([in_options(found, request) for found in error.diagnostics]) from None
    return Solved(layer_class.type_name, node.input_shapes[0], sizes, unknown, solutions, failure)


def _check(graph: Graph) -> None:
    """Faults that no window can mend are the layer's own."""
    if faults := [found for found in graph.diagnostics if rule_named(found.rule).cause != "window"]:
        raise ModelError(faults)


def _with_target(node: Node, output: InputSize, graph: Graph, free_filters: bool) -> tuple[Node, Shape]:
    shape = node.input_shapes[0]
    layer, general = node.layer, node.layer.generalised(shape[0])
    channels = general.given()[general.width_argument] if general.width_argument else shape[0]
    try:  # no channels are declared, so that a whole shape is read in the input's order
        target = resolve_inputs({"": (0, *shape[1:])}, {None: output}, graph.layout)[""]
    except UsageError as error:
        raise UsageError(str(error).replace("--input", "--output")) from None
    if len(target) != len(shape):
        raise UsageError(f"--output: give one size, or one for each of the input's {len(shape) - 1} spatial axes")
    if target[0] not in (0, channels) and not free_filters:
        raise UsageError(f"--output: this layer gives {channels:,} channels, not {target[0]:,}; give only the size")
    return node._replace(layer=layer.replace(filters=target[0] or channels)) if free_filters else node, target[1:]


def _solutions(node: Node, unknown: Sequence[str], sizes: Shape, most: int) -> Iterator[Solution]:
    layer, shape = node.layer, node.input_shapes[0]
    try:
        given: Windows = layer.windows(shape)
    except LayerError:
        return
    problems = [(_along(layer, axis), axis.size, size) for axis, size in zip(given, sizes, strict=True)]
    alike = len(set(problems)) == 1
    found = {
        (one, size, target): axis_solutions(one, frozenset(unknown), size, target, most if alike else _MOST_COMBINED)
        for one, size, target in dict.fromkeys(problems)
    }
    combined: list[Windows] = []
    for choice in product(*found.values()):
        chosen = dict(zip(found, choice, strict=True))
        combined.append([chosen[problem] for problem in problems])
    for windows in sorted(combined, key=_simplicity)[:most]:
        values = _settings(windows)
        builder = Builder(PATH, PATH)
        source = builder.add_input("input", shape)
        graph = builder.finish([builder.add(node.name, layer.replace(**{n: values[n] for n in unknown}), (source,))])
        _check(graph)
        if graph.complete and graph.nodes[0].shape[1:] == sizes:
            yield Solution(**values, node=graph.nodes[0])


def _settings(windows: Windows) -> dict[str, Any]:
    extras = tuple(axis.output_padding for axis in windows if isinstance(axis, TransposedWindow))
    return {
        "kernel": tuple(axis.kernel for axis in windows),
        "stride": tuple(axis.stride for axis in windows),
        "padding": tuple(axis.padding for axis in windows),
        "output_padding": extras or None,
    }


def _along(layer: Any, axis: AnyWindow) -> Any:
    """The layer for one axis and one channel."""
    values = _settings([axis]) | {"dilation": (axis.dilation,), "filters": 1, "groups": 1, "in_channels": None}
    values |= {"padding": layer.padding} if isinstance(layer.padding, str) else {}
    return layer.replace(**{name: value for name, value in values.items() if name in layer.arguments})


def _simplicity(windows: Windows) -> tuple[object, ...]:
    """Settings that are the same on every axis first; where some must differ, the least padding first."""
    settings = [values for values in _settings(windows).values() if values]
    differing = sum(len(set(values)) > 1 for values in settings)
    padding = differing and max(axis.after for axis in windows)
    return differing > 0, padding, differing, *(sorted(values, reverse=True) for values in settings)


def _failure(node: Node, unknown: Sequence[str], sizes: Shape) -> Diagnostic:
    change = f"{format_sizes(node.input_shapes[0][1:])} into {format_sizes(sizes)}"
    sought = listed([name.replace("_", " ") for name in unknown], "or")
    message = f"no {sought} turns {change}" if unknown else f"these settings do not turn {change}"
    given = [name for name in SETTINGS if name in node.layer.arguments and name not in unknown]
    freed = [name for name in given if _solvable(node, [*unknown, name], sizes)]
    if freed or (given and _solvable(node, [*unknown, *given], sizes)):
        help = f"there is one if you leave out {(' or ' if freed else ' and ').join(map(option_name, freed or given))}"
    else:
        help = "to make an input larger, use `conv_transpose` or `upsample`"
    return Diagnostic("no-solution", f"there is no solution: {message}", help, PATH)


def _solvable(node: Node, unknown: Sequence[str], sizes: Shape) -> bool:
    blanks = {"kernel": (1,), "stride": (1,), "padding": ((0, 0),), "output_padding": (0,)}
    blank = node._replace(layer=node.layer.replace(**{name: blanks[name] for name in unknown}))
    return any(_solutions(blank, unknown, sizes, 1))
