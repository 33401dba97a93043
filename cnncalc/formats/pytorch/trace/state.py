"""Undoes what a pass stores: on modules, and in the classes, closures, globals and caches of the user's code."""

from __future__ import annotations

import random
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from operator import is_
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import torch

from cnncalc.formats.pytorch.trace.places import is_users

_MOST_FOLLOWED = 10_000  # a longer list holds data, not state
_MOST_COPIED = 4_096  # and so does a larger array
_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})
_MISSING = object()

_Undo = Callable[[Callable[[], object]], object]


@contextmanager
def restored(*roots: object) -> Iterator[None]:
    """The tracer keeps tensors from changing. This is for whatever holds them."""
    undoings: list[Callable[[], object]] = [partial(random.setstate, random.getstate())]
    undoings += [partial(each.set_state, each.get_state()) for each in (torch.default_generator, *_numpy_random())]
    waiting, seen = [*roots], {}
    while waiting:
        item = waiting.pop()
        if type(item) not in _PLAIN and id(item) not in seen:
            seen[id(item)] = item
            waiting += _saved(item, undoings.append)
    try:
        yield
    finally:
        for undo in undoings:
            undo()


@contextmanager
def seeded() -> Iterator[Callable[[], bool]]:
    """So that every pass takes the same branches. Gives a test of whether a number has been drawn since."""

    def states() -> list[object]:
        return [random.getstate(), *(each.get_state()[2:] for each in _numpy_random())]

    for each in (random, *_numpy_random()):
        each.seed(0)
    first = states()
    yield lambda: states() != first


def _numpy_random() -> list[Any]:
    return [sys.modules["numpy"].random] if sys.modules.get("numpy") else []


@contextmanager
def replaced(owner: object, **values: object) -> Iterator[None]:
    """Other values for some of its attributes, meanwhile."""
    old = {name: getattr(owner, name) for name in values}
    try:
        for name, value in values.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in old.items():
            setattr(owner, name, value)


def _saved(item: Any, undo: _Undo) -> Iterable[object]:
    """Arrange for `item` to be put back, and give what it leads to."""
    kind = type(item)
    if issubclass(kind, dict | list | set | deque):
        content = _content(item)
        undo(partial(_refill, item, content))
        return content if len(content) < _MOST_FOLLOWED else ()
    if issubclass(kind, tuple):
        return item[:_MOST_FOLLOWED]  # type: ignore[no-any-return]
    if issubclass(kind, torch.Tensor):
        undo(partial(_reset, item, "requires_grad", item.requires_grad))
        return ()
    if _saved_numbers(item, undo):
        return ()
    if kind is FunctionType:
        return _reached_by(item, undo) if is_users(item.__code__.co_filename) else [getattr(item, "__wrapped__", None)]
    if kind is CellType:
        with suppress(ValueError):  # it is empty
            undo(partial(setattr, item, "cell_contents", item.cell_contents))
            return [item.cell_contents]
        return ()
    if issubclass(kind, MethodType | partial | property | staticmethod | classmethod):
        return [getattr(item, name, None) for name in ("__func__", "__self__", "func", "args", "keywords", "fget")]
    if hasattr(kind, "cache_clear"):
        misses = item.cache_info().misses
        undo(lambda: item.cache_info().misses == misses or item.cache_clear())
        return [item.__wrapped__]
    if issubclass(kind, type):
        if not _is_users_class(item):
            return ()
        undo(partial(_reset_class, item, dict(vars(item))))
        return [*vars(item).values(), *item.__bases__]
    if issubclass(kind, torch.nn.Module):
        undo(partial(_reset, item, "__class__", kind))  # a lazy module changes it
        if issubclass(kind, torch.jit.ScriptModule) and hasattr(item, "training"):  # it keeps this elsewhere
            undo(partial(_reset, item, "training", item.training))
    elif kind not in (SimpleNamespace, threading.local) and not _is_users_class(kind):
        return ()
    slots = [each for base in kind.__mro__ if "__slots__" in vars(base) for each in vars(base).values()]
    held = {each: getattr(item, each.__name__, _MISSING) for each in slots if type(each) is MemberDescriptorType}
    undo(partial(_refill_slots, item, held))
    return [getattr(item, "__dict__", None), kind, *held.values()]


def _saved_numbers(item: Any, undo: _Undo) -> bool:
    """For a random generator or a NumPy array."""
    library, name = str(type(item).__module__).partition(".")[0], type(item).__name__
    if (library, name) == ("random", "Random"):
        undo(partial(item.setstate, item.getstate()))
    elif (library, name) in (("torch", "Generator"), ("numpy", "RandomState")):
        undo(partial(item.set_state, item.get_state()))
    elif (library, name) == ("numpy", "Generator"):
        undo(partial(setattr, item.bit_generator, "state", item.bit_generator.state))
    elif (library, name) == ("numpy", "ndarray") and item.flags.writeable and item.size <= _MOST_COPIED:
        undo(partial(item.__setitem__, ..., item.copy()))
    else:
        return False
    return True


def _refill_slots(item: object, held: dict[Any, object]) -> None:
    for slot, value in held.items():
        with suppress(AttributeError):  # it is still empty
            slot.__delete__(item) if value is _MISSING else slot.__set__(item, value)


def _is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return is_users(file) if file else kind.__module__.partition(".")[0] not in sys.stdlib_module_names


def _reached_by(function: FunctionType, undo: _Undo) -> list[object]:
    """Its closure and defaults, and the globals that it names, also those of the user's other files."""
    names, scopes = set(_names_in(function.__code__)), [function.__globals__]
    modules = [each for name in names if isinstance(each := function.__globals__.get(name), ModuleType)]
    scopes += [vars(each) for each in modules if is_users(vars(each).get("__file__") or "<frozen")]
    found = [(scope, name, scope.get(name, _MISSING)) for scope in scopes for name in names]
    undo(partial(_rebind, found))
    own = [function.__closure__, function.__defaults__, function.__kwdefaults__, function.__dict__]
    return [*own, *(value for *_, value in found)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _rebind(found: Iterable[tuple[dict[str, object], str, object]]) -> None:
    for scope, name, value in found:
        if value is not _MISSING:
            scope[name] = value
        elif not isinstance(scope.get(name), ModuleType):
            scope.pop(name, None)


def _content(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


def _refill(container: Any, content: list[Any]) -> None:
    now = _content(container)
    if len(now) != len(content) or not all(map(is_, now, content)):
        container.clear()
        if isinstance(container, dict):
            for key, value in zip(content, content[len(content) // 2 :], strict=False):
                container[key] = value
        else:
            (container.update if isinstance(container, set) else container.extend)(content)


def _reset(item: object, name: str, value: object) -> None:
    if getattr(item, name) != value:
        setattr(item, name, value)


def _reset_class(kind: type, members: dict[str, object]) -> None:
    for name in vars(kind).keys() - members.keys():
        delattr(kind, name)
    for name, value in members.items():
        if vars(kind).get(name, _MISSING) is not value:
            setattr(kind, name, value)
