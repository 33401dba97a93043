"""The methods of Python's text, lists, dicts and sets."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

from cnncalc.core.limits import MAX_LIST_ENTRIES
from cnncalc.formats.source.python.builtins import BUILTINS, TYPES, first, pure
from cnncalc.formats.source.python.iterators import Lazy
from cnncalc.formats.source.python.values import MISSING, Bound, Descriptor, Native, Needed, Size, words

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

_TEXT_METHODS = words(
    "lower upper title capitalize strip lstrip rstrip startswith endswith split rsplit splitlines partition "
    "rpartition find rfind index count isdigit isnumeric isdecimal isalpha isalnum islower isupper removeprefix "
    "removesuffix"
)
_SET_METHODS = ("add", "discard", "remove", "update", "union", "intersection", "difference", "issubset", "copy")


def _changer(change: Native) -> Native:
    """A method that changes its container. With an unknown argument, the container is unknown afterwards."""

    def method(py: Interpreter, container: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            py.steps += len(container) // 1000
            result = change(py, py.changing(container), *args, **kwargs)
            py.allow(len(container) if len(container) > MAX_LIST_ENTRIES else 0)
        except Needed as needed:
            result = needed.unknown
            py.spoil(container, result)
            if isinstance(container, dict):
                container.update(dict.fromkeys(container, result))
        return result

    return method


def _extend(py: Interpreter, values: list[Any], more: Any) -> None:
    for entry in py.iterate(more) if isinstance(more, Lazy) else py.listed(more):
        values.append(entry)  # a generator may read the list as it grows


def _sort(py: Interpreter, values: list[Any], **options: Any) -> None:
    values[:] = BUILTINS["sorted"](py, values, **options)


def _update(py: Interpreter, mapping: dict[Any, Any], *args: Any, **kwargs: Any) -> None:
    more = py.call(TYPES["dict"], args, kwargs)
    mapping.update(more if isinstance(more, dict) else py.known(more))


def _keyed(name: str) -> Native:
    """Its first argument has to be known, and the others need not be."""
    return lambda py, container, *args: py.applied(getattr(container, name), *py.known(args[:1]), *args[1:])


def _join(py: Interpreter, separator: str, parts: Any) -> Any:
    texts = py.known(py.listed(parts))
    py.allow(sum(map(len, texts)) + len(texts) * len(separator))
    return separator.join(texts)


def _format(py: Interpreter, template: str, *args: Any, **kwargs: Any) -> Any:
    py.check_format(template, (args, kwargs))
    return py.applied(template.format, *args, **kwargs)


def _replace(py: Interpreter, text: str, old: str, new: str, count: int = -1) -> str:
    py.allow(len(text) + text.count(py.known(old)) * len(new))
    return text.replace(old, new, count)


def _copy(py: Interpreter, container: Any) -> Any:
    py.allow(len(container))
    return py.new(container.copy())


def _view(name: str) -> Native:
    return lambda py, mapping: py.entries(list(getattr(mapping, name)()))


_SEARCHES = {name: pure(lambda values, *args, name=name: getattr(values, name)(*args)) for name in ("index", "count")}
METHODS: dict[type, dict[str, Native]] = {
    str: {name: pure(getattr(str, name)) for name in _TEXT_METHODS}
    | {"join": _join, "format": _format, "replace": _replace},
    list: {
        **{name: _changer(_keyed(name)) for name in ("insert", "pop", "reverse", "clear")},
        **_SEARCHES,
        "append": _changer(lambda py, values, value: values.append(value)),
        "remove": _changer(pure(list.remove)),
        "extend": _changer(_extend),
        "sort": _changer(_sort),
        "copy": _copy,
    },
    Size: {**_SEARCHES, "numel": pure(prod), "as_list": lambda py, size: py.entries(size)},
    tuple: _SEARCHES,
    dict: {
        **{name: _changer(_keyed(name)) for name in ("pop", "setdefault", "clear", "popitem")},
        **{name: _view(name) for name in ("keys", "values", "items")},
        "get": _keyed("get"),
        "update": _changer(_update),
        "copy": _copy,
    },
    set: {name: _changer(pure(getattr(set, name))) for name in _SET_METHODS},
    float: {"is_integer": pure(float.is_integer), "item": first},
    int: {"bit_length": pure(int.bit_length), "item": first},
}


def plain_attribute(py: Interpreter, value: Any, name: str) -> Any:
    """Of anything but the program's own objects."""
    if isinstance(value, Descriptor) and name == "setter":
        return lambda py, setter: Descriptor(value.kind, value.function, setter)
    if isinstance(value, Bound):
        return {"func": value.function, "keywords": value.kwargs}.get(name, MISSING) or py.unknown("is not followed")
    if isinstance(value, range | slice) and name in ("start", "stop", "step"):
        return getattr(value, name)
    if type(value) is Size and name in ("rank", "ndims"):
        return len(value)
    for kind, methods in METHODS.items():
        if isinstance(value, kind) and name in methods:
            return Bound(methods[name], (value,))
    if name == "__class__":
        return py.call(TYPES["type"], (value,))
    if value is None or (type(value) in (str, list, tuple, dict) and not hasattr(value, name)):
        return MISSING
    return py.unknown("is not followed").but(parts=(value,), is_method=True)
