"""A trace → a graph. cnncalc works out each shape itself, and PyTorch's is only checked against it."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from cnncalc import layers
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.formats.importer.unknown import Unread
from cnncalc.formats.pytorch.read.batch import Batched, BatchError
from cnncalc.formats.pytorch.read.context import Context, Tensor, UnbuiltError
from cnncalc.formats.pytorch.read.operators import OPERATORS
from cnncalc.formats.pytorch.read.trace import ConstantWork, Failure, Operation, Trace, UnsupportedError, Value
from cnncalc.formats.pytorch.read.user_code import describe
from cnncalc.graph import Builder, Graph


class Translator:
    def __init__(self, builder: Builder, trace: Trace, modules: Collection[str]) -> None:
        self.builder, self.trace = builder, trace
        self.context = Context(builder, trace.batch, modules)
        self.unknown: dict[Value, str] = {}  # values without a node, and the layer to blame
        self.indices: set[Value] = set()
        self.unread = Unread(builder)
        self.minds_the_batch = False  # whether another batch size might do better
        self._last_names: list[str] = []  # after each operation
        self._folded_by: tuple[str, Shape, Shape] | None = None

    def run(self) -> list[str]:
        """Add every node and diagnostic, and return the names of the outputs."""
        builder, trace = self.builder, self.trace
        for name, value in trace.inputs.items():
            self.context.tensors[value] = Tensor(
                builder.add_input(name, value.shape[1:]), Batched(value.shape, trace.batch)
            )
        for operation in trace.operations:
            self._translate(operation)
            self._last_names.append(next(reversed(builder._needs)))
        outputs = self._outputs()
        if trace.failure:
            self._report_failure(trace.failure)
        return outputs

    def constant_work(self, graph: Graph, whole: bool) -> list[ConstantWork]:
        """What the finished graph leaves out. Under `--until`, each piece goes with the layer that follows it."""
        names, kept = self._last_names, graph.needs
        return [
            each for each in self.trace.constant_work if whole or (each.step < len(names) and names[each.step] in kept)
        ]

    def _translate(self, operation: Operation) -> None:
        context, values = self.context, operation.values()
        context.operation = operation
        name = None
        try:
            if operation.name not in OPERATORS:
                name = context.name(operation.called_as)
                self.unread.add(name, f"`{operation.called_as}`")
            elif not any(value in self.unknown for value in values):
                if self.indices.intersection(values):
                    raise UnsupportedError("computes with the positions of maxima")
                return self._keep(OPERATORS[operation.name](context), operation)
        except UnsupportedError as error:
            name = context.name(operation.called_as)
            self._report(error, name)
        except UnbuiltError:
            name = next(reversed(self.builder._needs))
        name = name or context.name(operation.called_as)
        if name not in self.builder._needs:
            known = [
                self.unknown.get(value) or context.tensors[value].node
                for value in values
                if value in self.unknown or value in context.tensors
            ]
            self.builder.add_unknown(name, tuple(known))
        self.unknown.update(dict.fromkeys(operation.results, name))
        return None

    def _keep(self, translated: Tensor | list[Tensor], operation: Operation) -> None:
        context = self.context
        tensors = translated if isinstance(translated, list) else [translated]
        for value, tensor in zip(operation.results, tensors, strict=False):
            shape = self.builder._values[tensor.node].shape
            shape = (shape[1], shape[0], *shape[2:]) if tensor.swapped else shape
            if shape != tensor.batched.shape and operation.name != "expand":
                theirs = format_sizes(tensor.batched.shape)
                raise UnsupportedError(f"gives {theirs} in PyTorch, but its layer would give {format_sizes(shape)}")
            context.tensors[value] = tensor
            sources = [context.tensors[each].batched for each in operation.values() if each in context.tensors]
            if tensor.batched.folded and sources and not sources[0].folded:
                self._folded_by = tensor.node, sources[0].of_one, tensor.batched.of_one
        self.indices.update(operation.results[len(tensors) :])
        if tensors:
            context.count_the_rest(tensors[0].node)

    def _report(self, error: UnsupportedError, name: str) -> None:
        message = f"{name} {error}"
        if isinstance(error, BatchError):
            self.minds_the_batch = True
            if self._folded_by:
                culprit, old, new = self._folded_by
                message += (
                    f"; {culprit} folded other axes into the batch, from {format_sizes(old)} to {format_sizes(new)}"
                )
        self.builder.report(error.rule, message, error.help, name)

    def _outputs(self) -> list[str]:
        context, outputs = self.context, []
        for value in self.trace.outputs:
            if value in self.indices:
                self._report(UnsupportedError("returns the positions of maxima"), self.builder.name)
            elif value in context.tensors:
                node, batched, _ = context.source(value)
                if batched.folded and self._folded_by:
                    culprit, old, new = self._folded_by
                    self.minds_the_batch = True
                    self.builder.report(
                        "shape-mismatch",
                        f"{culprit} turns {format_sizes(old)} into {format_sizes(new)}, "
                        f"so that the module returns {batched.shape[batched.dim]:,} rows for each sample",
                        "use the input size that the module was written for, or keep the batch, as `x.flatten(1)` does",
                        culprit,
                    )
                if node in self.builder._inputs:
                    node = self.builder.add(self.builder.unique("identity"), layers.Identity(), (node,))
                outputs.append(node)
        if not self.trace.failure and not any(value.live for value in self.trace.outputs):
            help = "return tensors, alone or in tuples, lists, dicts or dataclasses"
            self.builder.report("invalid-model", "`forward` returns no tensor that depends on its input", help)
        return outputs

    def _report_failure(self, failure: Failure) -> None:
        error, visit, shapes, operation = failure
        context, name = self.context, visit.path or self.builder.name
        if isinstance(error, UnsupportedError):
            self.builder.report(error.rule, f"{name} {error}", error.help, self._stop_at(name))
            return
        if not self.builder.diagnostics and operation and operation.name in OPERATORS:
            with suppress(
                IndexError, KeyError, ValueError
            ):  # its arguments may be anything, since PyTorch refused them
                self._translate(operation)
        if self.builder.diagnostics:
            return
        self.minds_the_batch = True
        if operation:
            context.operation = operation
            name, shapes = (
                context.name(operation.called_as),
                tuple(value.shape for value in operation.values() if value.live),
            )
        given = " and ".join(format_sizes(shape) for shape in shapes)
        self.builder.report(
            "shape-mismatch" if operation and isinstance(error, RuntimeError) else "invalid-model",
            f"{name} fails{given and f' on {given} (batch first)'}: {describe(error)}",
            "check that `--input` is a size that the module was written for; it is channels first, without the batch",
            self._stop_at(name),
        )

    def _stop_at(self, name: str) -> str:
        """Give the place of a failure a name in the graph, so that `--until` can cut it off."""
        return self.builder.add_unknown(self.builder.unique(name), (next(reversed(self.builder._needs)),))
