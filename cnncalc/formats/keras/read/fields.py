"""Typed access to the JSON of a config, which may hold anything."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import MAX_SIZE

T = TypeVar("T")
_REQUIRED: Any = object()


class Malformed(Fault):
    """The file is not as Keras 2 or 3 writes it."""

    def __init__(
        self,
        message: str,
        help: str = 'save the model again from Keras 2 or 3, with `model.save("model.keras")` or `model.to_json()`',
        rule: str = "invalid-model",
    ) -> None:
        super().__init__(rule, message, help)


def over_limit(what: str) -> Malformed:
    return Malformed(f"the model is over the limit of {what}", "make it smaller", "limit-exceeded")


def is_integer(value: object) -> bool:
    return type(value) is int and abs(value) <= MAX_SIZE


def is_number(value: object) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 2**64)


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


class Fields:
    """Each getter takes a key, or several spellings joined by `|`. A null is as good as a missing key."""

    defaults: Mapping[str, Any] = {}

    def __init__(self, values: Mapping[str, Any], owner: str) -> None:
        self.values, self.owner = values, owner

    def get(self, key: str, default: Any = _REQUIRED) -> Any:
        for values in (self.values, self.defaults):
            for spelling in key.split("|"):
                if (value := values.get(spelling)) is not None:
                    return value
        if default is _REQUIRED:
            raise Malformed(f"{self.owner} has no `{key.partition('|')[0]}`")
        return default

    def has(self, key: str) -> bool:
        return self.get(key, None) is not None

    def wrong(self, key: str, wanted: str) -> Malformed:
        return Malformed(f"`{key.partition('|')[0]}` of {self.owner} is not {wanted}")

    def _typed(self, key: str, default: Any, kind: type[T], wanted: str) -> T:
        value = self.get(key, default)
        if not isinstance(value, kind):
            raise self.wrong(key, wanted)
        return value

    def text(self, key: str, default: str = _REQUIRED) -> str:
        return self._typed(key, default, str, "text")

    def entries(self, key: str, default: list[Any] = _REQUIRED) -> list[Any]:
        return self._typed(key, default, list, "a list")

    def mapping(self, key: str, default: dict[str, Any] = _REQUIRED) -> dict[str, Any]:
        return self._typed(key, default, dict, "a mapping")

    def flag(self, key: str, default: bool = _REQUIRED) -> bool:
        return bool(self._typed(key, default, int, "true or false"))

    def number(self, key: str, default: float = _REQUIRED) -> float:
        if not is_number(value := self.get(key, default)):
            raise self.wrong(key, "a number")
        return float(value)

    def optional_number(self, key: str) -> float | None:
        return self.number(key) if self.has(key) else None

    def integer(self, key: str, default: int = _REQUIRED) -> int:
        value = self.get(key, default)
        if type(value) is float and value.is_integer():  # Keras 2 takes `filters=64 / 2`
            value = int(value)
        if not is_integer(value):
            raise self.wrong(key, "a whole number of at most 2^31")
        return int(value)

    def integers(self, key: str, default: int | list[int] = _REQUIRED) -> tuple[int, ...]:
        values = listed(self.get(key, default))
        if not all(map(is_integer, values)):
            raise self.wrong(key, "made of whole numbers of at most 2^31")
        return tuple(values)

    def choice(self, key: str, choices: Mapping[str, T], default: str = _REQUIRED) -> T:
        if (word := self.text(key, default).lower()) not in choices:
            raise self.wrong(key, f"one of {', '.join(choices)}")
        return choices[word]
