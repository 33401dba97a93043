"""A Keras model in memory is read from its config, as a saved one is. It is never called."""

from __future__ import annotations

import json
from typing import Any

from cnncalc.formats.keras.read.fields import Malformed
from cnncalc.formats.keras.read.files import Saved


def saved_form(model: Any) -> Saved:
    if not hasattr(model, "to_json"):
        help = "put it in one: `keras.Sequential([keras.Input(shape), layer])`"
        raise Malformed(f"this {type(model).__name__} is a layer, and not a model", help)
    try:
        entry = json.loads(model.to_json())
    except Exception as error:  # from the `get_config` of a class of the user's
        cause = " ".join(str(error).split())[:200]
        help = "give each class of your own a `get_config` that returns its constructor's arguments"
        raise Malformed(f"Keras can't give this model's config: {cause}", help) from None
    _tag(entry, model)
    return Saved(json.dumps(entry).encode(), marks_sharing=True)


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
