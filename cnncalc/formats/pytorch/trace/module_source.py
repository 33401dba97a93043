"""A PyTorch module as a `Source`: each build runs its forward pass again, on shapes alone."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property

import torch

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import DeclaredShape, Overrides, resolve_inputs
from cnncalc.formats.importer import Operand
from cnncalc.formats.pytorch.read.forward_pass import ForwardPass, built
from cnncalc.formats.pytorch.trace.forward import Trace, example_weight
from cnncalc.formats.pytorch.trace.inputs import Example, Input, input_names
from cnncalc.formats.pytorch.trace.places import Places
from cnncalc.graph import Array, Graph

_PROBE_SIZE = 64


class ModuleSource:
    builds_slowly = True  # so `sizes` tries fewer by default

    def __init__(
        self, module: torch.nn.Module, example: Example | None, name: str, path: str, places: Places | None = None
    ) -> None:
        self.module, self.example, self.name, self.path = module, example, name, path
        self._places = places or Places()
        self._seen: dict[str, DeclaredShape] = {}  # the first shapes that worked

    def build(self, overrides: Overrides) -> Graph:
        if overrides.variables:
            raise UsageError(f"--set: {self.name} is a module that is already made; name its class or a function")
        inputs, rows = self._from_example(self.example, overrides) if self.example else (self._asked_for(overrides), 1)

        def run(forward: ForwardPass) -> tuple[list[Operand], list[Array]]:
            if forward.batch > 1 and not any(each.has_batch for each in inputs.values()):
                raise forward.Stop
            chosen = _as_given(inputs, rows) if self.example and forward.batch == 1 else inputs
            return Trace(self.module, forward, self._places).run(chosen, self.example)

        graph = built(self.name, self.path, run, overrides, {path for path, _ in self.module.named_modules()})
        if graph.complete:
            self._seen = {**{name: each.shape for name, each in inputs.items()}, **self._seen}
        return graph

    def _asked_for(self, overrides: Overrides) -> dict[str, Input]:
        names = input_names(self.module, overrides.inputs)
        evident = () if len(names) > 1 else self._evident
        shapes = resolve_inputs(
            {name: self._seen.get(name) or evident for name in names}, overrides.inputs, "channels_first"
        )
        return {name: Input(shape) for name, shape in shapes.items()}

    def _from_example(self, example: Example, overrides: Overrides) -> tuple[dict[str, Input], int]:
        """The inputs, and the size of the example's batch: the first axis of its first tensor."""
        tensors = example.tensors(self.module)
        if not tensors:
            raise UsageError(f"the example arguments of {self.name} hold no tensor")
        first = next(iter(tensors.values()))
        is_image_list = example.args[:1] and isinstance(example.args[0], list) and first.dim() == len(first) == 3
        is_one_image = len(tensors) == 1 and first.dim() == len(self._evident)
        rows = 0 if is_image_list or is_one_image else len(first)
        given = {
            name: Input(tuple(each.shape[len(each) == rows :]), each.dtype, len(each) == rows)
            for name, each in tensors.items()
        }
        declared: Mapping[str, DeclaredShape] = {name: each.shape or (1,) for name, each in given.items()}
        shapes = resolve_inputs(declared, overrides.inputs, "channels_first")
        return {name: each._replace(shape=each.shape and shapes[name]) for name, each in given.items()}, rows

    @cached_property
    def _evident(self) -> DeclaredShape:
        """The channels and rank of a lone input, if it reaches a convolution with those unchanged."""
        convolutions = (each for each in self.module.modules() if isinstance(each, torch.nn.modules.conv._ConvNd))
        first = next(convolutions, None)
        if first is None or not first.in_channels:
            return ()
        shape = (first.in_channels, *(_PROBE_SIZE for _ in first.kernel_size))
        probe = Trace(self.module, ForwardPass(self.name, self.path, 1), self._places, first)
        probe.run(dict.fromkeys(input_names(self.module, ()), Input(shape, example_weight(first).dtype)))
        reached, arrived = probe.calls[-1]
        fits = reached is first and arrived and arrived[0][:2] == (1, shape[0]) and len(arrived[0]) == len(shape) + 1
        return (shape[0], *(None for _ in shape[1:])) if fits else ()


def _as_given(inputs: Mapping[str, Input], rows: int) -> dict[str, Input]:
    """For an example that did not work as a batch. Its first axis may hold steps, and its masks may be looked at."""
    first, *rest = inputs
    kept = [first, *(name for name in rest if not re.search("mask|len", name))]
    return {
        name: Input((rows, *each.shape), each.dtype, False) if each.has_batch and rows > 1 else each
        for name, each in inputs.items()
        if name in kept
    }


def as_module(found: object) -> tuple[torch.nn.Module, Example | None] | None:
    """From a module, `(module, args)` or `(module, args, kwargs)`. A lone argument needs no tuple."""
    module, *rest = found if isinstance(found, tuple) and 1 < len(found) < 4 else (found,)
    if not isinstance(module, torch.nn.Module) or not all(isinstance(each, Mapping) for each in rest[1:]):
        return None
    if not rest:
        return module, None
    return module, Example(rest[0] if isinstance(rest[0], tuple) else (rest[0],), rest[1] if rest[1:] else {})
