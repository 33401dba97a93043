"""A spec as a Source: read once, built for any overrides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.dtypes import DEFAULT_DTYPE
from cnncalc.core.overrides import Overrides, resolve_inputs
from cnncalc.core.shape import Layout, Shape
from cnncalc.core.wording import listed
from cnncalc.formats.spec.document import Document
from cnncalc.formats.spec.expressions import values
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.formats.spec.included_files import Includes
from cnncalc.formats.spec.items.expansion import Expansion
from cnncalc.formats.spec.items.place import Place
from cnncalc.formats.spec.settings import Settings, read_expectations, typed_changes
from cnncalc.formats.spec.state import BuildState
from cnncalc.formats.spec.syntax.faults import Stop
from cnncalc.formats.spec.usage import unused_variables
from cnncalc.graph import NO_ORIGIN, Builder, Graph, Node, Origin, SpecDetails
from cnncalc.graph.builder import rebuilt
from cnncalc.graph.passes import until, with_dtype, with_overrides

if TYPE_CHECKING:
    from cnncalc.graph.edits import Editor


class _Expanded:
    """A complete build with no override but of its variables, and what another input size needs to reuse its nodes."""

    def __init__(
        self, graph: Graph, overrides: Overrides, declared: dict[str, Shape], layout: Layout | None, build: BuildState
    ) -> None:
        self.graph, self.variables, self.channels_read = graph, dict(overrides.variables), build.channels_read
        self.declared, self.input_layout = declared, layout


class SpecSource:
    def __init__(self, document: Document) -> None:
        self.document, self.path = document, document.file.path
        self._includes = Includes()
        self._last: _Expanded | None = None

    def build(self, overrides: Overrides) -> Graph:
        graph = self._resized(overrides) or self._expanded(overrides)
        if overrides.inputs and (stated := [node for node in graph.nodes if node.layer.opaque]):
            graph = graph._replace(diagnostics=[*graph.diagnostics, *self._outdated(stated, overrides)])
        if expectations := graph.spec.expectations:
            if overrides.batch not in (None, graph.batch):  # `expect` describes the file's own batch
                expectations = [each for each in expectations if each.figure not in ("macs", "flops")]
            graph = graph._replace(
                spec=graph.spec._replace(expectations=expectations if overrides.until is None else ())
            )
        return with_overrides(graph, overrides)

    def _outdated(self, stated: list[Node], overrides: Overrides) -> Iterator[Diagnostic]:
        """A stated output or cost is for what arrives at the spec's own size."""
        own_size = Overrides(variables=overrides.variables)
        as_written = self._resized(own_size) or self._expanded(own_size)
        for node in stated:
            before, fixed = (
                as_written.node(node.name),
                node.layer.given().keys() & {"output", "macs", "flops", "length"},
            )
            if fixed and before and before.input_shapes != node.input_shapes and before.layer == node.layer:
                names = listed([f"`{name}`" for name in sorted(fixed)])
                message = f"{node.name} keeps the {names} that it states for the spec's own input"
                help = "make the input's size a variable, work its figures out from that, and change it with `--set`"
                yield node.origin.diagnostic(self.path, "fixed-size", message, help, node.name, "warning")

    @property
    def files(self) -> tuple[str, ...]:
        """Itself, and those that its builds have included or looked for."""
        return (self.path, *self._includes.paths)

    @property
    def editor(self) -> Editor | None:
        from cnncalc.formats.spec.editing import SpecEditor

        return None if self.path in bundled_specs().values() else SpecEditor(self.document, SpecSource)

    def _inputs(self, declared: dict[str, Shape], layout: Layout | None, overrides: Overrides) -> dict[str, Shape]:
        return resolve_inputs(declared, overrides.inputs, layout, "layout" in self.document.keys)

    def _resized(self, overrides: Overrides) -> Graph | None:
        """The last expansion's layers on other inputs, if expanding again would give those same layers."""
        last = self._last
        if last is None or last.variables != overrides.variables:
            return None
        old, inputs = last.graph, self._inputs(last.declared, last.input_layout, overrides)
        if inputs == old.inputs:
            return old
        if inputs == last.declared or any(len(inputs[name]) != len(shape) for name, shape in old.inputs.items()):
            return None
        new = rebuilt(old, inputs)
        read = last.channels_read.items()
        if any(name in new.values and new.values[name].shape[0] != count for name, count in read):
            return None
        return new._replace(diagnostics=_in_order(new.diagnostics, self.path), spec=old.spec._replace(expectations=()))

    def _expanded(self, overrides: Overrides) -> Graph:
        document = self.document
        build = BuildState(Builder(document.name, self.path))
        try:
            expanded = self._expand(build, overrides)
            graph = expanded.graph
            # A fault in a block stands for all of its calls, so it stays for as long as `--until` keeps any of them.
            kept = until(graph, overrides.until) if overrides.until and graph.unbuilt else graph
            found = build.faults.in_layers(kept.needs)
        except Stop:
            graph, found = Graph(document.name, self.path), build.faults.diagnostics
        read = [each for diagnostics in (document.diagnostics, *build.faulty_files.values()) for each in diagnostics]
        details = graph.spec._replace(
            description=document.description,
            ignore=document.ignore,
            ignore_entries=document.reader.ignore_entries,
            unused_variables={} if read else self._unused_variables,
        )
        diagnostics = _in_order([*dict.fromkeys(read), *found, *graph.diagnostics], self.path)
        graph = graph._replace(diagnostics=diagnostics, spec=details)
        if graph.needs and graph.complete and not build.depends_on_size:
            self._last, expanded.graph = expanded, graph
        return graph

    def _expand(self, build: BuildState, overrides: Overrides) -> _Expanded:
        document, builder = self.document, build.builder
        if not document.keys:
            raise Stop
        settings = Settings(document, build)
        settings.define_variables(typed_changes(document, overrides.variables))
        file = settings.scope.file
        written = settings.inputs()
        declared = {name: shape for name, shape in written.items() if shape}
        input_layout = builder.layout = file.layout
        inputs = self._inputs(declared, input_layout, overrides) if declared == written else declared
        for name in written:
            if name in inputs:
                builder.add_input(name, inputs[name])
            else:
                builder.add_unknown(name, ())
        batch, build.dtype = settings.setting("batch"), settings.setting("dtype")

        scope = settings.scope._replace(inputs={name: (name,) for name in written})
        first = tuple(written) if len(written) == 1 else ()
        ends = Expansion(build, self._includes).items(document.items, scope, first, Place(NO_ORIGIN))
        scope = scope._replace(previous=ends)
        if "outputs" in document.keys:
            ends = settings.attempt(values.sources, document.keys["outputs"], scope) or ends
        if not ends and document.items:
            message = "every layer is skipped, and with several inputs none of them is the output"
            build.faults.add(document.keys["layers"].fault("missing-key", message, "name one under `outputs`"))
        if "expect" in document.keys and ends:
            build.expectations += read_expectations(
                document.keys["expect"], scope, NO_ORIGIN, document.name, ends[0], None
            )
        builder.layout = file.layout
        details = SpecDetails(
            variables=file.variables,
            expectations=build.expectations if inputs == declared and not settings.changed else (),
            item_outputs=build.outputs,
        )
        if "budget" in document.keys:
            from cnncalc.formats.spec.budgets import read_budgets

            details = details._replace(budgets=list(read_budgets(settings)))
        graph = builder.finish(ends, batch)._replace(spec=details)
        graph = graph if build.dtype == DEFAULT_DTYPE else with_dtype(graph, build.dtype)
        return _Expanded(graph, overrides, declared, input_layout, build)

    @cached_property
    def _unused_variables(self) -> dict[str, Origin]:
        return unused_variables(self.document)


def _in_order(diagnostics: Iterable[Diagnostic], path: str) -> list[Diagnostic]:
    return sorted(diagnostics, key=lambda each: (each.path != path, each.path, each.line or 0, each.column or 0))
