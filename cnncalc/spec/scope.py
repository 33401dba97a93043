"""What a name means at one place in the expansion: a variable, or an earlier layer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from cnncalc.diagnostics import Fault, closest, suggest
from cnncalc.shape import Layout

Sources = tuple[str, ...]


class Unknown(Exception):
    """A value depends on something that failed. That has been reported, so this is not."""


class Target(NamedTuple):
    """An earlier item: its full path, and the nodes that are its output."""

    path: str
    nodes: Sources


class Word(str):
    """A block argument that is no variable, with the layer that it names, if any, where the call is written."""

    target: Target | None


class FileState:
    """What holds for all items of one file during one build."""

    def __init__(self, layout: Layout | None, variables: dict[str, Any], given_names: set[str]) -> None:
        self.layout, self.layout_declared = layout, layout is not None
        self.variables, self.given_names = variables, given_names


class Scope(NamedTuple):
    file: FileState
    outputs: dict[str, Sources]  # of every item so far, by its full path
    channels_of: Callable[[Sources], int]
    local: dict[str, Any]  # block arguments and loop variables
    inputs: dict[str, Sources]  # the names that stand for the block's or the file's input
    prefixes: tuple[str, ...] = ("",)  # the paths to look for a layer under, innermost first
    previous: Sources = ()
    arriving: Sources = ()  # what the current item reads

    def is_variable(self, name: str) -> bool:
        return name in self.local or name in self.file.variables or name == "in_channels"

    def variable(self, name: str) -> Any:
        values = self.local if name in self.local else self.file.variables
        if name in values:
            if values[name] is Unknown:
                raise Unknown
            return values[name]
        if name == "in_channels" and self.arriving:
            return self.channels_of(self.arriving)
        raise self.unknown_variable(name)

    def unknown_variable(self, name: str) -> Fault:
        def help() -> str:
            if name == "index":
                return "`index` exists under `repeat` and `for`; a block sees it only if it is passed as an argument"
            if name == "in_channels":
                return "`in_channels` exists only in an item that something arrives at"
            match = closest(name, [*self.local, *self.file.variables, "in_channels"][-500:])
            return f"did you mean `{match}`?" if match else f"define it under `vars`; a word needs quotes: '{name}'"

        return Fault("unknown-variable", f"there is no variable `{name}` here", help)

    def find(self, name: str) -> Target | None:
        if name == "previous":
            return Target(self.previous[0], self.previous) if self.previous else None
        if name in self.inputs:
            return Target(name, self.inputs[name])
        for prefix in self.prefixes:
            if (path := prefix + name) in self.outputs:
                return Target(path, self.outputs[path])
        return None

    def unknown_layer(self, name: str) -> Fault:
        def help() -> str:
            inside = next((path for path in reversed(self.outputs) if path.endswith(f".{name}")), None)
            if inside:
                return f"it is inside another item; write its path, `{inside}`"
            if name in self.file.given_names:
                return f"`{name}` comes later; layers run in the order listed, so move it up"
            paths = list(self.outputs)[-500:]
            visible = [
                path.removeprefix(prefix) for prefix in self.prefixes for path in paths if path.startswith(prefix)
            ]
            return suggest(name, dict.fromkeys([*self.inputs, *visible, "previous"]), "names so far")

        return Fault("unknown-name", f"no earlier layer or input is named `{name[:80]}`", help)
