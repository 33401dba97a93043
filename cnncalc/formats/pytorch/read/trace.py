"""What a forward pass did, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from cnncalc.core.shape import Shape
from cnncalc.formats.importer.unknown import STOP_BEFORE

_LONGEST_LAYER = 10  # a module with this many operations is not one layer with some steps around it


class Stored(NamedTuple):
    """A parameter or a buffer."""

    path: str
    kind: Any
    shape: Shape


class Value:
    """A tensor's content at one moment. It is `live` if it depends on the input; the rest are constants."""

    __slots__ = ("data", "filler", "live", "shape", "stored")

    def __init__(self, shape: Shape, live: bool, stored: tuple[Stored, ...] = (), data: Any = None) -> None:
        self.shape = shape  # as PyTorch has it, with the batch
        self.live = live
        self.stored = stored  # what a constant was computed from
        self.data = data  # a constant's tensor, where it was worked out
        self.filler: float | None = None  # the value of every entry, as known without the data

    @property
    def number(self) -> float | None:
        """The value of a constant's entries, if they are all the same and stay so."""
        if self.stored or self.data is None or self.data.is_complex() or not self.data.numel():
            return self.filler
        low, high = float(self.data.min()), float(self.data.max())
        return low if low == high else None


class Visit:
    """One call of a module."""

    def __init__(self, path: str, module: object) -> None:
        self.path, self.module = path, module
        self.operations: list[Operation] = []  # its own
        self.is_leaf = True  # no module that it called did anything


class Operation(NamedTuple):
    name: str  # ATen's, without the underscore of an in-place form
    arguments: Mapping[str, Any]  # by their names in its schema, with a `Value` for each tensor
    results: tuple[Value, ...]  # none if it failed
    visit: Visit
    called_as: str  # the operator that the module called, of which this may be a part

    def values(self) -> list[Value]:
        listed = (
            argument if isinstance(argument, list | tuple) else [argument] for argument in self.arguments.values()
        )
        return [entry for entries in listed for entry in entries if isinstance(entry, Value)]

    def module_path(self) -> str | None:
        """The path of the module that this operation stands for, if there is one."""
        visit, weight = self.visit, self.arguments.get("weight")
        if isinstance(weight, Value) and len(weight.stored) == 1:
            owner, _, attribute = weight.stored[0].path.rpartition(".")
            if owner and attribute == "weight" and f"{owner}.".startswith(f"{visit.path}." if visit.path else ""):
                return owner
        if visit.is_leaf and len(visit.operations) < _LONGEST_LAYER:
            weighted = [each for each in visit.operations if any(value.stored for value in each.values())]
            principal = weighted or visit.operations or [self]
            if len(principal) == 1 and principal[0] is self:
                return visit.path or None
        return None


class Failure(NamedTuple):
    """Why a forward pass stopped."""

    error: BaseException
    visit: Visit
    shapes: tuple[Shape, ...]  # of what that module was given
    operation: Operation | None


class ConstantWork(NamedTuple):
    place: str  # the module's path, or else the operator
    macs: int
    step: int  # how many operations came before it


class Trace(NamedTuple):
    batch: int
    inputs: Mapping[str, Value]
    operations: list[Operation]
    outputs: list[Value]
    failure: Failure | None
    constant_work: list[ConstantWork]


class UnsupportedError(Exception):
    """Something that no layer expresses. The message follows the layer's name."""

    def __init__(self, message: str, help: str = "", rule: str = "unsupported-op") -> None:
        super().__init__(message)
        self.rule = rule
        self.help = help or STOP_BEFORE
