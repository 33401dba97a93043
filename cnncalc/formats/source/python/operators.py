"""Arithmetic, comparisons, truth, subscripts and iteration, within the limits."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from cnncalc.core.limits import MAX_CODE_NUMBER_BITS
from cnncalc.formats.source.python.iterators import Lazy, drained
from cnncalc.formats.source.python.objects import PYTHON_ERRORS, Objects
from cnncalc.formats.source.python.values import MISSING, Class, Instance, Needed, Size, Special, Stream, Unknown

_NUMBERS = (int, float)
_SEQUENCES = (list, tuple, str)
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
# In a format: fields that take a width from a value or reach into one, and a field's width and precision.
_INDIRECT_FIELDS = r"%[-+ #0.\d]*\*|\{[^{}]*[.\[][A-Za-z_]\w*[^{}]*\}|\{[^{}]*\{"
_WIDTHS = r"(?:%|\{[^{}:]*:)[^\d{}%]{0,4}(\d{0,12})\.?(\d{0,12})"


class Operators(Objects):
    def applied(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """One of Python's own operations, on values that it can't spend long on."""
        try:
            return function(*args, **kwargs)
        except Needed as needed:
            return needed.unknown.but(path="")
        except PYTHON_ERRORS as error:
            if any(isinstance(each, Special | Instance) for each in args):
                return self.unknown("is not followed")
            return self.fail(type(error).__name__, str(error))

    def special(self, value: Any, name: str, *operands: Any) -> Any:
        """The result of an object's special method, or else MISSING."""
        if isinstance(value, Special):
            return self.guarded(value.operate, name, *operands)
        if not isinstance(value, Instance):
            return MISSING
        if (method := value.cls.find(f"__{name}__")) is not MISSING:
            return self.call(method, (value, *operands))
        return MISSING if value.cls.unknown_base is None else value.cls.unknown_base.but(path="")

    def binary(self, name: str, left: Any, right: Any, in_place: bool = False) -> Any:
        """`name` is that of the special method."""
        if not (type(left) in _NUMBERS and type(right) in _NUMBERS):
            changes_itself = in_place and isinstance(left, Special)
            if isinstance(left, Unknown) or (isinstance(right, Unknown) and not changes_itself):
                unknown = left if isinstance(left, Unknown) else right
                if in_place and (isinstance(left, list | dict | set) or unknown is left):
                    self.spoil(left, unknown)
                held = [each for each in (left, right) if isinstance(each, list | tuple)]
                return unknown.but(path="", parts=[*unknown.parts, *held])
            ways = [(left, name, right), (right, _MIRRORED.get(name, f"r{name}"), left)]
            for value, method, other in [(left, f"i{name}", right)] * in_place + ways:
                if (result := self.special(value, method, other)) is not MISSING:
                    return result
            if in_place and isinstance(left, list) and name == "add":
                if isinstance(right, Lazy):
                    self.call(self.attribute(left, "extend"), (right,))
                    return self.current(left)
                right = self.entries(right)
                if isinstance(right, Unknown):
                    return self.binary(name, left, right, in_place)
            if in_place and isinstance(left, list | dict | set):
                self.changing(left)
                name = f"i{name}"
        return self.applied(self._plain, name, left, right)

    def _plain(self, name: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = (left.bit_length() - 1) * right if name == "pow" else right if name == "lshift" else 0
            if bits > MAX_CODE_NUMBER_BITS:
                raise self.over_limit(f"{MAX_CODE_NUMBER_BITS:,} bits in a number")
        elif name in _MIRRORED or isinstance(left, set | dict):
            self.known((left, right))
        elif name == "mod" and isinstance(left, str | bytes):
            self.check_format(left, right)
        elif name in ("mul", "imul"):
            sequence, count = (left, right) if isinstance(right, int) else (right, left)
            if isinstance(sequence, (*_SEQUENCES, bytes)) and isinstance(count, int):
                self.allow(len(sequence) * max(count, 0))
        elif isinstance(left, (*_SEQUENCES, bytes)) and isinstance(right, (*_SEQUENCES, bytes)):
            self.allow(len(left) + len(right))
        result = getattr(operator, f"__{name}__")(left, right)
        if type(result) is int and result.bit_length() > MAX_CODE_NUMBER_BITS:
            raise self.over_limit(f"{MAX_CODE_NUMBER_BITS:,} bits in a number")
        if type(result) is tuple and Size in (type(left), type(right)):
            return Size(result)
        return self.new(result) if result is not left and isinstance(result, list | dict | set) else result

    def check_format(self, template: str | bytes, values: Any) -> None:
        """Only plain values are printed as they would be, and no width may make a text of any length."""
        self.printed(values)
        waiting, length = [self.known(values)], len(template)
        for each in waiting:
            if isinstance(each, list | tuple | dict | set):
                waiting += each.values() if isinstance(each, dict) else each
            elif not isinstance(each, str | int | float | None):
                raise Needed(self.unknown("prints an object"))
            length += len(each) if isinstance(each, str) else each.bit_length() // 3 if isinstance(each, int) else 1
        if isinstance(template, bytes) or re.search(_INDIRECT_FIELDS, re.sub(r":[^{}]*\}", "}", template)):
            raise Needed(self.unknown("has a format that is not followed"))
        widths = sum(int(width or 0) for pair in re.findall(_WIDTHS, template) for width in pair)
        self.allow(length * max(template.count("{") + template.count("%("), 1) + widths)

    def is_same(self, left: Any, right: Any) -> Any:
        for one, other in ((left, right), (right, left)):
            if isinstance(one, Unknown):
                are_objects = not one.is_method and all(isinstance(each, Instance) for each in one.parts)
                is_something = are_objects and any(id(each) in self.spoiled for each in one.parts)
                return False if other is None and is_something else one.but(path="")
        return left is right or (type(left) is type(right) and isinstance(left, int | str) and left == right)

    def contains(self, container: Any, item: Any) -> Any:
        if (result := self.special(container, "contains", item)) is not MISSING:
            return self.truth(result)
        if isinstance(container, dict | set | range) and not isinstance(item, float):
            return self.applied(lambda: self.known(item) in container)
        entries = container if isinstance(container, str) else self.entries(container)
        return self.applied(lambda: self.known(item) in self.known(entries))

    def truth(self, value: Any) -> Any:
        """True, False or an unknown."""
        if value is True or value is False or isinstance(value, Unknown):
            return value
        for name in ("bool", "len"):
            if (result := self.special(value, name)) is not MISSING:
                return self.truth(result)
        return bool(value)

    def item(self, value: Any, key: Any) -> Any:
        if isinstance(value, Unknown):
            return value.but(path="")
        if isinstance(value, Class):
            return value  # as in `list[int]`
        if (result := self.special(value, "getitem", key)) is not MISSING:
            return self.current(result)
        try:
            self.known(key)
        except Needed as needed:
            return needed.unknown.but(path="", parts=(value,), is_method=False, trusted=False)
        result = self.applied(operator.getitem, value, key)
        if isinstance(key, slice) and isinstance(result, _SEQUENCES):
            self.allow(len(result))
            return Size(result) if type(value) is Size else self.new(result)
        return self.current(result)

    def set_item(self, target: Any, key: Any, value: Any = MISSING) -> None:
        """Without a value, it deletes."""
        name, given = ("delitem", ()) if value is MISSING else ("setitem", (value,))
        if isinstance(target, Unknown):
            return self.put_into(target, value)
        if (result := self.special(target, name, key, *given)) is MISSING:
            if isinstance(key, slice) and given:
                given = (self.entries(value),)
                if isinstance(target, list) and isinstance(given[0], list):
                    self.allow(len(target) + len(given[0]))
            changed = self.changing(target) if isinstance(target, list | dict) else target
            result = self.applied(lambda: getattr(operator, name)(changed, self.known(key), *given))
        if isinstance(result, Unknown) and (result.fault is None or isinstance(key, Unknown)):
            self.spoil(target, result)
            if isinstance(target, dict):  # it may be an object's attributes, or a scope's variables
                target.update(dict.fromkeys(target, result))
        return None

    def entries(self, value: Any) -> Any:
        """What iterating gives, as a new list, or else an unknown."""
        value = self.current(value)
        if isinstance(value, Unknown):
            return value.but(path="")
        if isinstance(value, Lazy):
            return self.new(drained(value))
        if isinstance(value, set) and not all(type(each) is int for each in value):
            return self.unknown("goes through a set, whose order varies")
        if isinstance(value, (*_SEQUENCES, dict, set, range)):
            self.allow(len(value[: 2**62] if isinstance(value, range) else value))  # `len` fails on a longer range
            found = list(value)
            if type(value) is Stream:
                self.changing(value).clear()
            return self.new(found)
        if isinstance(value, Class) and "__members__" in value.names:
            return list(value.names["__members__"].values())
        result = self.special(value, "iter")
        if result is MISSING and not isinstance(value, Instance | Class):
            return self.fail("TypeError", f"a {type(value).__name__} has no entries to go through")
        if result is MISSING or isinstance(result, Instance):
            return self.unknown("is not followed")
        return self.entries(result)

    def iterate(self, value: Any) -> Iterator[Any]:
        """The entries one by one, each as it is when its turn comes. It raises `Needed` where the rest is unknown."""
        value = self.current(value)
        if type(value) not in (Lazy, list, range, Stream):
            value = self.entries(value)
        return value if isinstance(value, Lazy) else self._in_turn(value)

    def _in_turn(self, entries: Any) -> Iterator[Any]:
        if type(entries) is Stream:
            while self.current(entries):
                yield self.current(self.changing(entries).pop(0))
        for entry in entries:
            self.spend(1)
            yield self.current(entry)
            if id(entries) in self.spoiled:
                raise Needed(self.current(entries))

    def listed(self, value: Any) -> list[Any]:
        """For cnncalc's own functions: the entries, or else `Needed`."""
        entries = self.entries(value)
        if isinstance(entries, Unknown):
            raise Needed(entries)
        return entries  # type: ignore[no-any-return]
