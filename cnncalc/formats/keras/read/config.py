"""A model's JSON, from Keras 2 or 3, as one form: calls of layers in an order in which they can run."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from cnncalc.core.limits import MAX_ITEMS, MAX_NAME_LENGTH, MAX_NESTING
from cnncalc.core.overrides import DeclaredShape
from cnncalc.formats.keras.read.fields import Fields, Malformed, is_integer, over_limit
from cnncalc.formats.keras.read.values import Reference, decode, leaves

# Keras hands these on by itself to skip padding, and all steps are worked out whatever they say.
_MASKS = ("mask", "query_mask", "value_mask", "key_mask")
KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow")

Inputs = dict[str, DeclaredShape | None]  # in Keras's axis order; None where the model was never built


class Definition(NamedTuple):
    """A layer, an operation or a nested model, which may be called several times."""

    kind: str  # its class, or the function that Keras 2 wrapped
    name: str
    config: dict[str, Any]
    module: str | None  # empty for a class of the user's, and None where the format does not record it
    identity: object  # equal for definitions that are one object in Keras, and so share their weights
    model: Model | None
    built_for: DeclaredShape | None  # the input that its weights were made for, if the file says
    held: Definition | None = None  # what a TimeDistributed runs on each frame
    parts: Mapping[str, Definition] = {}  # other layers among its settings, which it may share

    @property
    def size(self) -> int:
        """The calls that one call of it makes."""
        return 1 + (self.model.size if self.model else self.held.size if self.held else 0)

    @property
    def longest_name(self) -> int:
        return len(self.name) + (self.model.longest_name if self.model else self.held.longest_name if self.held else 0)


class SavedCall(NamedTuple):
    definition: Definition
    call: int  # counts the calls of its definition, as a `Reference` does
    arguments: list[Any]
    keywords: dict[str, Any]
    sources: list[Reference]  # those among the arguments and keywords


class Model(NamedTuple):
    inputs: Inputs
    starts: list[dict[str, Any]]  # for each input, the config of the layer that declares it
    steps: list[SavedCall]
    outputs: list[Reference]
    size: int  # calls, with those of nested models
    longest_name: int  # with the levels of nested models
    keras_2: bool
    is_sequential: bool = False


def node_name(name: str) -> str:
    """Dots are for levels, and Keras 2 has names like `tf.math.multiply`."""
    return name.replace(".", "_")


class _Identities:
    """Which entries of a file are one layer. Keras tags those, but often loses the tag of the first."""

    def __init__(self) -> None:
        self._tagged: dict[int, object] = {}
        self._untagged: dict[tuple[str, str], tuple[dict[str, Any], object]] = {}
        self._parts: dict[object, Mapping[str, Definition]] = {}

    def first(self, identity: object, parts: Mapping[str, Definition]) -> Mapping[str, Definition]:
        """The parts that this layer had when it was first met."""
        return parts and self._parts.setdefault(identity, parts)

    def of(self, kind: str, name: str, config: dict[str, Any], tag: object) -> object:
        if not isinstance(tag, int):
            self._untagged[kind, name] = config, (identity := object())
            return identity
        first, identity = self._untagged.pop((kind, name), ({}, object()))
        same = all(first.get(key) == value for key, value in config.items() if not isinstance(value, dict))
        return self._tagged.setdefault(tag, identity if same else object())


def read_definition(entry: object, depth: int = 0, identities: _Identities | None = None) -> Definition:
    identities = identities or _Identities()
    if depth > MAX_NESTING:
        raise over_limit(f"{MAX_NESTING} levels of nesting")
    if not isinstance(entry, dict):
        raise Malformed("a layer or model is not a mapping")
    fields = Fields(entry, "a layer or model")
    kind = fields.text("class_name")
    early_sequential = kind == "Sequential" and isinstance(entry.get("config"), list)
    config = {"layers": entry["config"]} if early_sequential else fields.mapping("config")
    name = fields.text("name", "") or Fields(config, kind).text("name", "") or kind.lower()
    module = fields.text("module", "") if "module" in entry else None
    if module and module.partition(".")[0] not in KERAS_PACKAGES:
        module = ""
    model = None
    if "input_layers" in config:
        model = _functional(Fields(config, name), depth + 1, identities)
    elif kind in ("Sequential", "Pipeline") and module != "":
        model = _sequential(Fields(config, name), fields.mapping("build_config", {}), depth + 1, identities)
    identity = identities.of(kind, name, config, entry.get("shared_object_id"))
    is_wrapper = kind == "TimeDistributed" and module != ""
    held = read_definition(config.get("layer"), depth + 1, identities) if is_wrapper else None
    keys = ["layer"] if kind == "SpectralNormalization" else ["cell", "activation"]
    parts = {key: read_definition(config[key], depth + 1, identities) for key in keys if is_layer(config.get(key))}
    built_for = _built_for(entry.get("build_config"))
    return Definition(kind, name, config, module, identity, model, built_for, held, identities.first(identity, parts))


def is_layer(entry: object) -> bool:
    return isinstance(entry, dict) and "class_name" in entry and isinstance(entry.get("config"), dict)


def _built_for(build_config: object) -> DeclaredShape | None:
    shape = build_config.get("input_shape") if isinstance(build_config, dict) else None
    is_one_shape = isinstance(shape, list) and all(size is None or is_integer(size) for size in shape)
    return tuple(shape[1:]) if isinstance(shape, list) and is_one_shape else None


def definitions(model: Model, every_call: bool = False) -> Iterator[tuple[str, Definition]]:
    """Each layer with its name in the graph, also in nested models. One that a wrapper runs has the wrapper's name."""
    models = [("", model)]
    for prefix, each in models:
        for step in each.steps if every_call else (step for step in each.steps if not step.call):
            name, layers = prefix + node_name(step.definition.name), [step.definition]
            for layer in layers:
                yield name, layer
                layers += [layer.held] if layer.held else []
                models += [(f"{name}.", layer.model)] if layer.model else []


def _declared_shape(config: dict[str, Any], owner: str) -> DeclaredShape | None:
    key = "batch_shape|batch_input_shape|build_input_shape|input_shape"
    fields = Fields(config, owner)
    shape = decode(fields.get(key, None))
    if shape is None:
        return None
    if not isinstance(shape, list) or not all(size is None or is_integer(size) for size in shape):
        raise fields.wrong(key, "a shape")
    if any(size is not None and size < 1 for size in shape[1:]):
        raise fields.wrong(key, "made of sizes from 1")
    return tuple(shape[1:])


def _model(inputs: Inputs, steps: list[SavedCall], outputs: list[Reference], layers: Collection[Definition]) -> Model:
    size = sum(step.definition.size for step in steps)
    if size > MAX_ITEMS:
        raise over_limit(f"{MAX_ITEMS:,} layer calls")
    longest_name = max((layer.longest_name for layer in layers), default=0)
    if longest_name > MAX_NAME_LENGTH:
        raise over_limit(f"{MAX_NAME_LENGTH:,} characters for a name")
    configs = {layer.name: layer.config for layer in layers}
    starts = [configs.get(name) or next(iter(configs.values()), {}) for name in inputs]
    keras_2 = any("batch_input_shape" in config for config in configs.values())
    return Model(inputs, starts, steps, outputs, size, longest_name, keras_2)


def _sequential(fields: Fields, build_config: dict[str, Any], depth: int, identities: _Identities) -> Model:
    layers = [read_definition(entry, depth, identities) for entry in fields.entries("layers")]
    configs = [*(layer.config for layer in layers[:1]), dict(fields.values), build_config]
    of_first_model = layers[0].model.inputs.values() if layers and layers[0].model else ()
    shapes = chain((_declared_shape(config, fields.owner) for config in configs), of_first_model)
    has_input = bool(layers) and layers[0].kind == "InputLayer"
    name = layers[0].name if has_input else "input"
    steps: list[SavedCall] = []
    last = Reference(name, 0, 0)
    latest: dict[str, SavedCall] = {}
    for layer in layers[has_input:]:
        call, earlier = 0, latest.get(layer.name)
        if earlier and "name" in layer.config and layer.config == earlier.definition.config:
            layer, call = earlier.definition, earlier.call + 1  # Keras allows a name twice only for the same layer
        elif earlier or layer.name == name:  # only in a config written by hand, which may leave names out
            layer = layer._replace(name=f"{layer.name}_{len(steps) + 1}")
        latest[layer.name] = SavedCall(layer, call, [last], {}, [last])
        steps.append(latest[layer.name])
        last = Reference(layer.name, call, 0)
    inputs = {name: next((shape for shape in shapes if shape is not None), None)}
    return _model(inputs, steps, [last], layers)._replace(is_sequential=True)


def _functional(fields: Fields, depth: int, identities: _Identities) -> Model:
    layers: dict[str, Definition] = {}
    steps = []
    keras_3 = False
    for entry in fields.entries("layers"):
        layer = read_definition(entry, depth, identities)
        if layers.setdefault(layer.name, layer) is not layer:
            raise Malformed(f"{fields.owner} has two layers named {layer.name}")
        for call, node in enumerate(Fields(entry, layer.name).entries("inbound_nodes", [])):
            keras_3 |= isinstance(node, dict) and "args" in node
            arguments, keywords = _call_arguments(node, layer.name)
            if layer.kind != "Softmax":
                keywords = {key: value for key, value in keywords.items() if key not in _MASKS}
            sources = [leaf for leaf in leaves([arguments, keywords]) if isinstance(leaf, Reference)]
            steps.append(SavedCall(layer, call, arguments, keywords, sources))
    inputs: Inputs = {}
    for source in _references(fields, "input_layers"):
        if source.layer not in layers:
            raise Malformed(f"{fields.owner} has no layer for its input {source.layer}")
        inputs[source.layer] = _declared_shape(layers[source.layer].config, source.layer)
    outputs = _references(fields, "output_layers")
    if nested := {name: layer for name, layer in layers.items() if layer.model}:
        _count_calls_from_zero(steps, outputs, nested, keras_3)
    return _model(inputs, _needed(_in_running_order(steps, inputs, outputs), outputs), outputs, layers.values())


def _needed(steps: list[SavedCall], outputs: list[Reference]) -> list[SavedCall]:
    """Without the operations that only work out `_MASKS`."""
    wanted, kept = {(each.layer, each.call) for each in outputs}, []
    for step in reversed(steps):
        layer = step.definition
        if (layer.name, step.call) in wanted or layer.model or "trainable" in layer.config:
            wanted.update((each.layer, each.call) for each in step.sources)
            kept.append(step)
    return kept[::-1]


def _call_arguments(node: object, owner: str) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(node, dict) and "args" in node:
        fields = Fields(node, f"a call of {owner}")
        named = {key: decode(value) for key, value in fields.mapping("kwargs", {}).items()}
        return decode(fields.entries("args")), named
    # Keras 2 lists [layer, call, output, keywords] for each input; a lone entry is not always put in a list.
    keywords: dict[str, Any] = {}
    inputs = decode(node, keywords)
    return [inputs], keywords


def _references(fields: Fields, key: str) -> list[Reference]:
    found = list(leaves(decode(fields.get(key), {})))
    if not found or not all(isinstance(entry, Reference) for entry in found):
        raise fields.wrong(key, "a list of layers")
    return found


def _count_calls_from_zero(
    steps: list[SavedCall], outputs: list[Reference], nested: dict[str, Definition], keras_3: bool
) -> None:
    """Keras counts a nested model's own making as its call 0: Keras 3 among the outputs only, and Keras 2 everywhere,
    for some kinds of model. Since every saved call is used, the lowest number shows which."""
    if keras_3:
        shifted = [each for each in outputs if each.layer in nested and "input_layers" in nested[each.layer].config]
    else:
        used = [*outputs, *(source for step in steps for source in step.sources)]
        from_one = nested.keys() - {each.layer for each in used if each.call == 0}
        shifted = [each for each in used if each.layer in from_one]
    for each in shifted:
        each.call = max(each.call - 1, 0)


def _in_running_order(steps: list[SavedCall], inputs: Inputs, outputs: list[Reference]) -> list[SavedCall]:
    """The file's order, except that a shared layer's later calls wait for their inputs."""
    by_key = {(step.definition.name, step.call): step for step in steps}
    done = {(name, 0) for name in inputs}
    started = set()
    ordered = []
    firsts = [key for key in by_key if key[1] == 0]
    waiting = [*firsts, *((each.layer, each.call) for each in outputs), *by_key][::-1]
    while waiting:
        key = waiting.pop()
        if key in done:
            continue
        if key not in by_key:
            raise Malformed(f"the model uses an output of {key[0]} that it never makes")
        missing = [needed for each in by_key[key].sources if (needed := (each.layer, each.call)) not in done]
        if not missing:
            done.add(key)
            ordered.append(by_key[key])
        elif key in started:
            raise Malformed(f"{key[0]} depends on its own output")
        else:
            started.add(key)
            waiting += [key, *reversed(missing)]
    return ordered
