"""Reads `.keras`, HDF5 and `to_json()` files of Keras 2 and 3. Only their JSON is looked at; nothing in them runs."""

from __future__ import annotations

import json
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.limits import MAX_FILE_BYTES, MAX_NESTING
from cnncalc.core.overrides import Overrides, resolve_inputs
from cnncalc.core.shape import Layout, Shape, from_layout
from cnncalc.formats.importer.frozen import frozen_sizes
from cnncalc.formats.keras.read.call import KerasImporter
from cnncalc.formats.keras.read.config import Model, definitions, node_name, read_definition
from cnncalc.formats.keras.read.fields import Malformed, over_limit
from cnncalc.formats.keras.read.files import Saved, read_saved
from cnncalc.formats.keras.read.inlining import Inliner
from cnncalc.formats.keras.read.live import saved_form
from cnncalc.formats.keras.read.omissions import lost_uses, other_counts, twins, unmarked_freezing, unmarked_sharing
from cnncalc.formats.keras.read.recall import Translations
from cnncalc.formats.keras.read.weighted import QUANTISED
from cnncalc.graph import Graph, Source, default_name
from cnncalc.graph.passes import paths, with_overrides


def read(path: str) -> Source:
    """A `.keras` archive or an HDF5 file."""
    return _source(lambda: read_saved(path), path, default_name(path))


def read_json(data: bytes, path: str) -> Source:
    """The text of `model.to_json()`."""
    return _source(lambda: Saved(data, marks_sharing=b'"shared_object_id"' in data), path, default_name(path))


def read_model(model: Any, path: str = "") -> Source:
    """A model in memory."""
    return _source(lambda: saved_form(model), path or f"<{model.name}>", model.name)


def _source(load: Callable[[], Saved], path: str, name: str) -> Source:
    try:
        return KerasSource(load(), path, name)
    except Malformed as fault:
        raise ModelError([Diagnostic(fault.rule, fault.message, fault.help, path)]) from None


def _parse(data: bytes) -> tuple[Model, bool, str]:
    """The model, whether it is trainable, and its name."""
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
            "make it a Functional model: `x = keras.Input(shape)`, then `keras.Model(x, model.call(x))`; "
            "or give cnncalc the source file that defines it",
        )
    return top.model, top.config.get("trainable") is not False, top.name


class KerasSource:
    def __init__(self, saved: Saved, path: str, name: str) -> None:
        model, self.trainable, self.own_name = _parse(saved.config)
        self.model, self.path, self.name, self.saved = model, path, name, saved
        self.twins = {} if saved.marks_sharing else twins(model)
        found = [layer for _, layer in definitions(model)]
        # A Flatten's data format is about the order of its output, and random layers don't all mind theirs.
        formats = [each.config.get("data_format") for each in found if not each.kind.startswith(("Flatten", "Random"))]
        first = formats.count("channels_first") > formats.count("channels_last")
        self.layout: Layout = "channels_first" if first else "channels_last"
        self.keras_2 = model.keras_2 or any(each.model and each.model.keras_2 for each in found)
        self.unmarked = list(unmarked_freezing(path, model)) if self.keras_2 else []
        self.is_quantised = any(each.kind in QUANTISED and "int8" in str(each.config.get("dtype")) for each in found)
        self.declared = {
            node_name(name): () if shape is None else from_layout(shape, self.layout) or (1,)
            for name, shape in model.inputs.items()
        }
        self._earlier = Translations(model)
        self._own_builds: dict[tuple[Shape, ...], tuple[Graph, list[Diagnostic]]] = {}

    def build(self, overrides: Overrides) -> Graph:
        shapes = resolve_inputs(self.declared, overrides.inputs, self.layout, layout_declared=False)
        own = {
            name: tuple(old or new for old, new in zip_longest(declared, shapes[name][: len(declared)], fillvalue=1))
            or shapes[name]
            for name, declared in self.declared.items()
        }
        if own == shapes:
            graph, lost = self._build(shapes, overrides, resized=False)
        else:  # a lost use shows only at the file's own size, and a frozen size only beside it
            if (key := tuple(own.values())) not in self._own_builds:
                self._own_builds[key] = self._build(own, Overrides(), resized=False)
            before, lost = self._own_builds[key]
            same = self._earlier.resized(before, shapes)
            graph = with_overrides(same, overrides) if same else self._build(shapes, overrides, resized=True)[0]
            frozen = frozen_sizes(before, graph, KerasImporter.resize_help)
            graph = graph._replace(diagnostics=[*graph.diagnostics, *frozen])
        kept = [*lost, *self.unmarked]
        if kept and overrides.until:
            left = set(paths(graph))
            kept = [each for each in kept if each.layer in left]
        if self.saved.counts and own == shapes and not (overrides.freeze or overrides.until):
            kept += other_counts(graph, self.saved.counts)
        return graph._replace(diagnostics=[*graph.diagnostics, *kept, *unmarked_sharing(graph, self.twins)])

    def _build(self, shapes: dict[str, Shape], overrides: Overrides, resized: bool) -> tuple[Graph, list[Diagnostic]]:
        importer = KerasImporter(self.name, self.path, self.layout, resized, self.keras_2)
        importer.own_name, importer.is_quantised = self.own_name, self.is_quantised
        inliner = Inliner(importer, self._earlier)
        outputs = inliner.run(self.model, inliner.inputs(self.model, shapes), "", self.trainable)
        return importer.finish(outputs, overrides, self.saved.unused), lost_uses(
            self.path, inliner.arrivals, self.saved.rows
        )
