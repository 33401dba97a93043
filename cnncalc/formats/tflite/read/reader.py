"""A `.tflite` file as a `Source`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from cnncalc.core.diagnostics import Diagnostic, Fault, ModelError
from cnncalc.core.overrides import DeclaredShape, Overrides, resolve_inputs
from cnncalc.core.shape import Shape, from_layout, to_layout
from cnncalc.formats.extras import require
from cnncalc.formats.importer.frozen import frozen_sizes
from cnncalc.formats.tflite.read.naming import input_name, layer_names
from cnncalc.formats.tflite.read.translation import Translator
from cnncalc.graph import Graph, Source
from cnncalc.graph.program import Program, named_apart


def read(path: str) -> Source:
    require("flatbuffers", "tflite", "reading a .tflite file")
    from cnncalc.formats.tflite.read.parsing import parse

    try:
        return TfliteSource(path, *parse(path))
    except Fault as fault:
        raise ModelError([Diagnostic(fault.rule, f"the file {fault.message}", fault.help, path)]) from None


class TfliteSource:
    """The inputs' first axis is the batch, unless they differ in it or the model works across it."""

    def __init__(self, path: str, program: Program, public_names: Mapping[int, str]) -> None:
        self.path, self._inputs = path, dict[str, int]()
        tensors = list(program.tensors)
        for position, index in enumerate(program.inputs):
            name = input_name(public_names.get(index) or tensors[index].name) or "input"
            while name in self._inputs:
                name = f"{name}_{position}"
            self._inputs[name], tensors[index] = index, tensors[index]._replace(name=name)
        named = [each._replace(layer=name) for each, name in zip(program.operators, layer_names(program), strict=True)]
        self._program = program._replace(tensors=tensors, operators=named_apart(named, self._inputs))

    def build(self, overrides: Overrides) -> Graph:
        batch = self._batch
        declared = {name: self._declared(index, batch) for name, index in self._inputs.items()}
        shapes = resolve_inputs(declared, overrides.inputs, "channels_last")
        translator = self._translated(shapes, batch, shapes != declared)
        graph = translator.finish(overrides)
        own = self._as_stored if shapes != declared else None
        frozen = frozen_sizes(own, graph, translator.importer.resize_help) if own else ()
        return graph._replace(diagnostics=[*graph.diagnostics, *frozen])

    @cached_property
    def _as_stored(self) -> Graph | None:
        """None if its input has open sizes, as it is then made for any."""
        if any(None in self._declared(index, self._batch) for index in self._inputs.values()):
            return None
        return self.build(Overrides())

    @cached_property
    def _batch(self) -> int | None:
        shapes = [self._program.tensors[index].shape for index in self._inputs.values()]
        sizes = {shape[0] for shape in shapes if len(shape) > 1}
        batch = sizes.pop() if len(sizes) == 1 else None
        if batch is None or batch == 1:
            return batch
        own = {name: tuple(size or 1 for size in self._declared(index, batch)) for name, index in self._inputs.items()}
        return None if not batch or self._translated(own, batch, False).importer.mixes_samples else batch

    def _declared(self, index: int, batch: int | None) -> DeclaredShape:
        tensor = self._program.tensors[index]
        sizes = [
            None if (axis and axis in tensor.open_axes) or not size else size for axis, size in enumerate(tensor.shape)
        ]
        return from_layout(tuple(sizes[bool(batch and sizes[1:]) :]), "channels_last") or (1,)

    def _translated(self, shapes: Mapping[str, Shape], batch: int | None, resized: bool) -> Translator:
        translator = Translator(self.path, self._program, batch or 1, resized)
        for name, index in self._inputs.items():
            rank, dims = len(self._program.tensors[index].shape), to_layout(shapes[name], "channels_last")
            has_batch = batch and rank > 1
            translator.add_input(index, (1, *dims) if has_batch else dims if rank else (), 0 if has_batch else None)
        translator.run()
        return translator
