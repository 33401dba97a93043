"""A PyTorch module as a `Source`: each build runs its forward pass again, on shapes alone."""

from __future__ import annotations

from collections.abc import Container, Mapping
from functools import cached_property

import torch
from torch.nn.parameter import is_lazy

from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.overrides import DeclaredShape, Overrides, resolve_inputs
from cnncalc.core.shape import Shape
from cnncalc.formats.importer.sharing import with_sharing
from cnncalc.formats.pytorch.read import forward
from cnncalc.formats.pytorch.read.constant_work import left_out_warning, listed
from cnncalc.formats.pytorch.read.operators import OPERATORS
from cnncalc.formats.pytorch.read.translation import Translator
from cnncalc.graph import Builder, Graph
from cnncalc.graph.passes import with_dtype, with_overrides

# A batch of one would hide which axis is the batch. This prime is unlike any size that a network chooses.
_TELLING_BATCH = 83
_PROBE_SIZE = 64


class ModuleSource:
    builds_slowly = True  # so `sizes` tries fewer by default

    def __init__(self, module: torch.nn.Module, name: str, path: str) -> None:
        self.module, self.name, self.path = module, name, path
        self._modules = {path for path, _ in module.named_modules()}
        self._seen: dict[str, DeclaredShape] = {}  # the first shapes that worked

    def build(self, overrides: Overrides) -> Graph:
        names = self._input_names(overrides)
        declared = {name: self._seen.get(name) or (self._evident if len(names) == 1 else ()) for name in names}
        inputs = resolve_inputs(declared, overrides.inputs, "channels_first")
        graph, minds_the_batch = self._build(inputs, overrides, _TELLING_BATCH)
        if minds_the_batch and not graph.complete:  # some modules are written for one sample at a time
            single = self._build(inputs, overrides, 1)[0]
            if single.complete or len(single.nodes) >= len(graph.nodes):
                graph = single
        if graph.complete:
            self._seen = {**inputs, **self._seen}
        return graph

    def _build(self, inputs: Mapping[str, Shape], overrides: Overrides, batch: int) -> tuple[Graph, bool]:
        builder = Builder(self.name, self.path, "channels_first")
        translator = Translator(builder, forward.trace(self.module, inputs, batch, OPERATORS), self._modules)
        dtype = str(forward.example_weight(self.module).dtype).removeprefix("torch.")
        outputs = translator.run()
        if not builder.diagnostics and overrides.until is None:
            self._report_unused(builder, translator.context.counted)
        graph = with_sharing(builder.finish(outputs), translator.context.keys)
        graph = with_overrides(with_dtype(graph, dtype if dtype in MODEL_DTYPES else "float32"), overrides)
        graph = translator.unread.listed(graph)
        if graph.complete and (work := translator.constant_work(graph, overrides.until is None)):
            graph = graph._replace(diagnostics=[*graph.diagnostics, left_out_warning(self.path, work)])
        return graph, translator.minds_the_batch

    def _report_unused(self, builder: Builder, counted: Container[str]) -> None:
        """Otherwise the total would differ from PyTorch's own count for no visible reason."""
        parameters = self.module.named_parameters()
        unused = {path: each.numel() for path, each in parameters if path not in counted and not is_lazy(each)}
        if total := sum(unused.values()):
            owners = [path.rpartition(".")[0] or path for path in unused]
            names = listed(owners)
            message = f"`forward` does not use {total:,} parameters in evaluation mode, so they are left out: {names}"
            help = "remove them, unless they are for training only, like an auxiliary head"
            builder.report("unused-layer", message, help, owners[0], severity="warning")

    def _input_names(self, overrides: Overrides) -> list[str]:
        """The parameters of `forward` that have no default, and any others that were given a shape."""
        parameters = forward.forward_parameters(self.module).values()
        plain = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        names = [each.name for each in plain if each.default is each.empty or each.name in overrides.inputs]
        return names or [each.name for each in plain[:1]] or [name for name in overrides.inputs if name] or ["input"]

    @cached_property
    def _evident(self) -> DeclaredShape:
        """The channels and rank of a lone input, if it reaches a convolution with those unchanged."""
        convolutions = (each for each in self.module.modules() if isinstance(each, torch.nn.modules.conv._ConvNd))
        first = next(convolutions, None)
        if first is None or not first.in_channels:
            return ()
        shape = (first.in_channels, *(_PROBE_SIZE for _ in first.kernel_size))
        probe = forward.trace(self.module, dict.fromkeys(self._input_names(Overrides()), shape), 2, OPERATORS, first)
        arrived = probe.failure.shapes if probe.failure and probe.failure.visit.module is first else ()
        fits = arrived and arrived[0][:2] == (2, shape[0]) and len(arrived[0]) == len(shape) + 1
        return (shape[0], *(None for _ in shape[1:])) if fits else ()
