"""An `.onnx` file as a `Source`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from cnncalc.core.diagnostics import Diagnostic, Fault, ModelError, UsageError
from cnncalc.core.overrides import DeclaredShape, Overrides, resolve_inputs
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.read.call import Setting
from cnncalc.formats.onnx.read.parsing import parse
from cnncalc.formats.onnx.read.preparation import Plan, prepared
from cnncalc.formats.onnx.read.translation import Done, Translation
from cnncalc.formats.onnx.read.values import Tensor, Value
from cnncalc.graph import Builder, Graph, Source, default_name


def read(path: str) -> Source:
    try:
        return OnnxSource(path, prepared(parse(path)))
    except Fault as refusal:
        raise ModelError([Diagnostic(refusal.rule, f"the file {refusal.message}", refusal.help, path)]) from None
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None


class OnnxSource:
    """The inputs' first axis is the batch, unless they differ in it or the model works across it."""

    def __init__(self, path: str, plan: Plan) -> None:
        self.path, self._plan = path, plan
        self._memory: dict[tuple[str, ...], Done] = {}
        self._name = default_name(path)

    def build(self, overrides: Overrides) -> Graph:
        batch, own = self._own
        declared = self._declared()
        shapes = resolve_inputs(declared, overrides.inputs, "channels_first")
        as_exported = own.values if own and shapes != declared else None
        # An open batch is worked out at the size asked for, which shows whether the figures do scale with it.
        translation = self._translate(shapes, overrides, batch or overrides.batch or 1, shapes != declared, as_exported)
        if shapes == declared and translation.setting.batch == (batch or 1):
            translation.check_stored_shapes()
        return translation.finish(overrides)

    @cached_property
    def _batched(self) -> list[str]:
        return [name for name, each in self._plan.inputs.items() if each.dims is None or len(each.dims) > 1]

    @cached_property
    def _own(self) -> tuple[int | None, Translation | None]:
        """The file's batch size, None if it is open; and the model at the file's own size, if that is fixed."""
        sizes = {(self._plan.inputs[name].dims or (None,))[0] for name in self._batched} - {None}
        if len(sizes) > 1:
            self._batched.clear()
        batch = sizes.pop() if len(sizes) == 1 else None
        own = self._at_own_size(batch)
        if own and own.mixes_samples:
            self._batched.clear()
            return None, self._at_own_size(None)
        return batch, own

    def _declared(self) -> dict[str, DeclaredShape]:
        declared: dict[str, DeclaredShape] = {}
        for name, (dims, _) in self._plan.inputs.items():
            if dims is None:
                declared[name] = ()
            elif name in self._batched:
                declared[name] = dims[1:]
            else:
                declared[name] = (1,) if dims in ((), (None,)) else dims
        return declared

    def _at_own_size(self, batch: int | None) -> Translation | None:
        declared = self._declared()
        shapes = {name: tuple(filter(None, shape)) for name, shape in declared.items()}
        if shapes != declared or not all(shapes.values()):
            return None
        return self._translate(shapes, Overrides(), batch or 1, False, None)

    def _translate(
        self,
        shapes: Mapping[str, Shape],
        overrides: Overrides,
        batch: int,
        resized: bool,
        as_exported: Mapping[str, Value] | None,
    ) -> Translation:
        plan = self._plan
        builder = Builder(self._name, self.path, "channels_first")
        setting = Setting(plan.program.opset, batch if self._batched else 1, resized, plan.names, plan.program.producer)
        translation = Translation(plan, builder, setting, self._memory, as_exported)
        for name, shape in shapes.items():
            dims = plan.inputs[name].dims
            if name in self._batched:
                x = Tensor(name, (1, *shape))
            else:
                x = Tensor(name, shape if dims else (), 0 if dims == (None,) else None)
            translation.add_input(name, x)
        translation.run()
        return translation
