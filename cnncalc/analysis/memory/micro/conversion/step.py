"""One layer while it is converted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cnncalc.analysis.memory.micro.conversion.draft import ProgramDraft, View
from cnncalc.analysis.memory.micro.findings import finding, unsupported
from cnncalc.core.diagnostics import Diagnostic, Fault, Severity
from cnncalc.core.shape import Shape
from cnncalc.graph import Graph, Node


class LayerToConvert(NamedTuple):
    draft: ProgramDraft
    graph: Graph
    node: Node
    layer: Any  # the node's, of whichever type its row in the table is for
    inputs: Sequence[View]
    shape: Shape  # of its output, as the runtime has it
    views: dict[str, View]  # of the values so far; a step that writes several adds the others
    findings: list[Diagnostic]

    @property
    def x(self) -> View:
        return self.inputs[0]

    def weight(self, name: str, channels: int = 1) -> View:
        """With a scale for each of so many channels."""
        array = self.node.arrays[name]
        return self.draft.constant(array.shape, key=("array", array.key), scales=channels)

    def report(self, rule: str, message: str, help: str, severity: Severity) -> None:
        self.findings.append(finding(self.graph, self.node.name, Fault(rule, message, help), severity))


Conversion = Callable[[LayerToConvert], View]


def runtime_shape(shape: Shape) -> Shape:
    """With a batch of one, and the channels last."""
    return (1, *shape[1:], shape[0])


def runtime_axes(axes: Sequence[int], shape: Shape) -> list[int]:
    """`shape` is the runtime's."""
    return sorted(axis or len(shape) - 1 for axis in axes)


def cannot_run(what: str, instead: str) -> Fault:
    return unsupported(f"is {what}, which TensorFlow Lite Micro can't run", instead)
