"""The interpreter's bookkeeping: limits, what can no longer be relied on, and code that may or may not run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from time import process_time
from typing import Any, TypeVar

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_CALL_DEPTH, MAX_CODE_SECONDS, MAX_CODE_STEPS, MAX_LIST_ENTRIES, MAX_NESTING
from cnncalc.formats.source.python.values import (
    MISSING,
    Attributes,
    Instance,
    Made,
    Needed,
    Raised,
    Refusal,
    Scope,
    Special,
    Unknown,
    Variables,
    within,
)
from cnncalc.formats.source.text.code import Site

T = TypeVar("T")
ENTRIES_IN_A_STEP, _STEPS_BETWEEN_CHECKS = 8, 128
_CONTAINERS = (list, tuple, set, frozenset, dict)


class _Journal:
    """What a stretch of code changed, so that it can be undone."""

    def __init__(self) -> None:
        self.before: dict[int, tuple[Any, Any]] = {}  # by id: a container, and a copy of it
        self.made: dict[int, Any] = {}  # those that are new, and so need no undoing

    def undo(self) -> dict[int, Any]:
        after = {}
        for key, (container, content) in self.before.items():
            after[key] = container.copy()
            _fill(container, content)
        return after


class State:
    scope: Scope
    node: Any  # the one that is being applied

    def __init__(self) -> None:
        self.restart()
        self.calls: tuple[Made, ...] = ()
        self.spoiled: dict[int, Unknown] = {}  # by id: what unknown code may have changed
        self.doubt: Unknown | None = None  # what decides whether the present code runs at all
        self.strict = 0  # above 0, an error in the program is raised; otherwise its result is unknown
        self.catching = 0  # and so it is within a `try`
        self.modes: dict[str, Any] = {}  # that a `with` has set
        self.unknown_calls = 0
        self.lost = False  # whether the last `either` left something unknown that had been known
        self._journals: list[_Journal] = []

    @property
    def site(self) -> Site:
        return Site(self.node, self.scope.code)

    def unknown(self, why: str) -> Unknown:
        return Unknown(why, self.site)

    def current(self, value: Any) -> Any:
        return self.spoiled.get(id(value), value)

    def over_limit(self, what: str) -> Refusal:
        help = "move the model to a file of its own, or give the number itself"
        return Refusal("limit-exceeded", f"this goes past the limit of {what}", help, self.site.position)

    def too_deep(self) -> Refusal:
        return self.over_limit(f"{MAX_CALL_DEPTH} calls, or levels of nesting, within one another")

    def restart(self) -> None:
        """The limits hold for a program's run, and for each pass through its model."""
        self.steps, self._checked_at, self._deadline = 0, 0, process_time() + MAX_CODE_SECONDS

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._checked_at + _STEPS_BETWEEN_CHECKS:
            self._checked_at = self.steps
            if self.steps > MAX_CODE_STEPS:
                raise self.over_limit(f"{MAX_CODE_STEPS:,} steps")
            if process_time() > self._deadline:
                raise self.over_limit(f"{MAX_CODE_SECONDS} seconds")

    def allow(self, entries: int) -> None:
        """To be asked before a list or a text of this length is made."""
        if entries > MAX_LIST_ENTRIES:
            raise self.over_limit(f"{MAX_LIST_ENTRIES:,} entries in a list or a text")
        self.spend(entries // ENTRIES_IN_A_STEP)

    def failed(self, fault: Fault) -> Unknown:
        """An error matters only where a model is made or called, or if its result gets there."""
        fault.at(self.site.position)
        if self.strict or self.catching:
            raise fault
        return self.unknown("fails").but(fault=fault)

    def fail(self, kind: str, message: str, help: str = "") -> Unknown:
        return self.failed(Raised(kind, message[:200], None, help))

    def known(self, value: T, depth: int = 0) -> T:
        """Raises `Needed` if any part of it is unknown. It also bounds the work of comparing or printing it."""
        if isinstance(value, Unknown):
            raise Needed(value)
        if id(value) in self.spoiled:
            raise Needed(self.spoiled[id(value)])
        if isinstance(value, _CONTAINERS):
            if depth > MAX_NESTING:
                raise self.too_deep()
            self.spend(1 + len(value) // 2)
            for entry in value.items() if isinstance(value, dict) else value:
                if type(entry) is not int:
                    self.known(entry, depth + 1)
        elif isinstance(value, str):
            self.steps += len(value) // ENTRIES_IN_A_STEP
        elif isinstance(value, slice):
            self.known((value.start, value.stop, value.step), depth + 1)
        return value

    def spoil(self, value: Any, cause: Unknown, deep: bool = False) -> None:
        """From now on it is unknown, under whatever name it is reached."""
        inside = within(value) if deep else value.parts if isinstance(value, Unknown) else [value]
        self.spend(len(inside))
        for each in inside:
            if isinstance(each, (list, dict, set, Instance, Special)) and id(each) not in self.spoiled:
                self.spoiled[id(each)] = cause.but(parts=(each,), path="", trusted=False, is_method=False)

    def new(self, container: T) -> T:
        if self._journals:
            self._journals[-1].made[id(container)] = container
        return container

    def changing(self, container: T) -> T:
        """Every change to a list, a dict, a scope or an object is announced here first."""
        if self._journals:
            journal, key = self._journals[-1], id(container)
            if key not in journal.before and key not in journal.made:
                old: Any = container
                self.steps += len(old) // ENTRIES_IN_A_STEP
                journal.before[key] = container, old.copy()
        return container

    @contextmanager
    def undone(self) -> Iterator[None]:
        """All that the code inside changes is as before afterwards."""
        kept = self.calls, self.scope, self.strict, self.doubt, dict(self.spoiled)
        self._journals.append(_Journal())
        self.restart()
        try:
            yield
        finally:
            self._journals.pop().undo()
            self.calls, self.scope, self.strict, self.doubt, self.spoiled = kept

    def either(self, doubt: Unknown, *branches: Callable[[], T], starts_surely: bool = False) -> list[T]:
        """The results of branches of which one runs. What they don't agree on is unknown afterwards.

        A branch that raises is taken not to run, unless they all do.
        """
        results, ends, errors, touched = [], [], [], {}
        outer, spoiled = self.doubt, len(self.spoiled)
        made: dict[int, Any] = {}
        self.unknown_calls += not starts_surely
        try:
            for branch in branches:
                self.doubt = outer if starts_surely and branch is branches[0] else doubt
                self._journals.append(journal := _Journal())
                try:
                    result = branch()
                except Raised as error:
                    errors.append(error)
                    continue
                finally:
                    after = self._journals.pop().undo()
                made |= journal.made
                results.append(result)
                ends.append(after)
                touched.update(journal.before)
        finally:
            self.doubt = outer
        if not results:
            raise errors[0]
        self.lost = False
        if self._journals:
            self._journals[-1].made |= made
        for key, (container, before) in touched.items():
            self._merge(container, before, [end.get(key, before) for end in ends], doubt)
        for value in islice(reversed(self.spoiled.values()), len(self.spoiled) - spoiled):
            old = value.parts[0]
            self.lost |= id(old.names if isinstance(old, Instance) else old) in touched
        return results

    def perhaps(self, doubt: Unknown, branch: Callable[[], Any]) -> Any:
        return self.either(doubt, branch, lambda: None)[0]

    def one_of(self, values: list[Any], doubt: Unknown) -> Any:
        if all(_same(values[0], each) for each in values[1:]):
            return values[0]
        parts = {id(part): part for each in values for part in (each.parts if isinstance(each, Unknown) else [each])}
        trusted = all(each is None or (isinstance(each, Unknown) and each.trusted) for each in values)
        return doubt.but(parts=[*parts.values()], path="", trusted=trusted, is_method=False)

    def _merge(self, container: Any, before: Any, ends: list[Any], doubt: Unknown) -> None:
        self.spend(len(before) // ENTRIES_IN_A_STEP)
        is_named = isinstance(container, Variables | Attributes)
        if is_named or (isinstance(container, dict) and all([*end] == [*ends[0]] for end in ends)):
            merged = {}
            for name in {name: None for end in ends for name in end}:
                values = [end.get(name, MISSING) for end in ends]
                if isinstance(container, Variables):  # where a variable is not set, reading it would fail
                    values = [each for each in values if each is not MISSING]
                merged[name] = self.one_of(values, doubt)
                self.lost |= isinstance(merged[name], Unknown) and not isinstance(before.get(name, doubt), Unknown)
            _fill(self.changing(container), merged)
        elif all(_same(tuple(ends[0]), tuple(end)) for end in ends[1:]):
            _fill(self.changing(container), ends[0])
        else:
            self.spoil(container, doubt)
            self.spoiled[id(container)].parts = (container, *ends)


def _same(first: Any, second: Any, depth: int = 0) -> bool:
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, tuple):
        return len(first) == len(second) and depth < 3 and all(map(partial(_same, depth=depth + 1), first, second))
    if isinstance(first, Unknown):
        return bool(first.path) and first.path == second.path
    return isinstance(first, int | float | str) and first == second


def _fill(container: Any, content: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(content)
