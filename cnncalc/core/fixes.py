"""A checked fix, as data."""

from typing import NamedTuple

from cnncalc.core.diagnostics import Position


class Change(NamedTuple):
    """What a fix does to one layer, in the words of the model's own language."""

    layer: str
    position: Position | None
    arguments: tuple[tuple[str, str | None], ...] = ()  # None leaves one out
    inserted: str | None = None  # a layer to put before it
    replacement: str | None = None  # the new text for `position`, where that is all it takes


class Fix(NamedTuple):
    """Changes, or other input shapes, that a build has shown to get past a fault."""

    text: str
    changes: tuple[Change, ...] = ()
    inputs: tuple[tuple[str, tuple[int, ...]], ...] = ()  # by name, channels first
    uncovers: str | None = None  # the layer or line that then needs a change too
