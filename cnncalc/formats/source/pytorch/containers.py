"""`Sequential`, and the lists and dicts of modules and of parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cnncalc.formats.source.python.builtins import TYPES
from cnncalc.formats.source.python.methods import METHODS
from cnncalc.formats.source.python.values import Bound, Class, Instance, Native, Unknown, is_property
from cnncalc.formats.source.pytorch.modules import MODULE, initialise, is_module, members, set_member
from cnncalc.formats.source.pytorch.tensors import Value, stored

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter


def _entries(module: Instance) -> list[Any]:
    return [*_keyed(module).values()]


def _keyed(module: Instance) -> dict[str, Any]:
    return {name: each for name, each in module.names.items() if isinstance(each, Unknown | Value) or is_module(each)}


def _checked(py: Interpreter, module: Instance, entry: Any) -> Any:
    if isinstance(entry, Value):
        return entry if entry.role else stored(py, entry, "param")
    if is_module(entry) or isinstance(entry, Unknown):
        return entry
    what = "class" if isinstance(entry, Class) else "function" if type(entry) is Bound else type(entry).__name__
    help = {"list": "put a `*` before the list", "class": "add `()` after the class's name"}.get(what, "give it layers")
    return py.fail("TypeError", f"{module.cls.name} takes modules, but gets a {what}", help)


def _renumber(py: Interpreter, module: Instance, entries: list[Any]) -> Instance:
    for name in _keyed(module):
        del py.changing(module.names)[name]
    return _extend(py, module, entries)


def _extend(py: Interpreter, module: Instance, more: Any) -> Instance:
    entries = py.entries(more)
    if isinstance(entries, Unknown):
        py.spoil(module, entries)
        py.spoiled[id(module)].parts = (module, *entries.parts)
        return module
    last = next(reversed(module.names))
    count = int(last) + 1 if last.isdecimal() and len(module.names) == int(last) + 2 else len(_keyed(module))
    for index, entry in enumerate(entries, count):
        py.changing(module.names)[str(index)] = _checked(py, module, entry)
    return module


def _update(py: Interpreter, module: Instance, source: Any = None) -> None:
    named = py.call(TYPES["dict"], () if source is None else (source,))
    if isinstance(named, Unknown):
        return py.spoil(module, named)
    for name, entry in named.items():
        py.changing(module.names)[str.__str__(name)] = _checked(py, module, entry)
    return None


def _make_sequential(py: Interpreter, module: Instance, *entries: Any) -> None:
    initialise(py, module)
    if len(entries) == 1 and isinstance(entries[0], dict):
        _update(py, module, entries[0])
    else:
        _extend(py, module, entries)


def _starting_with(fill: Native) -> Native:
    def make(py: Interpreter, module: Instance, entries: Any = None, *, modules: Any = None) -> None:
        initialise(py, module)
        if entries is not None or modules is not None:
            fill(py, module, modules if entries is None else entries)

    return make


def _at(py: Interpreter, module: Instance, index: Any) -> Any:
    if isinstance(index, Unknown):
        return index.but(parts=(module,), path="", trusted=False)
    if not isinstance(index, slice):
        is_in_place = [*module.names][index + 1 : index + 2] == [str(index)]  # then no search is needed
        return module.names[str(index)] if is_in_place else py.item(_entries(module), index)
    pairs = [*_keyed(module).items()][py.known(index)]
    kind = SEQUENTIAL if module.is_a(SEQUENTIAL) else MODULE_LIST
    part = Instance(kind, module.calls, {"training": True, **dict(pairs)})
    py.new(part.names)
    py.derived.add(part)
    return part


def _changed(name: str) -> Native:
    """As a list would be, after which the entries are numbered again."""

    def change(py: Interpreter, module: Instance, *args: Any) -> Any:
        entries = py.new(_entries(module))
        result = py.call(METHODS[list][name], (entries, *args))
        _renumber(py, module, entries)
        return result

    return change


def _replace(py: Interpreter, module: Instance, index: Any, entry: Any) -> None:
    _put(py, module, [*_keyed(module)][index], entry)


def _joined(py: Interpreter, module: Instance, other: Any) -> Instance:
    return _extend(py, _renumber(py, _at(py, module, slice(None)), _entries(module)), other)


def _in_turn(py: Interpreter, module: Instance, input: Any) -> Any:
    for _, each in members(module):
        input = py.call(each, (input,))
    return input


def _put(py: Interpreter, module: Instance, name: Any, entry: Any) -> None:
    set_member(py, module, name, None if entry is None else _checked(py, module, entry))


def _on_owner(method: Native) -> Native:
    return lambda py, view, *args: method(py, view.names["owner"], *args)


_LIST_METHODS: dict[str, Any] = {
    "__len__": lambda py, module: len(_entries(module)),
    "__iter__": lambda py, module: _entries(module),
    "__getitem__": _at,
    "__setitem__": _replace,
    "__delitem__": _changed("pop"),
    "__add__": _joined,
    **dict.fromkeys(("extend", "__iadd__"), _extend),
    "append": lambda py, module, entry: _extend(py, module, [entry]),
    "insert": _changed("insert"),
    "pop": _changed("pop"),
}
_DICT_METHODS: dict[str, Any] = {
    "__len__": _LIST_METHODS["__len__"],
    "__getitem__": lambda py, module, name: (
        name.but(parts=(module,)) if isinstance(name, Unknown) else py.item(_keyed(module), name)
    ),
    "__setitem__": _put,
    "__contains__": lambda py, module, name: py.known(name) in _keyed(module),
    **dict.fromkeys(("__iter__", "keys"), lambda py, module: [*_keyed(module)]),
    "values": _LIST_METHODS["__iter__"],
    "items": lambda py, module: [*_keyed(module).items()],
    "update": _update,
}
SEQUENTIAL = Class("Sequential", [MODULE], {**_LIST_METHODS, "__init__": _make_sequential, "forward": _in_turn})
MODULE_LIST = Class("ModuleList", [MODULE], {**_LIST_METHODS, "__init__": _starting_with(_extend)})
MODULE_DICT = Class("ModuleDict", [MODULE], {**_DICT_METHODS, "__init__": _starting_with(_update)})
CONTAINERS = {"Sequential": SEQUENTIAL, "ModuleList": MODULE_LIST, "ModuleDict": MODULE_DICT}
CONTAINERS |= {"ParameterList": MODULE_LIST, "ParameterDict": MODULE_DICT}
_MEMBERS = Class("_modules", (), {name: _on_owner(method) for name, method in _DICT_METHODS.items()})
MODULE.names["_modules"] = is_property(lambda py, module: Instance(_MEMBERS, (), {"owner": module}))
