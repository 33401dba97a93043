"""Changes that might mend a model, in cnncalc's terms, and what a source does to try them in its own language."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.fixes import Fix
from cnncalc.graph.graph import Source
from cnncalc.graph.node import Node

# A tuple has a number for each axis, or is a shape. None leaves the argument out.
Given = int | bool | str | tuple[int, ...] | None
# For an argument, the layers whose value it is meant to match, so that a source can reuse the way that is written.
Models = Mapping[str, Sequence[Node]]


class Setting(NamedTuple):
    """Other arguments for a layer."""

    node: Node
    arguments: Mapping[str, Given]
    follows: Models = {}  # noqa: RUF012 (a Mapping)


class Insertion(NamedTuple):
    """A new layer on one input of a merge."""

    node: Node
    side: int  # among the node's sources
    type_name: str
    arguments: Mapping[str, Given] = {}
    like: int | None = None  # the source whose size it takes
    follows: Models = {}  # noqa: RUF012 (a Mapping)
    is_shortcut: bool = False  # the projection of a residual block


Edit = Sequence[Setting | Insertion]  # made together; an insertion comes alone


class Rewrite(NamedTuple):
    """One way to make an edit. The edited model keeps the names and lines of its layers."""

    fix: Fix
    source: Callable[[], Source]


class Editor(ABC):
    """A source that its user can edit has one as its attribute `editor`."""

    holds_input_size = False  # then another input size is as small a change as any, and is offered first

    @abstractmethod
    def rewrites(self, edit: Edit, fault: Diagnostic) -> Iterator[Rewrite]:
        """The likeliest first; none for what the language can't say."""

    def input_names(self, node: Node) -> Sequence[str]:
        """What the text calls the node's sources."""
        return node.sources
