"""Iterators that work out each entry when it is asked for, as generators, `enumerate` and `zip` do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cnncalc.formats.source.python.values import MISSING, Attributes, Needed, Scope, Special, Unknown

if TYPE_CHECKING:
    from cnncalc.formats.source.python.state import State


class Lazy(Special):
    """`entries` raises `Needed` where the rest is unknown. It runs in `scope`, or else in that of its making."""

    def __init__(self, py: State, entries: Iterator[Any], scope: Scope | None = None) -> None:
        self._py, self._entries, self._frame = py, entries, (scope or py.scope, py.node, py.calls)
        # What was taken can't be put back, so the two counts differ once a branch that took some has been undone.
        self._taken, self._undoable = 0, py.new(Attributes(taken=0))

    def __iter__(self) -> Lazy:
        return self

    def __next__(self) -> Any:
        py = self._py
        if py.known(self)._undoable["taken"] != self._taken:
            raise Needed(py.unknown("goes through an iterator that may have been used up"))
        py.spend(1)
        py.changing(self._undoable)["taken"] = self._taken = self._taken + 1
        outer = py.scope, py.node, py.calls
        py.scope, py.node, py.calls = self._frame
        try:
            return py.current(next(self._entries))
        except Needed as needed:
            py.spoil(self, needed.unknown)
            raise
        finally:
            py.scope, py.node, py.calls = outer

    def operate(self, py: State, name: str, *operands: Any) -> Any:
        return self if name == "copy" else MISSING

    def is_instance(self, of: Any) -> bool:
        return getattr(of, "name", "") == "Iterable"

    def given_away(self, py: State, result: Unknown) -> None:
        py.perhaps(result, lambda: drained(self))


def drained(entries: Iterator[Any]) -> Any:
    """A list of them, or else an unknown that holds those that are known."""
    found = []
    try:
        for entry in entries:
            found.append(entry)
    except Needed as needed:
        return needed.unknown.but(path="", parts=(*needed.unknown.parts, found))
    return found


def until_unknown(entries: Iterator[Any]) -> Iterator[tuple[Any, bool]]:
    """Each entry, and whether it is an unknown that stands for all the rest."""
    try:
        for entry in entries:
            yield entry, False
    except Needed as needed:
        yield needed.unknown.but(path=""), True
