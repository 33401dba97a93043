"""Python's built-in functions and types."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import TYPE_CHECKING, Any

from cnncalc.formats.source.python.iterators import Lazy
from cnncalc.formats.source.python.values import (
    MISSING,
    Bound,
    Class,
    Descriptor,
    Function,
    Instance,
    Native,
    Needed,
    Raised,
    Refusal,
    Special,
    Stream,
    Unknown,
)

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter


def pure(function: Callable[..., Any]) -> Native:
    """A function of plain values, whose cost their size bounds."""
    return lambda py, *args, **kwargs: py.new(py.applied(function, *py.known(args), **py.known(kwargs)))


def nothing(py: Interpreter, *args: Any, **kwargs: Any) -> None:
    return None


def untracked(py: Interpreter, *args: Any, **kwargs: Any) -> Unknown:
    """What a framework's method gives that leaves the model as it is."""
    py.unknown_calls += 1
    return py.unknown("is known only when the program runs").but(trusted=True, reaches=args)


def first(py: Interpreter, value: Any, *args: Any, **kwargs: Any) -> Any:
    return value


def _converting(kind: Any) -> Native:
    def convert(py: Interpreter, *args: Any) -> Any:
        if args and (result := py.special(args[0], kind.__name__)) is not MISSING:
            return result
        if kind is str:
            py.check_format("{}", args)
        return py.binary("add", py.applied(kind, *py.known(args)), kind())  # which checks the size

    return convert


def _dict(py: Interpreter, source: Any = (), /, **more: Any) -> Any:
    is_mapping = isinstance(source, dict) or (isinstance(source, Instance) and source.cls.find("keys") is not MISSING)
    if is_mapping and isinstance(mapping := py.mapping(source), Unknown):
        return mapping
    pairs = [*mapping.items()] if is_mapping else [py.listed(pair) for pair in py.listed(source)]
    return py.dict_of([*pairs, *more.items()])


def _len(py: Interpreter, value: Any) -> Any:
    if isinstance(value, Unknown):
        return py.unknown("is known only when the program runs") if value.trusted else value.but(path="", parts=())
    return py.applied(len, value) if (result := py.special(value, "len")) is MISSING else result


def _ordered(py: Interpreter, values: Any, key: Any = None, reverse: bool = False) -> list[Any]:
    entries = list(values) if isinstance(values, set) else py.listed(values)
    keys = py.known([py.call(key, (each,)) for each in entries] if key else entries)
    order = sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)
    return py.new([entries[at] for at in order])


def _extreme(reverse: bool) -> Native:
    def find(py: Interpreter, *args: Any, key: Any = None, default: Any = MISSING) -> Any:
        found = _ordered(py, args[0] if len(args) == 1 else args, key, reverse)
        return found[0] if found or default is MISSING else default

    return find


def _sum(py: Interpreter, values: Any, start: Any = 0) -> Any:
    for value in py.listed(values):
        py.spend(1)
        start = py.binary("add", start, value)
    return start


def _abs(py: Interpreter, value: Any) -> Any:
    return py.applied(abs, py.known(value)) if (result := py.special(value, "abs")) is MISSING else result


def _round(py: Interpreter, value: Any, digits: int | None = None) -> Any:
    return py.applied(round, py.known(value), digits and max(min(digits, 1000), -1000))


def _next(py: Interpreter, stream: Any, default: Any = MISSING) -> Any:
    if type(stream) not in (Stream, Lazy):
        return stream if isinstance(stream, Unknown) else py.unknown("is not followed")
    found = next(py.iterate(stream), default)
    return py.fail("StopIteration", "") if found is MISSING else found


def over(py: Interpreter, combine: Callable[..., Iterator[Any]], *sources: Any) -> Any:
    """An iterator that is made of others."""
    if unknown := [each for each in sources if isinstance(each, Unknown)]:
        return unknown[0].but(path="", parts=[*map(py.entries, sources)])
    return Lazy(py, combine(*map(py.iterate, sources)))


def _map(py: Interpreter, function: Any, *sources: Any) -> Any:
    return over(py, lambda *each: (py.call(function, args) for args in zip(*each, strict=False)), *sources)


def _filter(py: Interpreter, test: Any, values: Any) -> Any:
    def kept(entries: Iterator[Any]) -> Iterator[Any]:
        return (each for each in entries if py.truth(py.call(test, (each,)) if test else each))

    return over(py, kept, values)


def is_instance(py: Interpreter, value: Any, of: Any) -> bool:
    if isinstance(of, tuple):
        return any(is_instance(py, value, each) for each in py.listed(of))
    if isinstance(value, Unknown):
        raise Needed(value)
    if isinstance(value, Special):
        return value.is_instance(of)
    if of is PARTIAL:
        return _type(py, value) is of
    if isinstance(of, Class):
        if "__plain__" in of.names:
            return isinstance(value, of.names["__plain__"]) or (isinstance(value, Instance) and value.is_a(of))
        return isinstance(value, Instance) and value.is_a(of)
    if not isinstance(of, Unknown):
        return False
    # A library's class that is not followed: only what derives from an unknown could be one.
    is_of_a_framework = of.path.startswith(("torch.", "keras.", "tensorflow.", "numpy.nd"))
    is_plain_kind = not (isinstance(value, Instance) or is_of_a_framework)
    if not of.path or is_plain_kind or (isinstance(value, Instance) and value.cls.unknown_base is not None):
        raise Needed(of)
    return False


def _is_subclass(py: Interpreter, cls: Any, of: Any) -> bool:
    return any(each in py.known(cls).order for each in py.known(of if isinstance(of, tuple) else (of,)))


def _callable(py: Interpreter, value: Any) -> bool:
    if isinstance(py.known(value), Instance):
        return value.cls.find("__call__") is not MISSING
    return isinstance(value, Function | Class | Bound | FunctionType)


def _type(py: Interpreter, value: Any) -> Any:
    if isinstance(value, Instance):
        return value.cls
    if isinstance(value, Class):
        return TYPES["type"]
    if isinstance(value, Bound) and value.kwargs is not None:
        return PARTIAL
    plain = value.kind() if isinstance(value, Special) else TYPES.get(type(value).__name__)
    return value if isinstance(value, Unknown) else plain or py.unknown("is a type that is not followed")


def _getattr(py: Interpreter, value: Any, name: str, default: Any = MISSING) -> Any:
    if isinstance(name, Unknown):
        return name.but(parts=(value,), is_method=True, path="")
    found = py.attribute(value, name) if default is MISSING else py.find_attribute(value, name)
    return default if found is MISSING else found


def _hasattr(py: Interpreter, value: Any, name: str) -> Any:
    found = py.find_attribute(value, py.known(name))
    return found.but(path="", parts=()) if isinstance(found, Unknown) else found is not MISSING


def _setattr(py: Interpreter, target: Any, name: Any, value: Any) -> None:
    if isinstance(name, Unknown):
        return py.spoil(target, name)
    return py.set_attribute(target, str.__str__(name), value)


def _vars(py: Interpreter, *of: Any) -> Any:
    return py.scope.names if not of else of[0] if isinstance(of[0], Unknown) else of[0].names


def _exec(py: Interpreter, *_: Any) -> None:
    help = "write the code out; or name the model, as `FILE.py:NAME`, to have the file run"
    raise Refusal("unreadable-code", "`exec` may change anything, and is not followed", help, py.site.position)


def leave(py: Interpreter, *_: Any) -> None:
    raise Raised("SystemExit", "", py.site.position)


class _Super(Special):
    def __init__(self, after: Class, instance: Any) -> None:
        self.after, self.instance = after, instance

    def attribute(self, py: Interpreter, name: str) -> Any:
        instance = self.instance if isinstance(self.instance, Instance) else None
        cls = instance.cls if instance else self.instance
        if (found := cls.find(name, self.after)) is not MISSING:
            return py.bound(found, instance, cls)
        if cls.unknown_base is not None:
            return cls.unknown_base.but(parts=(instance,), is_method=True)
        return py.bound(_OF_OBJECTS[name], instance, cls)


def _super(py: Interpreter, *given: Any) -> Any:
    function = py.scope.function
    if not given and function and function.owner:
        given = function.owner, py.evaluate(ast.copy_location(ast.Name(function.positional[0]), py.node))
    after, instance = py.known(given)
    if after not in (instance.cls if isinstance(instance, Instance) else instance).order:
        return py.fail("TypeError", f"this is not a {after.name}", "write `super().__init__()`")
    return _Super(after, instance)


def _descriptor(kind: str) -> Native:
    return lambda py, function: Descriptor(kind, function)


def _plain_type(kind: Any, maker: Native) -> Class:
    def made(py: Interpreter, cls: Class, *args: Any, **kwargs: Any) -> Any:
        if cls.site:
            return py.unknown(f"derives from {kind.__name__}, which is not followed")
        return maker(py, *args, **kwargs)

    return Class(kind.__name__, (), {"__new__": made, "__plain__": kind})


def _set_name(py: Interpreter, instance: Instance, name: str, value: Any) -> None:
    py.changing(instance.names)[str.__str__(py.known(name))] = value


_OF_OBJECTS = {"__init__": nothing, "__init_subclass__": Descriptor("classmethod", nothing), "__setattr__": _set_name}
PARTIAL = Class("partial", (), {"__new__": lambda py, cls, function, /, *args, **kwargs: Bound(function, args, kwargs)})
TYPES = {
    **{kind.__name__: _plain_type(kind, _converting(kind)) for kind in (int, float, str)},
    "bool": _plain_type(bool, lambda py, value=False: py.truth(value)),
    "list": _plain_type(list, lambda py, values=(): py.entries(values)),
    "tuple": _plain_type(tuple, lambda py, values=(): tuple(py.listed(values))),
    "set": _plain_type(set, lambda py, values=(): py.new(set(py.known(py.listed(values))))),
    "dict": _plain_type(dict, _dict),
    "range": _plain_type(range, pure(range)),
    "slice": _plain_type(slice, lambda py, *args: slice(*args)),
    "type": _plain_type(Class, _type),
    "NoneType": _plain_type(type(None), nothing),
}
TYPES["dict"].names["fromkeys"] = lambda py, keys, value=None: py.dict_of([(key, value) for key in py.listed(keys)])

BUILTINS: dict[str, Any] = {
    **TYPES,
    **{name: pure(getattr(builtins, name)) for name in ("divmod", "ord", "chr")},
    **{name: _descriptor(name) for name in ("property", "staticmethod", "classmethod")},
    **dict.fromkeys(("print", "display", "help"), lambda py, *values, **_: py.printed(values)),
    **dict.fromkeys(("exit", "quit"), leave),
    "object": Class("object", (), {"__plain__": object, "__setattr__": _set_name}),
    "Ellipsis": ...,
    "len": _len,
    "abs": _abs,
    "round": _round,
    "pow": lambda py, base, exponent: py.binary("pow", base, exponent),
    "sum": _sum,
    "min": _extreme(reverse=False),
    "max": _extreme(reverse=True),
    "sorted": _ordered,
    "any": lambda py, values: any(map(py.truth, py.iterate(values))),
    "all": lambda py, values: all(map(py.truth, py.iterate(values))),
    "zip": lambda py, *sources, strict=False: over(py, zip, *sources),
    "enumerate": lambda py, values, start=0: over(py, lambda each: enumerate(each, start), values),
    "reversed": lambda py, values: py.new(Stream(reversed(py.listed(values)))),
    "iter": lambda py, values: values if type(values) in (Stream, Lazy) else py.new(Stream(py.listed(values))),
    "next": _next,
    "map": _map,
    "filter": _filter,
    "isinstance": is_instance,
    "issubclass": _is_subclass,
    "callable": _callable,
    "getattr": _getattr,
    "hasattr": _hasattr,
    "setattr": _setattr,
    "delattr": lambda py, target, name: py.delete_attribute(target, py.known(name)),
    "vars": _vars,
    "locals": _vars,
    "globals": lambda py: py.scope.top.names,
    "super": _super,
    "exec": _exec,
}
