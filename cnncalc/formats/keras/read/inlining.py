"""Runs a saved model's calls through the table, going into nested models."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import DEFAULT_DTYPE, DTYPE_BITS
from cnncalc.core.shape import Shape, to_layout
from cnncalc.formats.importer import STOP_BEFORE, Tensor
from cnncalc.formats.keras.read.call import Call, KerasImporter
from cnncalc.formats.keras.read.config import Definition, Model, node_name
from cnncalc.formats.keras.read.fields import Fields, Malformed, is_integer, listed
from cnncalc.formats.keras.read.recall import Translations
from cnncalc.formats.keras.read.sizes import ON_SIZES, measure
from cnncalc.formats.keras.read.table import is_known, operation_name, run
from cnncalc.formats.keras.read.values import Reference, decode, leaves

_NO_CODE = f"code in a model file is never run: rewrite it with Keras's own layers or `keras.ops`; or {STOP_BEFORE}"
_OLD_NAMES = {"BatchNormalizationV1": "BatchNormalization", "Custom>CustomScaleLayer": "CustomScaleLayer"}
_WRAPPERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")


class Made(NamedTuple):
    """An output of a call."""

    x: Tensor
    sizes: int | list[int] | None = None  # instead of values: sizes, worked out from the shape of `x`


# Finds what the file records of a call's outputs, by their numbers. Only a call that can't be read needs it.
Records = Callable[[], Mapping[int, Reference]]


class Inliner:
    def __init__(self, importer: KerasImporter, earlier: Translations) -> None:
        self.importer, self.builder, self.earlier = importer, importer.builder, earlier
        self.arrivals: list[tuple[str, Definition, Shape]] = []  # what each layer of a Sequential gets

    def inputs(self, model: Model, shapes: Mapping[str, Shape]) -> list[Tensor]:
        tensors = []
        for (name, declared), config in zip(model.inputs.items(), model.starts, strict=True):
            shape, name = shapes[node_name(name)], self.builder.unique(node_name(name))
            dims = () if declared == () and shape == (1,) else to_layout(shape, self.importer.layout)
            batch = listed(decode(config.get("batch_shape", config.get("batch_input_shape"))))[:1]
            self.importer.made_for = next(filter(is_integer, batch), self.importer.made_for)
            dtype = config["dtype"] if isinstance(config.get("dtype"), str) else DEFAULT_DTYPE
            dtype = DEFAULT_DTYPE if dtype.startswith("mixed_") else dtype  # a first layer's policy
            tensors.append(self.importer.add_input(name, (1, *dims), dtype))
        return tensors

    def run(
        self, model: Model, inputs: Sequence[Tensor], prefix: str, trainable: bool, records: Records = dict
    ) -> list[Tensor]:
        made = {(name, 0): [Made(x)] for name, x in zip(model.inputs, inputs, strict=True)}
        recorded = cache(lambda: _recorded(model, records()))
        for step in model.steps:
            layer, key = step.definition, (step.definition.name, step.call)
            name = self.builder.unique(prefix + node_name(layer.name) + (f"_call{step.call + 1}" if step.call else ""))
            given = [self._fetch(source, made) for source in step.sources]
            tensors = [each.x for each in given]
            if model.is_sequential and not step.call and self.importer.known(tensors[0]):
                self.arrivals.append((name, layer, tensors[0].dims[1:]))
            if recalled := self.earlier.recall(self.importer, name, tensors):
                made[key], self.importer.kinds[name] = [Made(recalled)], layer.kind
                continue
            count = len(self.builder)
            arguments, keywords = _filled([step.arguments, step.keywords], iter(given))
            call = Call(self.importer, layer.kind, keywords, name, arguments, trainable=trainable)
            call.operands = tensors
            try:
                made[key] = self._call(call, layer, given, lambda key=key: recorded().get(key, {}))  # type: ignore[misc]
            except Fault as fault:
                made[key] = [Made(self.importer.refuse(call, fault))]
            self.earlier.keep(self.importer, name, layer, tensors, count, made[key][0].x, trainable)
        return [self._fetch(output, made).x for output in model.outputs]

    def _call(self, call: Call, layer: Definition, given: list[Made], records: Records) -> list[Made]:
        """`call` has the name, the arguments, and whether the models around the layer let it be trained."""
        importer, layer = self.importer, _normalized(layer)
        # In Keras 3 only the outermost model and the layer that has the weights have a say.
        is_silent = not importer.keras_2 and bool(layer.model or {"layer", "cell"} & layer.config.keys())
        call.trainable &= is_silent or layer.config.get("trainable") is not False
        if model := layer.model:
            tensors = _model_inputs(model, call.argument(0, "inputs"))
            return [Made(x) for x in self.run(model, tensors, f"{call.name}.", call.trainable, records)]
        call.kind, call.arguments = layer.kind, _with_constants(layer, call.arguments)
        call.identity, call.is_operation = layer.identity, _is_operation(layer)
        known, is_custom = all(map(importer.known, call.operands)), layer.module == ""
        if fold := _fold_of(layer, given, known):
            return [given[0]._replace(sizes=fold(call))] if known else [Made(importer.skip(call))]
        if is_custom or not is_known(layer.kind, call.is_operation):
            help = _NO_CODE if is_custom or layer.kind == "Lambda" else STOP_BEFORE
            outputs = self._stated_outputs(call, layer, records) if known else ()
            return [*map(Made, importer.unknown(call, "the custom layer " * is_custom + layer.kind, help, outputs))]
        if not layer.kind.startswith("tf."):  # whose wrapper's settings are not the function's
            call.values = {**layer.config, **layer.parts, **call.values}
        if layer.held:
            call.values = {**call.values, "layer": partial(self._on_frames, layer.held, call.trainable, records)}
        call.operands = [each.x for each in given if each.sizes is None]
        return [*map(Made, run(call))]

    def _on_frames(
        self, layer: Definition, trainable: bool, records: Records, x: Tensor, name: str, policy: Any
    ) -> Tensor:
        call = Call(self.importer, layer.kind, policy, name, [x], trainable=trainable)
        return self._call(call, layer, [Made(x)], lambda: _without_steps(records()))[0].x

    def _stated_outputs(self, call: Call, layer: Definition, records: Records) -> list[tuple[Shape, str]]:
        """Those of a call that can't be read, if the file records them all for this input size."""
        found = dict(records())
        if not found and layer.kind == "Lambda" and isinstance(shape := decode(layer.config.get("output_shape")), list):
            found = {0: Reference("", 0, 0, [None, *shape])}
        if self.importer.resized or not call.operands or sorted(found) != list(range(len(found))):
            return []
        outputs, batch = [], self.importer.full_dims(call.operands[0])[:1]
        for _, each in sorted(found.items()):
            sizes = each.recorded[1:] if isinstance(each.recorded, list) else [0]
            if not all(is_integer(size) and size > 0 for size in sizes):
                return []
            outputs.append(((*batch, *sizes), str(each.dtype) if str(each.dtype) in DTYPE_BITS else ""))
        return outputs

    def _fetch(self, source: Reference, made: dict[tuple[str, int], list[Made]]) -> Made:
        outputs = made[source.layer, source.call]
        if source.output < len(outputs):
            x, sizes = outputs[source.output]
            if not self.importer.resized and isinstance(source.recorded, list) and sizes is None:
                recorded = [None if at == x.batch else size for at, size in enumerate(source.recorded)]
                self.importer.check_shape(x, recorded)
            return outputs[source.output]
        if not self.importer.known(outputs[0].x):
            return outputs[0]
        call = Call(self.importer, "", {}, f"{node_name(source.layer)}.{source.output}", [each.x for each in outputs])
        fault = Malformed(f"{{name}} is output {source.output + 1} of {source.layer}, which has {len(outputs)}")
        return Made(self.importer.refuse(call, fault))


def _recorded(model: Model, of_outputs: Mapping[int, Reference]) -> dict[tuple[str, int], dict[int, Reference]]:
    """Keras writes a tensor's shape where it is used: in a call, or in what the next layer was built for."""
    uses = [(model.outputs[at], record) for at, record in of_outputs.items() if at < len(model.outputs)]
    for step in model.steps:
        built_for = step.definition.built_for if len(step.sources) == 1 and not step.call else None
        uses += [(step.sources[0], Reference("", 0, 0, [None, *built_for]))] if built_for else []
        uses += [(source, source) for source in step.sources]
    found: dict[tuple[str, int], dict[int, Reference]] = {}
    for source, record in uses:
        if isinstance(record.recorded, list):
            found.setdefault((source.layer, source.call), {})[source.output] = record
    return found


def _without_steps(records: Mapping[int, Reference]) -> dict[int, Reference]:
    return {at: Reference("", 0, 0, listed(each.recorded)[1:], each.dtype) for at, each in records.items()}


def _normalized(layer: Definition) -> Definition:
    """Give Keras 2's wrappers the kind of what they wrap."""
    fields = Fields(layer.config, "{name}")
    if layer.kind in _WRAPPERS:
        node = Fields(fields.mapping("node_def", {}), "{name}")
        function = fields.text("function") if fields.has("function") else node.text("op")
        return layer._replace(kind=f"tf.{function}", module="keras.ops")
    # Until Keras 2.11, this application scaled its residuals in a Lambda, whose code is never looked at.
    if layer.kind == "Lambda" and fields.text("module", "").endswith("applications.inception_resnet_v2"):
        return layer._replace(kind="CustomScaleLayer", config=fields.mapping("arguments"))
    return layer._replace(kind=_OLD_NAMES[layer.kind]) if layer.kind in _OLD_NAMES else layer


def _is_operation(layer: Definition) -> bool:
    """Where no module is recorded, a layer shows by its `trainable`, or if that was left out by what else it has."""
    if layer.module is not None:
        return ".ops" in layer.module
    has_layer_settings = layer.config.keys() & {"trainable", "target_shape", "axes" if layer.kind == "Dot" else None}
    return is_known(layer.kind, operation=True) and not (has_layer_settings or layer.kind.endswith("Normalization"))


def _fold_of(layer: Definition, given: list[Made], known: bool) -> Callable[[Call], int | list[int]] | None:
    """How to work out a call that gives sizes, if this is one, or may be one for all that is known."""
    if not given or not layer.kind.startswith("tf."):
        return None
    if (name := operation_name(layer.kind)) == "shape":
        return measure
    return ON_SIZES.get(name) if not known or all(each.sizes is not None for each in given) else None


def _filled(value: Any, tensors: Iterator[Made]) -> Any:
    """`value` with a tensor for each reference, in the order of `leaves`. Decoding has bounded its depth."""
    if isinstance(value, list):
        return [_filled(entry, tensors) for entry in value]
    if isinstance(value, dict):
        return {key: _filled(value[key], tensors) for key in sorted(value)}
    if not isinstance(value, Reference):
        return value
    x, sizes = next(tensors)
    return x if sizes is None else sizes


def _model_inputs(model: Model, given: Any) -> list[Tensor]:
    if isinstance(given, dict) and given.keys() == model.inputs.keys():
        given = [given[key] for key in model.inputs]
    tensors = [leaf for leaf in leaves(given) if isinstance(leaf, Tensor)]
    if len(tensors) != len(model.inputs):
        raise Malformed(f"{{name}} has {len(model.inputs)} inputs, but is given {len(tensors)}")
    return tensors


def _with_constants(definition: Definition, arguments: Sequence[Any]) -> Sequence[Any]:
    """Until 2.3, Keras kept an operation's constant arguments apart, by their index."""
    constants = decode(definition.config.get("constants"))
    if not isinstance(constants, dict):
        return arguments
    tensors = list(leaves(list(arguments)))
    count = len(tensors) + len(constants)
    return [tensors.pop(0) if tensors and str(at) not in constants else constants.get(str(at)) for at in range(count)]
