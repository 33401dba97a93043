"""One error lists all that a model uses and that has no translation."""

from __future__ import annotations

from cnncalc.formats.importer.faults import STOP_BEFORE as STOP_BEFORE
from cnncalc.graph import NO_ORIGIN, Builder, Graph, Origin

_LISTED_NAMES = 3


class Unread:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._found: dict[str, tuple[str, str]] = {}

    def add(self, layer: str, kind: str, help: str = STOP_BEFORE, origin: Origin = NO_ORIGIN) -> None:
        """Each is reported apart and without words at first, so that `--until` can cut it off."""
        self._found[layer] = kind, help
        self._builder.report("unsupported-op", "", "", layer, origin)

    def listed(self, graph: Graph) -> Graph:
        """The builder's finished graph, with one error for those that are left."""
        unworded = [each for each in graph.diagnostics if not each.message]
        if not unworded:
            return graph
        names_by_kind: dict[str, list[str]] = {}
        help = STOP_BEFORE
        for name in (str(each.layer) for each in unworded):
            kind, own_help = self._found[name]
            names_by_kind.setdefault(kind, []).append(name)
            help = own_help if help == STOP_BEFORE else help
        listing = ", ".join(
            f"{kind} ({', '.join(names[:_LISTED_NAMES])}{', …' if names[_LISTED_NAMES:] else ''})"
            for kind, names in names_by_kind.items()
        )
        error = unworded[0]._replace(message=f"cnncalc can't read {listing}", help=help)
        return graph._replace(diagnostics=[error, *(each for each in graph.diagnostics if each.message)])
