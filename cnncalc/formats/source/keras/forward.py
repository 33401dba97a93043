"""A Keras model's recorded steps → a graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from cnncalc.core.diagnostics import Diagnostic, Fault, UsageError
from cnncalc.core.overrides import DeclaredShape, Overrides, resolve_inputs
from cnncalc.core.shape import Layout, Shape, from_layout, to_layout
from cnncalc.formats.importer import Call, Tensor
from cnncalc.formats.keras.read.call import KerasImporter
from cnncalc.formats.keras.read.config import node_name
from cnncalc.formats.source.choice import Chosen
from cnncalc.formats.source.keras.built_in import has_weights as has_weights
from cnncalc.formats.source.keras.layers import is_layer
from cnncalc.formats.source.keras.models import MODEL, called, has_ends
from cnncalc.formats.source.keras.symbols import Replay, Step, Symbol, session, steps_behind, symbols_in
from cnncalc.formats.source.python.values import Class, Needed, Unknown, within
from cnncalc.formats.source.written import about, as_predicate, refusal
from cnncalc.graph import Array, Graph

FRAMEWORK = "Keras"


def is_whole(cls: Class) -> bool:
    """Whether its objects are models, and not layers or mere holders of models."""
    has_a_call = any(cls.find(name) is not MODEL.find(name) for name in ("call", "__call__"))
    return MODEL in cls.order and (cls.site is None or has_a_call)


class Model:
    def __init__(self, chosen: Chosen) -> None:
        self.chosen, self.root, self.py = chosen, chosen.root, chosen.py
        self._layers = [*filter(is_layer, within(self.root))]
        formats = [each.names.get("data_format") for each in self._layers]
        is_first = formats.count("channels_first") > formats.count("channels_last")
        self.layout: Layout = "channels_first" if is_first else "channels_last"

    def build(self, overrides: Overrides) -> Graph:
        py, counts = self.py, dict(session(self.py).counts)
        try:
            with py.undone():
                py.node, py.scope = self.root.calls[-1].site.node, self.chosen.scope
                try:
                    return self._build(overrides)
                except Needed as needed:
                    return self._until_unknown(needed.unknown, overrides)
        except Fault as fault:
            return self.chosen.refused(as_predicate(fault))
        finally:
            session(py).counts = counts

    def _build(self, overrides: Overrides) -> Graph:
        root = self.py.known(self.root)
        if has_ends(root):
            inputs, other = self._inputs(symbols_in(root.names["_arrived"]), overrides)
            if other:
                return other.build(overrides)
            return self._graph(inputs, symbols_in(self.py.known(root.names["_output"])), overrides)
        self.py.known(root.names.get("_layers"))
        given = root.names.get("_example", root.names.get("_input"))
        declared = from_layout(tuple(given), self.layout) if isinstance(given, tuple | list) else ()
        (dims,) = self._resolved({"input": declared}, overrides)
        start, outputs = called(self.py, root, dims)
        return self._graph({start: dims}, symbols_in(outputs), overrides)

    def _inputs(self, starts: list[Symbol], overrides: Overrides) -> tuple[dict[Symbol, Shape], Model | None]:
        """Their sizes. If the program has worked with other sizes than these, it is followed again for another."""
        own = [x.step.config["shape"] if x.step.kind == "Input" else [*x.shape(self.py)[1:]] for x in starts]
        declared = {
            each.step.name: () if shape is None else from_layout(tuple(shape), self.layout) or (1,)
            for each, shape in zip(starts, own, strict=True)
        }
        unknowns = [each.step.config["unknown"][1] for each in starts if "unknown" in each.step.config]
        if unknowns and not overrides.inputs:
            fault = about("this", refusal(unknowns[0], None, {}))
            raise Fault(fault.rule, fault.message, "give its shape, as in `--input 224x224x3`", fault.position)
        if len(declared) != len(starts):
            raise Fault("duplicate-name", "two of its inputs have one name", "rename one")
        inputs = dict(zip(starts, self._resolved(declared, overrides), strict=True))
        changed = {
            each.step.config.get("route", ()): dims
            for (each, dims), shape in zip(inputs.items(), own, strict=True)
            if [*dims] != (shape or [1])
        }
        is_stale = changed and session(self.py).has_measured and not self.py.settings.inputs
        return inputs, Model(self.chosen.again(inputs=changed)) if is_stale else None

    def _resolved(self, declared: dict[str, DeclaredShape], overrides: Overrides) -> list[Shape]:
        try:
            shapes = resolve_inputs(declared, overrides.inputs, self.layout, layout_declared=False)
        except UsageError as error:
            raise UsageError(str(error).replace("3x224x224`", "224x224x3`")) from None
        return [to_layout(shape, self.layout) for shape in shapes.values()]

    def _graph(self, inputs: dict[Symbol, Shape], outputs: list[Symbol], overrides: Overrides) -> Graph:
        importer = KerasImporter(self.chosen.name, self.chosen.path, self.layout)
        importer.misfit_help = "make the sizes agree"
        replay = Replay(importer, trainable=self.root.names.get("_trainable") is not False)
        replay.on_step = lambda step, name: self._refused(replay, step, name)
        for symbol, dims in inputs.items():
            config = symbol.step.config
            importer.made_for = config["batch"] if type(config.get("batch")) is int else importer.made_for
            dtype = config["dtype"] if symbol.step.kind == "Input" else symbol.dtype(self.py)
            name = importer.builder.unique(node_name(symbol.step.name))
            dims = () if config.get("shape") == [] else dims
            replay.made[symbol.step] = [importer.add_input(name, (1, *dims), dtype)]
        for step in steps_behind(outputs, lambda each: each.step in replay.made):
            replay.tensor(Symbol(step))
        graph = importer.finish([replay.tensor(each) for each in outputs], overrides, self._spare_arrays(replay))
        return graph._replace(diagnostics=[*map(_for_code, graph.diagnostics)])

    def _spare_arrays(self, replay: Replay) -> Iterator[Array]:
        """The weights that may go unused: those that the program added, and those of layers that only it has called."""
        used, probe = {step.layer for step in replay.made}, session(self.py).probes[0]
        for layer in filter(is_layer, within(self.root)):
            for weight in layer.names.get("_weights", ()):
                yield from weight.const.arrays
            for symbol in symbols_in(layer.names.get("_output"))[:1] if layer.state and layer not in used else ():
                yield from probe.arrays_of(symbol)

    def _refused(self, replay: Replay, step: Step, name: str) -> Tensor | None:
        """Notes where a step is written, and refuses it if anything about it is unknown."""
        origin = step.origin
        if origin.position:
            self.chosen.written[origin.position, origin.calls] = step.written
        key, unknown = step.config.get("unknown", ("", None))
        for layer in filter(None, (step.layer, *(each.layer for each in step.inside))):
            doubts: list[Any] = [unknown, self.py.current(layer), layer.names.get("_trainable")]
            unknown = next((each for each in doubts if isinstance(each, Unknown)), None)
        if unknown is None:
            return None
        call = Call(replay.importer, name, [replay.tensor(each) for each in step.sources], origin)
        if not all(map(replay.importer.known, call.operands)):
            return replay.importer.skip(call)
        position = step.written.position_of(key) if key and step.written.site.code.file.path else None
        return replay.importer.refuse(call, refusal(unknown, position, self.chosen.settable))

    def _until_unknown(self, unknown: Unknown, overrides: Overrides) -> Graph:
        """A shape that the program asked for may be unknown only because a layer before it fails, or a size is open."""
        if symbols := [each for each in unknown.parts if isinstance(each, Symbol)]:
            starts = [Symbol(step) for step in steps_behind(symbols) if step.kind == "Input"]
            inputs, other = self._inputs(starts, overrides)
            graph = other.build(overrides) if other else self._graph(inputs, symbols, overrides._replace(until=None))
            if other or not graph.complete:
                return graph
        return self.chosen.refused(refusal(unknown, None, self.chosen.settable))


def _for_code(fault: Diagnostic) -> Diagnostic:
    """The Keras reader takes a wrong setting for a damaged file."""
    return fault._replace(help="correct that argument") if fault.help.startswith("save the model again") else fault
