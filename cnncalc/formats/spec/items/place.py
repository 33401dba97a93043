"""Where in the expansion an item stands."""

from typing import NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_NESTING
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.syntax.faults import Faults
from cnncalc.graph import Origin


class Share:
    """Each layer under `path` uses the weights of its twin under `owner`."""

    def __init__(self, path: str, owner: str) -> None:
        self.path, self.owner = path, owner


class Place(NamedTuple):
    origin: Origin
    depth: int = 0
    within: tuple[object, ...] = ()  # the blocks and files being expanded
    share: Share | None = None
    included: bool = False
    trainable: bool = True

    def of(self, item: Item) -> "Place":
        """The place of an item that stands directly inside this one."""
        (_, calls, ignore), depth, within, share, included, trainable = self
        # This runs for every item, and a NamedTuple's own constructor takes twice as long.
        origin = tuple.__new__(Origin, (item.position, calls, ignore | item.ignore if item.ignore else ignore))
        return tuple.__new__(Place, (origin, depth + 1, within, share, included, trainable))

    def calling(self, definition: object, name: str, faults: Faults, ignore: frozenset[str] = frozenset()) -> "Place":
        """The place inside a block or a file that is called from here."""
        origin = self.origin
        if definition in self.within:
            message = f"`{name}` comes to contain itself, which would go past the limit of {MAX_NESTING} levels"
            help = "use `repeat` or `for` in place of recursion; a block also hides a layer type of the same name"
            raise faults.stop(Fault("recursive-definition", message, help), origin)
        assert origin.position
        origin = Origin(origin.position, (origin.position, *origin.calls), origin.ignore | ignore)
        return Place(origin, self.depth, (*self.within, definition), self.share, self.included, self.trainable)
