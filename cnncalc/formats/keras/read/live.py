"""A Keras model in memory is read from its config, as a saved one is. It is never called."""

from __future__ import annotations

import json
from math import prod
from typing import Any

from cnncalc.formats.keras.read.config import KERAS_PACKAGES
from cnncalc.formats.keras.read.fields import Malformed
from cnncalc.formats.keras.read.files import Saved


def saved_form(model: Any) -> Saved:
    if not hasattr(model, "to_json"):
        help = "put it in one: `keras.Sequential([keras.Input(shape), layer])`"
        raise Malformed(f"this {type(model).__name__} is a layer, and not a model", help)
    counts = _count(model.weights), _count(model.trainable_weights)
    trainable, model = model.trainable, _as_functional(model)
    try:
        entry = json.loads(model.to_json())
    except Exception as error:  # from the `get_config` of a class of the user's
        cause = " ".join(str(error).split())[:200]
        help = "give each class of your own a `get_config` that returns its constructor's arguments"
        raise Malformed(f"Keras can't give this model's config: {cause}", help) from None
    _tag(entry, model)
    entry["config"]["trainable"] = trainable
    return Saved(json.dumps(entry).encode(), marks_sharing=True, counts=counts if counts[0] else None)


def _count(weights: Any) -> int:
    return sum(prod(weight.shape) for weight in weights)


def _as_functional(model: Any) -> Any:
    """A subclass that only wires layers up in its constructor has a graph, though its config does not list it."""
    kinds: list[Any] = type(model).mro()
    bases = {base.__name__: base for base in kinds if base.__module__.partition(".")[0] in KERAS_PACKAGES}
    has_own_graph = any(kinds[0].call is bases[name].call for name in ("Sequential", "Functional") if name in bases)
    if kinds[0] in bases.values() or not (has_own_graph and getattr(model, "outputs", None)):
        return model
    return bases["Model"](model.inputs, model.outputs, name=model.name)


def _tag(entry: dict[str, Any], layer: Any) -> None:
    """Mark which entries are one layer, as Keras does only in an archive, and which models are frozen."""
    entry["shared_object_id"], config = id(layer), entry["config"]
    if "layers" in config:
        config.setdefault("trainable", layer.trainable)
    if entry["class_name"] == "TimeDistributed":
        _tag(config["layer"], layer.layer)
    inside = {each.name: each for each in getattr(layer, "layers", ())}
    for each in config.get("layers", ()) if inside else ():
        if (name := each["config"].get("name")) in inside:
            _tag(each, inside[name])
