"""An `.onnx` file as a `Source`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from cnncalc.core.diagnostics import Diagnostic, Fault, ModelError, UsageError
from cnncalc.core.overrides import DeclaredShape, Overrides, resolve_inputs
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.read.inputs import is_time_first
from cnncalc.formats.onnx.read.parsing import parse
from cnncalc.formats.onnx.read.preparation import prepared
from cnncalc.formats.onnx.read.program import Program
from cnncalc.formats.onnx.read.training import with_batch_norms
from cnncalc.formats.onnx.read.translation import Done, Translation
from cnncalc.graph import Graph, Source


def read(path: str) -> Source:
    try:
        return OnnxSource(path, prepared(parse(path)))
    except Fault as refusal:
        raise ModelError([Diagnostic(refusal.rule, f"the file {refusal.message}", refusal.help, path)]) from None
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None


class OnnxSource:
    """The inputs' first axis is the batch, unless they differ in it or the model works across it."""

    def __init__(self, path: str, program: Program) -> None:
        self.path, self._program = path, program
        self._memory: dict[str, Done] = {}
        self._dims = {name: each.dims for name, each in program.inputs.items()}
        self._batched = [name for name, dims in self._dims.items() if dims is None or len(dims) > 1]
        if any(dims and not dims[0] for dims in self._dims.values()) and is_time_first(program):
            self._batched = []

    def build(self, overrides: Overrides) -> Graph:
        if overrides.training and self._as_trained is not self:
            return self._as_trained.build(overrides)
        batch, own = self._own
        declared = self._declared()
        shapes = resolve_inputs(declared, overrides.inputs, "channels_first")
        if own and shapes == declared and (batch or (overrides.batch or 1) == 1):
            return own.graph(overrides)
        # An open batch is worked out at the size asked for, which shows whether the figures do scale with it.
        as_exported = own if shapes != declared else None
        return self._translate(shapes, batch or overrides.batch or 1, as_exported).graph(overrides)

    @cached_property
    def _as_trained(self) -> OnnxSource:
        program = with_batch_norms(self._program)
        return self if program is self._program else OnnxSource(self.path, program)

    @cached_property
    def _own(self) -> tuple[int | None, Translation | None]:
        """The file's batch size, None if it is open; and the model at the file's own size, if that is fixed."""
        sizes = {(self._dims[name] or (None,))[0] for name in self._batched} - {None}
        if len(sizes) > 1:
            self._batched = []
        batch = sizes.pop() if len(sizes) == 1 else None
        own = self._at_own_size(batch)
        if own and own.mixes_samples:
            self._batched = []
            return None, self._at_own_size(None)
        return batch, own

    def _declared(self) -> dict[str, DeclaredShape]:
        return {
            name: () if dims is None else dims[1:] if name in self._batched else (1,) if dims in ((), (None,)) else dims
            for name, dims in self._dims.items()
        }

    def _at_own_size(self, batch: int | None) -> Translation | None:
        declared = self._declared()
        shapes = {name: tuple(filter(None, shape)) for name, shape in declared.items()}
        return self._translate(shapes, batch or 1, None) if shapes == declared and all(shapes.values()) else None

    def _translate(self, shapes: Mapping[str, Shape], batch: int, as_exported: Translation | None) -> Translation:
        resized = shapes != self._declared()
        translation = Translation(
            self.path, self._program, batch if self._batched else 1, resized, as_exported, self._memory
        )
        for name, shape in shapes.items():
            dims = self._dims[name]
            if name in self._batched:
                translation.start(name, (1, *shape), 0)
            else:
                translation.start(name, shape if dims else (), 0 if dims == (None,) else None)
        translation.run_steps()
        return translation
