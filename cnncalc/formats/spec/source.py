"""A spec as a Source: read once, built for any overrides."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from cnncalc.core.diagnostics import Diagnostic, UsageError, suggest
from cnncalc.core.overrides import Overrides, resolve_inputs
from cnncalc.core.shape import Layout, Shape
from cnncalc.formats.spec.document import Document
from cnncalc.formats.spec.expressions import values
from cnncalc.formats.spec.included_files import Includes
from cnncalc.formats.spec.items.expansion import Expansion
from cnncalc.formats.spec.items.place import Place
from cnncalc.formats.spec.settings import Settings, read_expectations, typed_changes
from cnncalc.formats.spec.state import BuildState, Sources
from cnncalc.formats.spec.syntax.faults import Stop
from cnncalc.formats.spec.usage import unused_variables
from cnncalc.graph import NO_ORIGIN, Builder, Graph, Origin


def read_spec(data: bytes, path: str) -> SpecSource:
    return SpecSource(Document(data, path))


class _Expanded(NamedTuple):
    """A complete build for the file's batch and dtype, with what another input size needs to reuse its nodes."""

    graph: Graph
    variables: Mapping[str, str]
    until: str | None
    declared: dict[str, Shape]
    input_layout: Layout | None
    channels_read: dict[str, int]


class SpecSource:
    def __init__(self, document: Document) -> None:
        self.document, self.path = document, document.file.path
        self._includes = Includes()
        self._last: _Expanded | None = None

    def build(self, overrides: Overrides) -> Graph:
        graph = self._resized(overrides) or self._expanded(overrides)
        if overrides.batch not in (None, graph.batch):  # `expect` describes the file's own batch
            graph = graph._replace(
                expectations=[each for each in graph.expectations if each.figure not in ("macs", "flops")]
            )
        return graph._replace(batch=overrides.batch or graph.batch, dtype=overrides.dtype or graph.dtype)

    def _inputs(self, declared: dict[str, Shape], layout: Layout | None, overrides: Overrides) -> dict[str, Shape]:
        return resolve_inputs(declared, overrides.inputs, layout, "layout" in self.document.keys)

    def _resized(self, overrides: Overrides) -> Graph | None:
        """The last expansion's layers on other inputs, if expanding again would give those same layers."""
        last = self._last
        if last is None or (last.variables, last.until) != (overrides.variables, overrides.until):
            return None
        old, inputs = last.graph, self._inputs(last.declared, last.input_layout, overrides)
        if inputs == old.inputs:
            return old
        if inputs == last.declared or any(len(inputs[name]) != len(shape) for name, shape in old.inputs.items()):
            return None
        builder = Builder(old.name, old.path, Overrides(), old.layout)
        for name, shape in inputs.items():
            builder.add_input(name, shape)
        for name, layer, sources, _, _, origin, like, share, _ in old.nodes:
            builder.add(name, layer, sources, origin, like, share)
        if any(builder.shapes.get(name, (count,))[0] != count for name, count in last.channels_read.items()):
            return None
        new = builder.finish(list(old.outputs))
        return old._replace(
            inputs=inputs,
            nodes=new.nodes,
            outputs=new.outputs,
            diagnostics=_in_order(new.diagnostics, self.path),
            failed=new.failed,
            unbuilt=new.unbuilt,
            expectations=(),
        )

    def _expanded(self, overrides: Overrides) -> Graph:
        document = self.document
        build = BuildState(Builder(document.name, self.path, Overrides()))
        try:
            graph, reusable = self._expand(build, overrides)
            found = build.faults.in_layers(build.builder.needs)
        except Stop:
            graph, reusable = Builder(document.name, self.path, Overrides()).finish([]), None
            found = build.faults.diagnostics
        read = [each for diagnostics in (document.diagnostics, *build.faulty_files.values()) for each in diagnostics]
        graph = graph._replace(
            diagnostics=_in_order([*dict.fromkeys(read), *found, *graph.diagnostics], self.path),
            description=document.description,
            ignore=document.ignore,
            ignore_entries=document.reader.ignore_entries,
            unused_variables={} if read else self._unused_variables,
        )
        if reusable and graph.complete and not build.depends_on_size:
            self._last = reusable._replace(graph=graph)
        return graph

    def _expand(self, build: BuildState, overrides: Overrides) -> tuple[Graph, _Expanded]:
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
        if overrides.until is not None:
            ends = self._until(overrides.until, build) or ends
        builder.layout = file.layout
        as_written = inputs == declared and not settings.changed and overrides.until is None
        graph = builder.finish(ends, batch, build.dtype)._replace(
            variables=file.variables,
            expectations=build.expectations if as_written else (),
            budgets=list(settings.budgets()),
        )
        return graph, _Expanded(
            graph, dict(overrides.variables), overrides.until, declared, input_layout, build.channels_read
        )

    def _until(self, name: str, build: BuildState) -> Sources | None:
        builder = build.builder
        ends = build.outputs.get(name) or ((last,) if (last := builder.find(name)) else None)
        if ends:
            builder.cut(ends[0])
        elif len(builder.shapes) == len(builder.needs) and not self.document.diagnostics:
            raise UsageError(f"--until: there is no layer `{name}`; {suggest(name, builder.paths()[:500], 'layers')}")
        return ends and ends[:1]

    @cached_property
    def _unused_variables(self) -> dict[str, Origin]:
        return unused_variables(self.document)


def _in_order(diagnostics: Iterable[Diagnostic], path: str) -> list[Diagnostic]:
    return sorted(diagnostics, key=lambda each: (each.path != path, each.path, each.line or 0, each.column or 0))
