"""The values in a layer's config and calls, which Keras wraps in tagged mappings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from cnncalc.core.limits import MAX_NESTING
from cnncalc.formats.keras.read.fields import Fields, Malformed, is_integer, over_limit


class Reference:
    """One output of one call of a layer, with the shape and the dtype that Keras recorded for it, if it did."""

    def __init__(self, layer: str, call: int, output: int, recorded: object = None, dtype: object = None) -> None:
        self.layer, self.call, self.output, self.recorded, self.dtype = layer, call, output, recorded, dtype


def decode(value: Any, keywords: dict[str, Any] | None = None, depth: int = 0) -> Any:
    """Tuples and arrays become lists, and tensors references.

    With `keywords`, lists are references where Keras 2 would take them so, and their keywords are collected there.
    """
    if type(value) is tuple:  # in source code
        value = list(value)
    if not isinstance(value, list | dict):
        return value
    if depth > MAX_NESTING:
        raise over_limit(f"{MAX_NESTING} levels of nesting")
    if isinstance(value, list):
        if keywords is None or not _is_reference(value):
            return [decode(entry, keywords, depth + 1) for entry in value]
        if value[3:] and isinstance(value[3], dict):
            keywords.update({key: decode(entry, {}, depth + 1) for key, entry in value[3].items()})
        return decode(value[2], None, depth + 1) if value[0] == "_CONSTANT_VALUE" else _reference(value)
    tag = value.get("class_name")
    if not isinstance(tag, str):
        return {key: decode(entry, keywords, depth + 1) for key, entry in value.items()}
    if tag in _CONTAINERS:
        holder = value.get("config", value)
        return decode(
            holder.get("value", holder.get("items")) if isinstance(holder, dict) else holder, keywords, depth + 1
        )
    return _TAGGED[tag](Fields(Fields(value, tag).mapping("config", {}), tag)) if tag in _TAGGED else value


def _is_reference(value: list[Any]) -> bool:
    return len(value) in (3, 4) and isinstance(value[0], str) and is_integer(value[1])


def _reference(history: object, *recorded: object) -> Reference:
    if not (isinstance(history, list) and _is_reference(history) and is_integer(history[2]) and min(history[1:3]) >= 0):
        raise Malformed("a layer's input is not given as a layer, a call and an output")
    return Reference(history[0], history[1], history[2], *recorded)


_CONTAINERS = ("__tuple__", "__numpy__", "__tensor__", "TensorShape")
_TAGGED: dict[str, Callable[[Fields], object]] = {
    "__keras_tensor__": lambda fields: _reference(
        fields.get("keras_history"), *map(fields.values.get, ("shape", "dtype"))
    ),
    "__slice__": lambda fields: dict(fields.values),  # Keras 2 writes a slice as this bare mapping
    "__ellipsis__": lambda fields: ...,
}


def as_slice(bounds: dict[str, Any], owner: str) -> slice:
    fields = Fields(bounds, owner)
    return slice(*(fields.integer(end) if fields.has(end) else None for end in ("start", "stop", "step")))


def leaves(value: Any) -> Iterator[Any]:
    """What nested lists and mappings hold, in the order in which Keras flattens them."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += reversed(value)
        elif isinstance(value, dict):
            waiting += [value[key] for key in sorted(value, reverse=True)]
        else:
            yield value
