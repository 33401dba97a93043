"""An entry of `layers` as read once: what it is and which arguments it has, before any value is worked out."""

from __future__ import annotations

from cnncalc.core.diagnostics import Position
from cnncalc.formats.spec.declarations import is_item_layer
from cnncalc.formats.spec.syntax.keys import spellings
from cnncalc.formats.spec.syntax.tree import Tree
from cnncalc.formats.spellings.table import Spelling
from cnncalc.layers import Layer

Made = tuple[Layer, str | None]  # and the activation that follows it
_NO_RULES: frozenset[str] = frozenset()


class Block:
    def __init__(self, name: str, defaults: dict[str, Tree | None]) -> None:
        self.name = name
        self.defaults = defaults  # None where the argument is required
        self.spellings = spellings(defaults)
        self.items: list[Item] = []


class Item:
    def __init__(self, position: Position, spelling: Spelling, block: Block | None = None) -> None:
        self.position, self.spelling, self.block = position, spelling, block
        self.is_layer = block is None and is_item_layer(spelling.type)
        self.arguments: dict[str, Tree] = {}
        self.keys: dict[str, Tree] = {}  # those that every item takes
        self.bodies: tuple[list[Item], ...] = ()  # a structure's paths
        self.name = ""  # none for a structure whose items belong to the scope around it
        self.merge_name = ""  # of the layer that joins a structure's paths
        self.ignore = _NO_RULES
        self.broken = False  # it has a fault, which has been reported
        # Its layer if it reads no variable, after the rank and the layout that it holds for.
        self.constant: tuple[object, Made] | None = None
