"""Receptive field and jump, found by following each input axis through the graph."""

from collections.abc import Iterator
from typing import NamedTuple

from cnncalc.analysis.reach import Effort, Reach, Untraceable, joined
from cnncalc.core.numbers import Number
from cnncalc.core.shape import Shape
from cnncalc.graph import Graph, Node
from cnncalc.layers.dependence import SAME_POSITION


class Field(NamedTuple):
    """One entry for each spatial axis of the model's input."""

    size: tuple[int, ...] | None
    jump: tuple[Number, ...] | None


class _Trace(NamedTuple):
    axes: tuple[Reach | None, ...]  # for each axis of a tensor; None where it follows no input axis
    field: Field


_NO_FIELD = Field(None, None)
_WHOLE_INPUT = _Trace((), _NO_FIELD)


def receptive_fields(graph: Graph) -> list[Field]:
    """Each node's field. Inputs of different sizes are followed apart, and the largest field counts."""
    by_size: dict[tuple[bool, Shape], list[str]] = {}
    for name, shape in graph.inputs.items():
        by_size.setdefault((len(shape) == 1, shape[1:] or shape), []).append(name)
    fields: dict[str, Field] = {}
    effort = Effort()
    for names in by_size.values():
        for name, field in _follow(graph, names, effort):
            known = fields.setdefault(name, field)
            if known.size and (field.size is None or field.size > known.size):
                fields[name] = field
    return [fields.get(node.name, _NO_FIELD) for node in graph.nodes]


def _follow(graph: Graph, inputs: list[str], effort: Effort) -> Iterator[tuple[str, Field]]:
    """The fields of the nodes that depend on these inputs."""
    rank = len(graph.inputs[inputs[0]])
    # A flat input is followed too, since an embedding makes a sequence of it.
    start = _trace((Reach(0),) if rank == 1 else (None, *map(Reach, range(1, rank))))
    traces = dict.fromkeys(inputs, start)
    readers = {source: node.name for node in graph.nodes for source in node.sources}
    for node in graph.nodes:
        arriving = [
            (traces[name], shape)
            for name, shape in zip(node.sources, node.input_shapes, strict=False)
            if name in traces
        ]
        if not arriving:
            continue
        try:
            traces[node.name] = trace = _through(node, arriving, effort)
        except Untraceable:
            traces[node.name] = trace = _WHOLE_INPUT
        for source in node.sources:
            if readers[source] == node.name:
                traces.pop(source, None)
        yield node.name, trace.field if len(node.shape) > 1 else _NO_FIELD


def _through(node: Node, arriving: list[tuple[_Trace, Shape]], effort: Effort) -> _Trace:
    trace = arriving[0][0]
    if len(node.sources) > 1:
        trace = _merge(arriving, node.shape, effort)
    dependence = node.layer.dependence(node.input_shapes, node.shape)
    if dependence is SAME_POSITION or trace is _WHOLE_INPUT:
        return trace
    followed = {sampling.axis for sampling in dependence if sampling}
    if any(reach and axis not in followed for axis, reach in enumerate(trace.axes)):
        return _WHOLE_INPUT
    axes = []
    for sampling in dependence:
        reach = sampling and trace.axes[sampling.axis]
        axes.append(reach.through(sampling, effort) if sampling and reach else None)
    return _trace(tuple(axes))


def _merge(arriving: list[tuple[_Trace, Shape]], output: Shape, effort: Effort) -> _Trace:
    for trace, shape in arriving:
        if trace is _WHOLE_INPUT or (shape != output and _is_stretched(trace, shape, output)):
            raise Untraceable
    distinct = list({trace.axes: trace for trace, _ in arriving}.values())
    if len(distinct) == 1:
        return distinct[0]
    axes = []
    for size, *candidates in zip(output, *(trace.axes for trace in distinct), strict=True):
        reaches = [reach for reach in candidates if reach]
        if 0 < len(reaches) < len(candidates):
            raise Untraceable
        axes.append(joined(reaches, size, effort) if reaches else None)
    return _trace(tuple(axes))


def _is_stretched(trace: _Trace, shape: Shape, output: Shape) -> bool:
    """Whether broadcasting spreads one position's value along an axis that follows the input."""
    if len(shape) != len(output):
        return True
    return any(reach and old != new for reach, old, new in zip(trace.axes, shape, output, strict=True))


def _trace(axes: tuple[Reach | None, ...]) -> _Trace:
    reaches = sorted(filter(None, axes))  # by input axis
    return _Trace(axes, Field(tuple([reach.size for reach in reaches]), tuple([reach.jump for reach in reaches])))
