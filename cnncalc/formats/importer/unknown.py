"""One error lists all that a model uses and that has no translation."""

from __future__ import annotations

from cnncalc.formats.importer.faults import STOP_BEFORE
from cnncalc.graph import Builder, Graph, Origin

_LISTED_NAMES = 3


def report_unread(builder: Builder, layer: str, kind: str, help: str, origin: Origin) -> None:
    """Each is reported apart and without a message at first, so that `--until` can cut it off."""
    builder.report("unsupported-op", "", f"{kind}\n{help}", layer, origin)


def with_unread_listed(graph: Graph) -> Graph:
    """The builder's finished graph, with one error for those that are left."""
    unworded = [each for each in graph.diagnostics if not each.message]
    if not unworded:
        return graph
    names_by_kind: dict[str, list[str]] = {}
    help = STOP_BEFORE
    for each in unworded:
        kind, _, own_help = each.help.rpartition("\n")
        names_by_kind.setdefault(kind, []).append(str(each.layer))
        help = own_help if help == STOP_BEFORE else help
    listing = ", ".join(
        f"{kind} ({', '.join(names[:_LISTED_NAMES])}{', …' if names[_LISTED_NAMES:] else ''})"
        for kind, names in names_by_kind.items()
    )
    error = unworded[0]._replace(message=f"cnncalc can't read {listing}", help=help)
    return graph._replace(diagnostics=[error, *(each for each in graph.diagnostics if each.message)])
