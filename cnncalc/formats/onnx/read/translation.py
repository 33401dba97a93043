"""One build: a plan's steps, in order, into a graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.core.overrides import Overrides
from cnncalc.formats.importer.sharing import with_sharing
from cnncalc.formats.importer.unknown import Unread
from cnncalc.formats.onnx.read.call import REEXPORT, Added, Call, Misfit, Setting, spoken
from cnncalc.formats.onnx.read.operators import OPERATORS
from cnncalc.formats.onnx.read.operators.reshaping import transposed
from cnncalc.formats.onnx.read.preparation import Plan, reads
from cnncalc.formats.onnx.read.running import PASSING, NoTranslation, run
from cnncalc.formats.onnx.read.values import Branch, Const, MixesSamples, Step, Tensor, Value, unsupported
from cnncalc.graph import Builder, Graph
from cnncalc.graph.passes import with_dtype, with_overrides
from cnncalc.layers.resize import Border


class Done(NamedTuple):
    """What a step did when it last ran. `sizes` builds one size after another, and most steps get what they got."""

    inputs: Sequence[Value | None]
    setting: Setting
    added: list[Added]
    frozen: list[str]
    results: Sequence[Value]


class Translation:
    def __init__(
        self,
        plan: Plan,
        builder: Builder,
        setting: Setting,
        memory: dict[tuple[str, ...], Done],
        as_exported: Mapping[str, Value] | None = None,
    ) -> None:
        self.plan, self.builder, self.setting = plan, builder, setting
        self.memory, self.as_exported = memory, as_exported
        self.values: dict[str, Value] = dict(plan.program.constants)
        self.unknown: dict[str, tuple[str, ...]] = {}  # values that could not be worked out → the nodes behind them
        self.untranslated: dict[str, Step] = {}  # further outputs that have no translation → their steps
        self.unread = Unread(builder)
        self.arrays: dict[str, Mapping[str, str]] = {}
        self.mixes_samples = False
        self.until: str | None = None

    def add_input(self, name: str, x: Tensor) -> None:
        self.builder.add_input(name, x.shape)
        if order := self.plan.inputs[name].order:
            call = Call(Step("Transpose", name, (), (), {}), [x], self.setting, self.builder)
            x = transposed(call, x, order, "channels_last")
        self.values[name] = x

    def run(self) -> None:
        waiting = self.plan.program.steps[::-1]
        while waiting:
            step = waiting.pop()
            if step.op == "If" and (branch := self._branch_taken(step)):
                self.values.update(branch.constants)
                waiting += self._inlined(step, branch)[::-1]
            else:
                self._step(step)

    def _branch_taken(self, step: Step) -> Branch | None:
        """An exporter's test of a size, as for `squeeze`, is shape arithmetic. Other control flow is refused."""
        condition = self.values.get(step.inputs[0]) if step.inputs else None
        if not (isinstance(condition, Const) and condition.measured and condition.values):
            return None
        branch = step.attributes.get("then_branch" if condition.values[0] else "else_branch")
        return branch if isinstance(branch, Branch) and len(branch.outputs) == len(step.outputs) else None

    def _inlined(self, step: Step, branch: Branch) -> list[Step]:
        part = self.setting.names.part
        steps = [inner._replace(name=part(step.name, inner.op.lower(), i)) for i, inner in enumerate(branch.steps)]
        pairs = zip(branch.outputs, step.outputs, strict=True)
        return steps + [Step("Identity", step.name, (inner,), (outer,), {}) for inner, outer in pairs]

    def _step(self, step: Step) -> None:
        try:
            inputs = [self.values[name] if name else None for name in step.inputs]
        except KeyError:
            return self._skip(step)
        done = self.memory.get(step.outputs)
        if done and done.inputs == inputs and done.setting == self.setting:
            for name, layer, sources, origin, _ in done.added:
                self.builder.add(name, layer, sources, origin)
        elif not (done := self._translate(step, inputs)):
            return self._give_up(step)
        for added in done.added:
            if added.arrays:
                self.arrays[added.name] = added.arrays
        for message in done.frozen:
            self._report_frozen(step.name, message)
        self.values.update(zip(step.outputs, done.results, strict=False))
        if len(step.outputs) > len(done.results):
            self.untranslated.update(dict.fromkeys(step.outputs[len(done.results) :], step))
        return None

    def _translate(self, step: Step, inputs: Sequence[Value | None]) -> Done | None:
        before = None if self.as_exported is None else [self.as_exported.get(name) for name in step.inputs]
        call = Call(step, inputs, self.setting, self.builder, before)
        try:
            results = run(call)
        except Misfit:
            self._blame_padding(inputs)
            self.builder._needs[step.name] = (*self.builder._needs.get(step.name, ()), call.added[-1].name)
            return None
        except Fault as refusal:
            self._refuse(step, refusal)
            return None
        self.memory[step.outputs] = done = Done(inputs, self.setting, call.added, call.frozen, results)
        return done

    def _blame_padding(self, inputs: Sequence[Value | None]) -> None:
        """A U-Net pads one side of a join to the other's size, and an exporter stores the amounts."""
        tensors = [value for value in inputs if isinstance(value, Tensor)]
        if self.setting.resized and len(tensors) > 1:
            for x in tensors:
                if (node := self.builder._nodes.get(x.node)) and isinstance(node.layer, Border):
                    self._report_frozen(x.node, "keeps the amounts that it had at the file's own size")

    def _report_frozen(self, name: str, message: str) -> None:
        self.builder.report("fixed-size", f"{name} {message}", REEXPORT, name, severity="warning")

    def _refuse(self, step: Step, refusal: Fault) -> None:
        self.mixes_samples |= isinstance(refusal, MixesSamples)
        if isinstance(refusal, NoTranslation):
            self.unread.add(step.name, refusal.what)
        else:
            self.builder.report(refusal.rule, f"{step.name} {refusal.message}", refusal.help, step.name)

    def _skip(self, step: Step) -> None:
        """An input is unknown. That fault has been reported, but an operator without a translation is another."""
        if step.op not in OPERATORS and step.op not in PASSING and step.outputs[0] in self.plan.data:
            self._refuse(step, NoTranslation(step.op))
        self._check_given(step.inputs, step)
        self._give_up(step)

    def _check_given(self, names: Sequence[str], reader: Step | None) -> None:
        for name in names:
            if name and name not in self.values and name not in self.unknown:
                maker = self.untranslated.get(name)
                what = (
                    f"output number {maker.outputs.index(name) + 1} of the {maker.op} {maker.name}" if maker else name
                )
                subject = reader.name if reader else "the model's output"
                refusal = unsupported(f"{subject} needs {what}, which has no translation")
                layer = reader.name if reader else None
                if reader or self.until is None:
                    self.builder.report(refusal.rule, refusal.message, refusal.help, layer)

    def _give_up(self, step: Step) -> None:
        sources = list(self.builder._needs.get(step.name, ()))
        for name in reads(step):
            value = self.values.get(name)
            sources += [value.node] if isinstance(value, Tensor) else self.unknown.get(name, ())
        self.builder.add_unknown(step.name, tuple(sources))
        self.unknown.update(dict.fromkeys(step.outputs, (step.name,)))

    def check_stored_shapes(self) -> None:
        """Only the first difference is reported, as the rest follow from it."""
        call = Call(Step("", "", (), (), {}), [], self.setting, self.builder)
        for name, value in self.values.items():
            stored = self.plan.program.stored_dims.get(name)
            if stored and isinstance(value, Tensor) and not _agrees(stored, dims := call.full_dims(value)):
                shown = "×".join(str(size or "?") for size in stored)
                message = f"{value.node} gives {spoken(dims)}, but the file records {shown}"
                help = "the figures follow the operators; `onnx.shape_inference` renews the file's shapes"
                return self.builder.report("shape-mismatch", message, help, value.node, severity="warning")
        return None

    def finish(self, overrides: Overrides) -> Graph:
        self.until = overrides.until
        program = self.plan.program
        self._check_given(program.outputs, None)
        outputs = [self._output(name) for name in program.outputs if name in self.values]
        graph = with_sharing(self.builder.finish([name for name in outputs if name]), self.arrays)
        graph = with_overrides(with_dtype(graph, program.dtype), overrides)
        # Quantisers drop a ReLU whose work the range of the next quantisation does.
        ignore = frozenset({"missing-activation"} if self.plan.is_quantised else ())
        return self.unread.listed(graph)._replace(spec=graph.spec._replace(ignore=ignore))

    def _output(self, name: str) -> str | None:
        step = Step("Identity", self.setting.names.part(name, "output", 0), (), (), {})
        call = Call(step, [self.values[name]], self.setting, self.builder)
        try:
            x = call.tensor()
            if x.batch is None and len(x.dims) > 1 and x.dims[0] == 1:
                x = call.recast(x, Tensor("", x.dims), role="")
        except Misfit:
            return None
        self.arrays.update({added.name: added.arrays for added in call.added})
        return x.node


def _agrees(stored: Sequence[int | None], dims: Sequence[int]) -> bool:
    return len(stored) == len(dims) and all(old in (None, new) for old, new in zip(stored, dims, strict=True))
