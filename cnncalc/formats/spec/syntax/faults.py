"""Collects the faults of one file or one build."""

from __future__ import annotations

from collections.abc import Container

from cnncalc.core.diagnostics import Diagnostic, Fault, Position
from cnncalc.core.limits import MAX_FAULTS
from cnncalc.graph import NO_ORIGIN, Origin


class Stop(Exception):
    """Nothing more can be read; the reason has been reported."""


class Unknown(Exception):
    """A value depends on something that failed. That has been reported, so this is not."""


_Key = tuple[str, Position | None, str]


class Faults:
    """A fault that comes again at the same place, as in a repeated block, only raises its count."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._found: dict[_Key, Diagnostic] = {}
        self._layers: dict[_Key, list[tuple[str, Origin]]] = {}  # every layer that a fault kept from being built

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return list(self._found.values())

    def in_layers(self, kept: Container[str]) -> list[Diagnostic]:
        """The diagnostics, without those that concern only layers which have been cut off."""
        diagnostics = []
        for key, diagnostic in self._found.items():
            if diagnostic.layer is None:
                diagnostics.append(diagnostic)
            elif hit := [(layer, origin) for layer, origin in self._layers[key] if layer in kept]:
                layer, origin = hit[0]
                diagnostics.append(diagnostic._replace(layer=layer, calls=origin.calls, occurrences=len(hit)))
        return diagnostics

    def add(self, fault: Fault, origin: Origin = NO_ORIGIN, layer: str | None = None) -> None:
        position = fault.position or origin.position
        key = (fault.rule, position, "" if layer else fault.message)
        if layer:
            self._layers.setdefault(key, []).append((layer, origin))
        if known := self._found.get(key):
            self._found[key] = known._replace(occurrences=known.occurrences + 1)
            return
        origin = origin._replace(position=position)
        if len(self._found) == MAX_FAULTS:
            message = f"there are more faults than the limit of {MAX_FAULTS}, so reading stops here"
            self._found[key] = origin.diagnostic(self.path, "limit-exceeded", message, "fix those first")
            raise Stop
        self._found[key] = origin.diagnostic(self.path, fault.rule, fault.message, fault.help, layer)

    def stop(self, fault: Fault, origin: Origin = NO_ORIGIN) -> Stop:
        self.add(fault, origin)
        return Stop()
