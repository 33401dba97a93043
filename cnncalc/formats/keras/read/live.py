"""A Keras model in memory is read from its config, as a saved one is. It is never called."""

from __future__ import annotations

import json
from collections.abc import Container
from math import prod
from typing import Any

from cnncalc.formats.keras.read.config import KERAS_PACKAGES, is_layer
from cnncalc.formats.keras.read.fields import Malformed
from cnncalc.formats.keras.read.files import Saved
from cnncalc.graph import Array


def saved_form(model: Any) -> Saved:
    if not hasattr(model, "to_json"):
        help = "put it in one: `keras.Sequential([keras.Input(shape), layer])`"
        raise Malformed(f"this {type(model).__name__} is a layer, and not a model", help)
    whole, model = model, _as_functional(model)
    try:
        entry = json.loads(model.to_json())
    except Exception as error:  # from the `get_config` of a class of the user's
        cause = " ".join(str(error).split())[:200]
        help = "give each class of your own a `get_config` that returns its constructor's arguments"
        raise Malformed(f"Keras can't give this model's config: {cause}", help) from None
    used = _tagged(entry, model, set(map(id, whole.trainable_weights)))
    entry["config"]["trainable"] = whole.trainable
    unused = [
        Array(id(each), tuple(each.shape), getattr(each.dtype, "name", each.dtype))
        for each in whole.weights
        if id(each) not in used
    ]
    counts = (_count(whole.weights, used), _count(whole.trainable_weights, used)) if used else None
    return Saved(json.dumps(entry).encode(), marks_sharing=True, counts=counts, unused=unused)


def _count(weights: Any, among: Container[int]) -> int:
    return sum(prod(weight.shape) for weight in weights if id(weight) in among)


def _as_functional(model: Any) -> Any:
    """A subclass that only wires layers up in its constructor has a graph, though its config does not list it."""
    kinds: list[Any] = type(model).mro()
    bases = {base.__name__: base for base in kinds if base.__module__.partition(".")[0] in KERAS_PACKAGES}
    has_own_graph = any(kinds[0].call is bases[name].call for name in ("Sequential", "Functional") if name in bases)
    if kinds[0] in bases.values() or not (has_own_graph and getattr(model, "outputs", None)):
        return model
    return bases["Model"](model.inputs, model.outputs, name=model.name)


def _tagged(entry: dict[str, Any], layer: Any, trained: Container[int]) -> set[int]:
    """Mark which entries are one layer, as Keras does only in an archive, and which are frozen. Gives their weights."""
    entry["shared_object_id"], config = id(layer), entry["config"]
    if isinstance(config.get("layers"), list) and all(map(is_layer, config["layers"])):
        config.setdefault("trainable", layer.trainable)
        inside = {each.name: each for each in getattr(layer, "layers", ())}
        listed = [(each, inside[name]) for each in config["layers"] if (name := each["config"].get("name")) in inside]
        return {weight for pair in listed for weight in _tagged(*pair, trained)}
    for key in ("layer", "cell", "activation"):
        if is_layer(config.get(key)) and hasattr(layer, key):
            _tagged(config[key], getattr(layer, key), trained)
    weights = set(map(id, getattr(layer, "weights", ())))
    if weights and "Attention" in entry["class_name"]:  # made with `trainable=False`, Keras 3 still trains its parts
        config["trainable"] = any(each in trained for each in weights)
    return weights
