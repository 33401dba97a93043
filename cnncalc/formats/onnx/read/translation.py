"""One build: each step becomes layers if it has data to work on, and is otherwise arithmetic on constants."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import DTYPE_BITS
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Const, Importer, Operand, Tensor, Unbuilt, unsupported
from cnncalc.formats.importer.arithmetic import combined
from cnncalc.formats.importer.frozen import frozen_sizes
from cnncalc.formats.importer.reshaping import transposed
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.details import loses_detail
from cnncalc.formats.onnx.read.folding import COSTLY, FOLDED, fold
from cnncalc.formats.onnx.read.operators import OPERATORS
from cnncalc.formats.onnx.read.operators.elementwise import JOINING, PLAIN
from cnncalc.formats.onnx.read.program import (
    CAREFUL_PRODUCERS,
    MEASURING,
    REGROUPING,
    Branch,
    Described,
    OnnxNode,
    Program,
)
from cnncalc.graph import NO_ORIGIN, Array, Graph, Node, Value, default_name
from cnncalc.graph.builder import resized_output
from cnncalc.layers import Pad

# Why some standard operators have no translation.
_REASONS = {
    **dict.fromkeys(("If", "Loop", "Scan"), ", which is control flow"),
    **dict.fromkeys(("NonZero", "NonMaxSuppression", "Unique", "Compress"), ", whose size depends on the values"),
}
_FOR_ANY_SIZE = {*PLAIN, "Conv", "MaxPool", "AveragePool", "BatchNormalization", "Clip", "Swish", "HardSigmoid"}
_FOR_ANY_SIZE |= {"LeakyRelu", "Gelu", "LayerNormalization", "MatMul", "Transpose", "Add", "Mul", "GlobalAveragePool"}


class Done(NamedTuple):
    """What a step last did without a fault. `sizes` builds one size after another, and most steps get what they got."""

    results: Sequence[Operand]
    measured: list[str]  # the nodes whose sizes follow the input, or are checked by their translation
    simplified: list[str]
    given: tuple[object, ...] = ()
    nodes: Sequence[Node] = ()
    holders: Mapping[Hashable, str] = {}
    fits_any_size: bool = False


class Translation(Importer):
    batch_help = "export the model with a batch of 1, or leave out `--batch`"
    resize_help = "export the model at this size, or with dynamic height and width"
    misfit_help = "the file contradicts itself; export the model again"
    shape_help = "the figures follow the operators; `onnx.shape_inference` renews the file's shapes"

    def __init__(
        self,
        path: str,
        program: Program,
        batch: int,
        resized: bool,
        as_exported: Translation | None,
        memory: dict[str, Done],
    ) -> None:
        super().__init__(default_name(path), path, batch=batch, resized=resized)
        self.program, self.as_exported = program, as_exported
        self._memory = memory  # by each step's first output
        self.values: dict[str, Operand] = dict(program.constants)
        self._outputs: list[Tensor] = []
        self._measured: list[str] = []
        self._scales: list[Array] = []  # that wait for a node to carry them
        self._has_scales = any(const.scales for const in program.constants.values())
        for op, result in program.computed:
            self.note_computed(op, result)

    def start(self, name: str, dims: Shape, batch: int | None) -> None:
        x = self.add_input(name, dims, self.program.inputs[name].dtype, batch)
        if order := self.program.turned.get(name):
            (x,) = self.run(self._call(name, x), lambda call: transposed(call, x, order, "channels_last"))
        self.values[name] = x

    def run_steps(self) -> None:
        waiting = self.program.steps[::-1]
        while waiting:
            step = waiting.pop()
            if step.op == "If" and (branch := self._branch_taken(step)):
                pairs = zip(branch.outputs, step.outputs, strict=True)
                waiting += [OnnxNode("Identity", step.name, (inner,), (outer,), {}) for inner, outer in pairs]
                waiting += [each._replace(name=f"{step.name}_{each.op.lower()}") for each in branch.steps[::-1]]
            elif step.outputs:
                self._record(step, self._results(step))
        for name in self.program.outputs:
            self._outputs += self.run(self._call(f"{name}_output", self.values[name]), _as_output)
        if self.as_exported:
            self._report_frozen(self.as_exported.built)

    @cached_property
    def built(self) -> Graph:
        return self.builder.finish(())

    def _report_frozen(self, own: Graph) -> None:
        sound = {*self._measured, *(found.layer for found in self.builder.diagnostics)}
        for found in frozen_sizes(own, self.built, self.resize_help):
            if found.layer not in sound:
                self.builder.report(found.rule, found.message, found.help, found.layer, severity=found.severity)

    def graph(self, overrides: Overrides) -> Graph:
        constants = self.program.constants.values()
        unused = [array for const in constants for array in const.arrays if array.key not in self.holders]
        # An export has lost its dropout, and may have lost batch norms without a trace.
        has_norms = any(step.op == "BatchNormalization" for step in self.program.steps)
        self.training_allowance = 3 if has_norms and self.program.producer in CAREFUL_PRODUCERS else 6
        graph = self.finish(self._outputs, overrides, unused)
        cut = {array.key for array in graph.unused_arrays}
        if folded := [each for each in self.program.products if not any(array.key in cut for array in each.arrays)]:
            total = sum(each.macs for each in folded)
            message = (
                f"the totals leave out {total:,} MACs that are spent on constants alone, first in {folded[0].name}"
            )
            help = "a runtime can work those out once, as it loads the file; otherwise add them for each pass"
            note = NO_ORIGIN.diagnostic(graph.path, "uncounted-macs", message, help, None, "note")
            graph = graph._replace(diagnostics=[*graph.diagnostics, note])
        # Quantisers drop a ReLU whose work the range of the next quantisation does.
        ignore = frozenset({"missing-activation"} if self.program.is_quantised else ())
        return graph._replace(spec=graph.spec._replace(ignore=ignore))

    def _call(self, name: str, value: Operand) -> Call:
        return Call(self, self.program, OnnxNode("Identity", name, (), (), {}), [value])

    def _branch_taken(self, step: OnnxNode) -> Branch | None:
        """An exporter's test of a size, as for `squeeze`, is shape arithmetic."""
        condition = self.values.get(step.inputs[0]) if step.inputs else None
        if not (isinstance(condition, Const) and condition.values):
            return None
        branch = step.branches.get("then_branch" if condition.values[0] else "else_branch")
        return branch if branch and len(branch.outputs) == len(step.outputs) else None

    def _results(self, step: OnnxNode) -> Sequence[Operand]:
        inputs = [self.values.get(name) for name in step.inputs]
        given, done = (*inputs, self.batch, self.resized), self._memory.get(step.outputs[0])
        if done and done.given == given:
            for node in done.nodes:
                self.builder.restore(node)
        elif done and done.fits_any_size and (resized := self._at_new_size(done, given)):
            done = self._memory[step.outputs[0]] = resized
        else:
            done = self._run_anew(step, inputs, given)
        self.holders.update(done.holders)
        self._measured += done.measured
        self.simplified.update(done.simplified)
        return done.results

    def _at_new_size(self, done: Done, given: tuple[object, ...]) -> Done | None:
        (node,), before = done.nodes, done.results[0]
        shapes = tuple([value.shape for value in map(self.builder.value, node.sources) if value])
        is_alike = len(shapes) == len(node.sources) and all(map(_is_alike, done.given, given))
        if not (
            is_alike and isinstance(before, Tensor) and (shape := resized_output(node.layer, node.input_shapes, shapes))
        ):
            return None
        node = node._replace(input_shapes=shapes, outputs=(Value(node.name, shape, node.dtype),))
        self.builder.restore(node)
        return done._replace(given=given, nodes=[node], results=[before.of_value(*node.outputs[0])])

    def _run_anew(self, step: OnnxNode, inputs: Sequence[Operand | None], given: tuple[object, ...]) -> Done:
        before = [self.as_exported.values.get(name) for name in step.inputs] if self.as_exported else None
        call, count = Call(self, self.program, step, inputs, before), len(self.builder.diagnostics)
        results = self._worked_out(call)
        is_measured = step.op in REGROUPING or any(map(call.is_measured, range(len(inputs))))
        main = [call.name] if call.name in call.added else call.added[-1:]
        measured, simplified = call.added * is_measured, main * call.is_simplified
        if not self.resized:
            return Done(results, measured, simplified)
        nodes = [node for name in call.added if (node := self.builder.node(name))]
        consts = [each for each in call.operands if nodes and isinstance(each, Const)]
        holders = {array.key: step.name for const in consts for array in const.arrays if array.key in self.holders}
        done = Done(results, measured, simplified, given, nodes, holders, _fits_any_size(call, nodes))
        # Rows for weights, and work that was put off, depend on the steps before.
        stands_alone = not any(node.origin.ignore for node in nodes) and not any(
            x.swapped for x in inputs if isinstance(x, Tensor)
        )
        if stands_alone and count == len(self.builder.diagnostics) and self.known(results[0]):
            self._memory[step.outputs[0]] = done
        return done

    def _worked_out(self, call: Call) -> Sequence[Operand]:
        step, inputs = call.step, call.inputs
        is_constant = not any(isinstance(each, Tensor) for each in (inputs[:1] if step.op == "CastLike" else inputs))
        if step.op in FOLDED and not all(map(self.known, call.operands)):
            return [self.skip(call)]
        if step.op in MEASURING or (step.op in FOLDED and is_constant and step.op not in COSTLY):
            try:
                results = fold(call)
                # Learned queries that are repeated for each sample are worked on for each sample.
                is_repeated = step.op in ("Expand", "Tile") and results[0].measured and results[0].arrays
                if is_repeated and results[0].dims[:1] == (self.batch,) and call.dims()[:1] == (1,):
                    return self.run(call, lambda call: call.tensor_of(results[0], ""))
                return results
            except Fault as fault:
                return [self.refuse(call, fault)]
        if step.op in OPERATORS:
            return self.run(call, _translate)
        call.operands = [*call.operands, *filter(None, map(self.values.get, step.reads() if step.branches else ()))]
        return self.unknown(call, step.op + _REASONS.get(step.op, ""), recorded=self._recorded_outputs(step))

    def _recorded_outputs(self, step: OnnxNode) -> list[tuple[Shape, str]]:
        """A first size that is left open is taken for the batch, unless the operator itself decides it."""
        found = []
        for name in step.outputs[: 1 + max(index for index, name in enumerate(step.outputs) if name or not index)]:
            dims, dtype = self.program.recorded.get(name, Described(None, ""))
            sizes = tuple(
                size or (0 if axis or step.op in _REASONS else self.batch) for axis, size in enumerate(dims or ())
            )
            if self.resized or dims is None or dtype not in DTYPE_BITS:
                return []
            found.append((sizes, dtype))
        return found

    def _record(self, step: OnnxNode, results: Sequence[Operand]) -> None:
        first = self.values[step.outputs[0]] = results[0]
        for index, name in enumerate(step.outputs[1:], 1):
            if name:
                self.values[name] = results[index] if results[index:] else first  # one that failed stands for all
        if not self.resized:
            self._check_shapes(step)
        if self._has_scales:
            self._carry_scales(step, first)

    def _check_shapes(self, step: OnnxNode) -> None:
        is_rearranged = bool(step.attributes.keys() & {"joined", "unread"})
        for name in step.outputs[is_rearranged:]:
            value, recorded = self.values.get(name), self.program.recorded.get(name)
            if isinstance(value, Tensor) and recorded and recorded.dims:
                self.check_shape(value, recorded.dims)

    def _carry_scales(self, step: OnnxNode, first: Operand) -> None:
        scales = (self.values.get(name) for name in (*step.scales, *(step.inputs if isinstance(first, Tensor) else ())))
        self._scales += [array for const in scales if isinstance(const, Const) for array in const.scales]
        if self._scales and isinstance(first, Tensor) and self.builder.node(first.node):
            self.builder.carry(first.node, self._scales)
            self._scales = []


def _fits_any_size(call: Call, nodes: Sequence[Node]) -> bool:
    """Whether its translation is one layer whatever the sizes that arrive. Uneven padding is checked at each size."""
    tensors, pads = [x for x in call.inputs if isinstance(x, Tensor)], call.step.attributes.get("pads")
    if call.op not in _FOR_ANY_SIZE or len(nodes) != 1 or not tensors or any(x.hidden != 0 for x in tensors):
        return False
    layer, source = nodes[0].layer, call.builder.node(tensors[0].node)
    is_uneven = call.step.attributes.get("auto_pad") == "SAME_LOWER" or (source and isinstance(source.layer, Pad))
    is_uneven = is_uneven or (isinstance(pads, tuple) and pads[: len(pads) // 2] * 2 != pads)
    return not (is_uneven or layer.opaque or layer.type_name == "matmul" or layer.given().get("broadcast"))


def _is_alike(old: object, new: object) -> bool:
    """Whether they differ at most in the sizes of a sample."""
    if isinstance(old, Tensor) and isinstance(new, Tensor):
        return (old.node, old.dims[:1], len(old.dims), old[2:]) == (new.node, new.dims[:1], len(new.dims), new[2:])
    return old == new


def _translate(call: Call) -> Sequence[Tensor]:
    try:
        with call.checked():
            result = OPERATORS[call.op](call)
            results = [result] if isinstance(result, Tensor) else result
            for op, const in call.tail:
                results = [combined(call, JOINING[op], [results[0], const], op.lower())]
            call.is_simplified = loses_detail(call)
    except Unbuilt:
        _blame_padding(call)
        raise
    if lacking := [index for index, name in enumerate(call.step.outputs) if name and index >= len(results)]:
        raise unsupported(f"is a {call.op} whose output number {lacking[0] + 1} is needed, which has no translation")
    return results


def _blame_padding(call: Call) -> None:
    """A U-Net pads or crops one side of a join to the other's size, and an exporter stores the amounts."""
    nodes = [call.builder.node(x.node) for x in call.operands if isinstance(x, Tensor)]
    for node in nodes if call.importer.resized and nodes[1:] else ():
        if node and node.layer.given().get("amount"):
            call.warn_frozen("keeps the amounts that it had at the file's own size", node.name)


def _as_output(call: Call) -> Tensor:
    x = call.tensor()
    return call.recast(x, x.in_form(x.dims), "") if x.batch is None and len(x.dims) > 1 and x.dims[0] == 1 else x
