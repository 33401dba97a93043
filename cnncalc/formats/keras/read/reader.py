"""Reads `.keras`, HDF5 and `to_json()` files of Keras 2 and 3. Only their JSON is looked at; nothing in them runs."""

from __future__ import annotations

import json
from collections import Counter
from functools import cached_property

from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.limits import MAX_FILE_BYTES, MAX_NESTING
from cnncalc.core.overrides import Overrides, resolve_inputs
from cnncalc.core.shape import Layout, from_layout, to_layout
from cnncalc.formats.keras.read.call import Assembly, Tensor
from cnncalc.formats.keras.read.config import Model, definitions, node_name, read_definition
from cnncalc.formats.keras.read.fields import Malformed, over_limit
from cnncalc.formats.keras.read.files import Saved, read_saved
from cnncalc.formats.keras.read.inlining import Inliner, Memory
from cnncalc.formats.keras.read.omissions import lost_uses, twins, unmarked_sharing
from cnncalc.formats.keras.read.translations import policy
from cnncalc.graph import Builder, Graph, Source, default_name


def read(path: str) -> Source:
    """A `.keras` archive or an HDF5 file."""
    try:
        return KerasSource(read_saved(path), path)
    except Malformed as fault:
        raise _unreadable(fault, path) from None


def read_json(data: bytes, path: str) -> Source:
    """The text of `model.to_json()`."""
    try:
        return KerasSource(Saved(data, marks_sharing=b'"shared_object_id"' in data), path)
    except Malformed as fault:
        raise _unreadable(fault, path) from None


def _unreadable(fault: Malformed, path: str) -> ModelError:
    return ModelError([Diagnostic(fault.rule, fault.message, fault.help, path)])


def _parse(data: bytes) -> Model:
    if len(data) > MAX_FILE_BYTES:
        raise over_limit(f"{MAX_FILE_BYTES // 10**6} MB for its config")
    try:
        top = read_definition(json.loads(data))
    except ValueError:
        raise Malformed("the model's config is not valid JSON; it may be cut short") from None
    except RecursionError:
        raise over_limit(f"{MAX_NESTING} levels of nesting") from None
    if top.model is None:
        raise Malformed(
            f"this is a {top.kind} with no list of layers; a subclassed model keeps its layers in Python code",
            "save it as a Functional model: `x = keras.Input(shape)`, then `keras.Model(x, model.call(x))`",
        )
    return top.model


class KerasSource:
    def __init__(self, saved: Saved, path: str) -> None:
        model = _parse(saved.config)
        self.model, self.path, self.rows = model, path, saved.rows
        self.twins = {} if saved.marks_sharing else twins(model)
        self.name = default_name(path)
        self.memory: Memory = {}
        found = list(definitions(model))
        # A Flatten's data format is about the order of its output, and random layers don't all mind theirs.
        formats = [each.config.get("data_format") for each in found if not each.kind.startswith(("Flatten", "Random"))]
        first = formats.count("channels_first") > formats.count("channels_last")
        self.layout: Layout = "channels_first" if first else "channels_last"
        self.has_sequential = model.is_sequential or any(each.model and each.model.is_sequential for each in found)
        self.keras_2 = model.keras_2 or any(each.model and each.model.keras_2 for each in found)
        # Mixed precision keeps its weights in float32.
        dtypes = Counter(policy(each) for each in found if "use_bias" in each.config)
        self.dtype = next((name for name, _ in dtypes.most_common(1) if name in MODEL_DTYPES), "float32")

    def build(self, overrides: Overrides) -> Graph:
        graph, inliner = self._build(overrides)
        lost = self._lost_uses if inliner.assembly.resized else lost_uses(self.path, inliner.arrivals, self.rows)
        kept = [each for each in lost if any(f"{name}.".startswith(f"{each.layer}.") for name in graph.needs)]
        return graph._replace(diagnostics=[*graph.diagnostics, *kept, *unmarked_sharing(graph, self.twins)])

    @cached_property
    def _lost_uses(self) -> list[Diagnostic]:
        """They show only at the file's own size, if it has one."""
        if not (self.has_sequential and all(shape and all(shape) for shape in self.model.inputs.values())):
            return []
        return lost_uses(self.path, self._build(Overrides())[1].arrivals, self.rows)

    def _build(self, overrides: Overrides) -> tuple[Graph, Inliner]:
        builder = Builder(self.name, self.path, self.layout)
        declared = {
            node_name(name): () if shape is None else from_layout(shape, self.layout) or (1,)
            for name, shape in self.model.inputs.items()
        }
        shapes = resolve_inputs(declared, overrides.inputs, self.layout, layout_declared=False)
        inputs = []
        for name, given in self.model.inputs.items():
            shape = shapes[node_name(name)]
            scalar = given == () and shape == (1,)
            name = builder.add_input(builder.unique(node_name(name)), shape)
            inputs.append(Tensor(name, () if scalar else to_layout(shape, self.layout)))
        resized = any(
            size not in (None, new) or len(shape) != len(shapes[name])
            for name, shape in declared.items()
            for size, new in zip(shape, shapes[name], strict=False)
        )
        inliner = Inliner(Assembly(builder, self.layout, self.keras_2, resized, {}), self.memory)
        return inliner.finish(inliner.run(self.model, inputs, ""), self.dtype, overrides), inliner
