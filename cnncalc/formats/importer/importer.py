"""One build of a model: its inputs, what happens when an operation can't be read, and the finished graph."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import DEFAULT_DTYPE, checked_dtype
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Layout, Shape
from cnncalc.formats.importer.call import Call
from cnncalc.formats.importer.faults import STOP_BEFORE, MixesSamples, Unbuilt
from cnncalc.formats.importer.general import Unknown, stated
from cnncalc.formats.importer.tensors import Const, Operand, Tensor, replaced, spoken
from cnncalc.formats.importer.unknown import report_unread, with_unread_listed
from cnncalc.graph import Array, Builder, Graph
from cnncalc.graph.passes import with_overrides

C = TypeVar("C", bound=Call)


class Importer:
    """An operation that fails gives one tensor that is not `known`, and those that read it are passed over in silence.

    `batch` is the batch size in the framework's shapes. At 1 any axis can stand for it, so nothing mixes samples.
    `resized` tells whether `--input` gave other sizes than the model's own.
    """

    # A reader words these for its framework.
    framework = ""
    batch_help = "cnncalc counts one sample at a time: keep the batch as an axis of its own, as `x.flatten(1)` does"
    resize_help = "the file fixes this size: leave out `--input`, or make the model again at the new size"
    misfit_help = "the file contradicts itself; save the model again"
    shape_help = "if the file was edited, save the model again; otherwise don't rely on the figures from here on"
    training_allowance = 1  # as the graph has it; docs/memory.md says how each was measured

    def __init__(
        self, name: str, path: str, layout: Layout = "channels_first", batch: int = 1, resized: bool = False
    ) -> None:
        self.builder = Builder(name, path, layout, self.framework)
        self.layout, self.batch, self.resized = layout, batch, resized
        self.mixes_samples = False  # whether an operation was refused for that
        self.holders: dict[Hashable, str] = {}  # an array's key → the first node that holds it
        self.owners: dict[tuple[Hashable, str], str] = {}  # a call's identity and a role → the first node made for that
        self.settled: dict[Tensor, Tensor] = {}
        self.simplified: set[str] = set()  # operations whose layers have their figures, but other values
        self.computed: dict[Hashable, tuple[int, int]] = {}  # as the graph has it
        self._checks_shapes = not resized

    def add_input(self, name: str, dims: Shape, dtype: str = DEFAULT_DTYPE, batch: int | None = 0) -> Tensor:
        """`dims` are those of one sample, with 1 for the batch."""
        try:
            x = Tensor(name, dims, batch, 1, self.layout, checked_dtype(dtype))
        except Fault as fault:
            return self.refuse(Call(self, name), fault)
        self.builder.add_input(name, x.shape, dtype)
        return x

    def known(self, operand: Operand) -> bool:
        return isinstance(operand, Const) or self.builder.value(operand.node) is not None

    def full_dims(self, operand: Operand) -> Shape:
        """As the framework has them, with the whole batch."""
        if isinstance(operand, Const) or operand.batch is None or self.batch == 1:
            return operand.dims
        return replaced(operand.dims, operand.batch, operand.dims[operand.batch] * self.batch)

    def note_computed(self, kind: str, const: Const) -> None:
        """A weight that each pass makes from the stored ones, as weight norm does, takes room of its own."""
        sizes = {array.size: array.key for array in const.arrays if array.role == "param"}
        if const.size == max(sizes, default=None):
            key = sizes[const.size]
            kept, passing = self.computed.get(key, (0, 0))
            self.computed[key] = kept + const.size, max(passing, const.size * (4 if kind == "div" else 1))

    def run(self, call: C, translate: Callable[[C], Tensor | Sequence[Tensor]]) -> list[Tensor]:
        """The outputs of an operation. The arrays in its operands count, whether or not a layer holds them."""
        if not all(map(self.known, call.operands)):
            return [self.skip(call)]
        try:
            result = translate(call)
            outputs = [result] if isinstance(result, Tensor) else list(result)
            rows = call.count_apart(operand for operand in call.operands if isinstance(operand, Const))
            for x in outputs if rows else ():
                self.builder.keep_with(x.node, rows)
        except Fault as fault:
            return [self.refuse(call, fault)]
        return outputs

    def refuse(self, call: Call, fault: Fault) -> Tensor:
        if isinstance(fault, Unbuilt):
            return Tensor(fault.node, (), None)
        self.mixes_samples |= isinstance(fault, MixesSamples)
        words = fault.message if "{name}" in fault.message else f"{{name}} {fault.message}"
        origin = call.origin._replace(position=fault.position or call.origin.position)
        x = self.skip(call)
        self.builder.report(
            fault.rule, words.replace("{name}", call.name), fault.help or self.batch_help, x.node, origin
        )
        return x

    def unknown(
        self, call: Call, kind: str, help: str = STOP_BEFORE, recorded: Sequence[tuple[Shape, str]] = ()
    ) -> list[Tensor]:
        """An operator without a translation. One error lists all of those that the finished graph needs.

        The layers after it go on if the dims and the dtype of each of its outputs are `recorded` for this input size.
        """

        def stand_ins(call: Call) -> list[Tensor]:
            return [
                stated(call, Unknown(), sources, dims, [dtype] if dtype else (), f"output{index}" if index else "")
                for index, (dims, dtype) in enumerate(recorded)
            ]

        sources = [operand for operand in call.operands if isinstance(operand, Tensor)]
        goes_on = sources and recorded and all(0 not in dims for dims, _ in recorded)
        outputs = self.run(call, stand_ins) if goes_on else [self.skip(call)]
        for x in outputs[1:]:
            self.builder.keep_with(x.node, [outputs[0].node])
        report_unread(self.builder, outputs[0].node, kind, help, call.origin)
        return outputs

    def skip(self, call: Call) -> Tensor:
        """Give an operation that has no shape its place in the graph, so that `--until` can cut it off."""
        sources = (*(operand.node for operand in call.operands if isinstance(operand, Tensor)), *call.added)
        name = self.builder.unique(f"{call.name}.rest" if call.name in call.added else call.name)
        return Tensor(self.builder.add_unknown(name, sources), (), None)

    def check_shape(self, x: Tensor, recorded: Sequence[int | None]) -> None:
        """Against the dims that the file records. Only the first difference is reported, as the rest follow from it."""
        if not (self._checks_shapes and self.known(x)):
            return
        dims = self.full_dims(x)
        if len(recorded) != len(dims) or any(old not in (None, new) for old, new in zip(recorded, dims, strict=True)):
            self._checks_shapes = False
            message = f"{x.node} gives {spoken(dims)}, but the file records {spoken(tuple(recorded))}"
            self.builder.report("shape-mismatch", message, self.shape_help, x.node, severity="warning")

    def finish(self, outputs: Iterable[Tensor], overrides: Overrides, arrays: Iterable[Array] = ()) -> Graph:
        names = [self.run(Call(self, x.node, [x]), _settled)[0].node if self.known(x) else x.node for x in outputs]
        graph = self.builder.finish(names)._replace(simplified=frozenset(self.simplified), computed=self.computed)
        return self.completed(graph._replace(training_allowance=self.training_allowance), overrides, arrays)

    def completed(self, graph: Graph, overrides: Overrides, arrays: Iterable[Array]) -> Graph:
        """`arrays` are all that the model stores; those that no node holds become the graph's unused ones."""
        held = {array.key for node in graph.nodes for array in node.arrays.values()}
        unused = {array.key: array for array in arrays if array.key not in held}
        return with_unread_listed(with_overrides(graph._replace(unused_arrays=[*unused.values()]), overrides))


def _settled(call: Call) -> Tensor:
    return call.settled(call.tensor_of(call.operands[0]))
