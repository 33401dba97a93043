"""What a graph says that a target has no way to say. Each kind of loss is one row of `_LOSSES`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from cnncalc import layers
from cnncalc.core.diagnostics import Diagnostic, Severity
from cnncalc.core.dtypes import AUXILIARY_DTYPES, DEFAULT_DTYPE, MODEL_DTYPES
from cnncalc.core.wording import abridged, listed
from cnncalc.graph import NO_ORIGIN, Graph, Node
from cnncalc.graph.passes import reaching_outputs, with_dtype

_DTYPES = {"yaml": MODEL_DTYPES, "keras": ("float16", "bfloat16", "float64")}  # that a whole model may have
_CONVERT_AGAIN = "for another size, convert again with `--input`"
_OWN_FIGURES = "take those figures from the original"


class Loss(NamedTuple):
    targets: str
    find: Callable[[Graph, str], Iterable[str]]  # the layers, or other things, that it affects in a target
    message: str  # `{}` stands for them
    help: str
    severity: Severity = "warning"


def writable(graph: Graph) -> Graph:
    """With one dtype, and without the arrays that nodes only carry."""
    nodes = [node._replace(arrays={name: node.arrays[name] for name in node.layer_arrays}) for node in graph.nodes]
    return with_dtype(graph._replace(nodes=nodes), graph.dtype if graph.dtype in MODEL_DTYPES else DEFAULT_DTYPE)


def losses(graph: Graph, frozen: Sequence[str], target: str) -> list[Diagnostic]:
    """`frozen` are the layers whose sizes the model works out in a way that the graph can't hold."""
    found = []
    for loss in _LOSSES:
        names = list(loss.find(graph, target)) if target in loss.targets else []
        if names := [*frozen, *names] if loss is _SIZES else names:
            node = graph.node(names[0])
            origin, message = node.origin if node else NO_ORIGIN, loss.message.format(abridged(names))
            layer = node.name if node else None
            each = origin.diagnostic(graph.path, "lossy-conversion", message, loss.help, layer, loss.severity)
            found += [each] * (each.rule not in graph.spec.ignore | origin.ignore)
    return found


def _where(test: Callable[[Node, str], object]) -> Callable[[Graph, str], list[str]]:
    return lambda graph, target: [node.name for node in graph.nodes if test(node, target)]


def _follows_another(node: Node, target: str) -> bool:
    kept = target == "yaml" or (target == "pytorch" and not isinstance(node.layer, layers.Pad))
    return node.like is not None and not kept


def _adapts(node: Node, target: str) -> bool:
    """Whether its arguments fit any size, and what it is written as does not."""
    layer, given = node.layer, node.layer.given()
    strided_same = given.get("padding") == "same" and any(window.stride > 1 for window in node.sliding_windows)
    return (
        (strided_same and target != "keras")
        or (given.get("ceil_mode", False) and target == "keras")
        or (layer.family == "pooling" and max(layer.stated_sizes, default=1) > 1 and target != "pytorch")
    )


def _widths(graph: Graph, target: str) -> list[str]:
    kept = graph.dtype if graph.dtype in _DTYPES.get(target, ()) else DEFAULT_DTYPE
    found = graph.dtypes | {value.dtype for value in graph.input_values} - AUXILIARY_DTYPES
    return [listed(sorted(lost))] if (lost := found - {kept, DEFAULT_DTYPE}) else []


def _simplified(graph: Graph, target: str) -> list[str]:
    names = (each for node in graph.nodes for each in (node.name, node.name.rpartition(".")[0]))
    return [name for name in dict.fromkeys(names) if name in graph.simplified]


def _loses_freezing(node: Node, target: str) -> bool:
    untrained = any(array.role == "param" and not array.trainable for array in node.arrays.values())
    return untrained and (target == "onnx" or not node.frozen)


def _other_biases(node: Node, target: str) -> bool:
    layer = node.layer
    two_in_keras = isinstance(layer, layers.Gru) and layer.reset_after
    return isinstance(layer, layers.Recurrent) and layer.bias and layer.recurrent_bias != two_in_keras


def _unread_buffers(graph: Graph, target: str) -> list[str]:
    needed = {node.name for node in reaching_outputs(graph)}
    return [node.name for node in graph.nodes if node.arrays and node.name not in needed]


def _unused_arrays(graph: Graph, target: str) -> list[str]:
    return [array.key for array in graph.unused_arrays if isinstance(array.key, str)]


def _checks(graph: Graph, target: str) -> list[str]:
    spec, kept = graph.spec, target == "yaml"
    return ["`expect`"] * bool(spec.expectations) + ["`budget`"] * bool(spec.budgets and not kept)


_ALL = "yaml pytorch keras onnx"
_SIZES = Loss(
    _ALL,
    _where(_follows_another),
    "the sizes of {} follow the input in the original, but are fixed in the result",
    _CONVERT_AGAIN,
)
_LOSSES = (
    _SIZES,
    Loss(_ALL, _widths, "what is {} in the original is float32 in the result", f"for memory, {_OWN_FIGURES}"),
    Loss(
        _ALL,
        _where(lambda node, target: len(node.layer_arrays) < len(node.arrays)),
        "the result leaves out the quantisation scales, or other buffers, that come with {}",
        f"for buffers and memory, {_OWN_FIGURES}",
    ),
    Loss(
        "yaml keras onnx",
        _where(_loses_freezing),
        "the frozen weights of {} are not marked so in the result",
        "give `--freeze` when you read it",
    ),
    Loss(
        "keras",
        _where(_other_biases),
        "{} will have Keras's number of biases, and so another count of parameters",
        "for the same count, set `recurrent_bias` to false, or to true in a `gru` with `reset_after`",
    ),
    Loss(
        _ALL,
        _simplified,
        "the result has the figures of {}, but not all that decides the values, such as a mask or a gate's function",
        "compare those layers with the original's before you train the result",
    ),
    Loss("keras", _unread_buffers, "the result leaves out the buffers of {}, which no output needs", _OWN_FIGURES),
    Loss(_ALL, _unused_arrays, "the result leaves out {}, which it does not use", _OWN_FIGURES, "note"),
    Loss(
        "pytorch keras onnx",
        _where(_adapts),
        "the padding or the windows of {} are worked out for this input size",
        _CONVERT_AGAIN,
        "note",
    ),
    Loss(_ALL, _checks, "the result leaves out the spec's {}", "keep checking the original", "note"),
)
