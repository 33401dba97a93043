"""What changed between two models: the totals, and the layers that were added, removed or changed."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.analysis.figures import Cost
from cnncalc.comparison.alignment import Traits, align
from cnncalc.comparison.equivalence import Setting, changed_settings, changed_weights, essence, structural_order
from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.dtypes import MIXED
from cnncalc.core.numbers import Number, fraction
from cnncalc.graph import Graph, Node
from cnncalc.search.amounts import figure_named, read_amount

COUNTS = ("params", "buffers", "macs", "flops")


class TotalChange(NamedTuple):
    old: int
    new: int

    @property
    def change(self) -> int:
        return self.new - self.old

    @property
    def percent(self) -> float | None:
        """None for growth from zero."""
        return 100 * self.change / self.old if self.old else None if self.new else 0.0


class Side(NamedTuple):
    """A layer as one of the two models has it."""

    node: Node
    cost: Cost


class LayerChange(NamedTuple):
    old: Side | None
    new: Side | None
    settings: Sequence[Setting] = ()  # its own type, arguments and `from`; empty if it only follows other changes

    @property
    def status(self) -> Literal["added", "removed", "changed"]:
        return "added" if self.old is None else "removed" if self.new is None else "changed"

    @property
    def node(self) -> Node:
        """As the new model has it, unless it was removed."""
        side = self.new or self.old
        assert side
        return side.node

    @property
    def name(self) -> str:
        return self.node.name

    def change(self, figure: str) -> int:
        old, new = (getattr(side.cost, figure) if side else 0 for side in (self.old, self.new))
        return new - old


class Allowance(NamedTuple):
    """How much a figure may grow: by `amount`, or by that share of what it was."""

    figure: str
    amount: Number
    is_percentage: bool
    text: str

    def is_exceeded(self, total: TotalChange) -> bool:
        return total.change > (self.amount * total.old / 100 if self.is_percentage else self.amount)


class Comparison(NamedTuple):
    old: Graph
    new: Graph
    totals: dict[str, TotalChange]  # for each field of `Totals`, and any other figure that is limited
    layers: list[LayerChange]
    unchanged: int  # layers
    allowances: Sequence[Allowance]
    doubts: Sequence[Diagnostic]  # about the figures of either

    @property
    def exceeded(self) -> list[Allowance]:
        return [each for each in self.allowances if each.is_exceeded(self.totals[each.figure])]

    @property
    def differs(self) -> bool:
        return bool(self.layers) or any(total.change for total in self.totals.values())

    @property
    def ok(self) -> bool:
        return not (self.exceeded or (self.allowances and self.doubts))


class ModelChange(NamedTuple):
    """What has become of one model since a revision."""

    model: str  # relative to the repository
    status: str  # unchanged, changed, added, removed or broken
    old: Graph | None
    new: Graph | None
    diff: Comparison | None  # None if a side can't be built; an absent one counts as empty
    diagnostics: Sequence[Diagnostic]
    ok: bool
    renamed_from: str | None = None  # the removed model that an added one is compared with


def read_allowances(entries: Iterable[tuple[str, object]]) -> list[Allowance]:
    allowances = []
    for name, amount in entries:
        figure, text = figure_named(name, "--fail-over"), str(amount).strip().removeprefix("+")
        if not text.endswith("%"):
            allowances.append(Allowance(figure, read_amount(figure, text, "--fail-over"), False, text))
        elif match := re.fullmatch(r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})\s*%", text, re.ASCII):
            allowances.append(Allowance(figure, fraction(match[1]), True, text))
        else:
            raise UsageError(f"--fail-over: `{text}` is not a percentage; write it like 5% or 0.5%")
    return allowances


def compare(
    old: Graph,
    new: Graph,
    before: Mapping[str, int],
    after: Mapping[str, int],
    allowances: Sequence[Allowance],
    doubts: Sequence[Diagnostic],
) -> Comparison:
    """`before` and `after` are the amounts of the figures, of which a model that is not there has none."""
    totals = {figure: TotalChange(before.get(figure, 0), after.get(figure, 0)) for figure in after or before}
    layers = [] if old.nodes is new.nodes else _changed_layers(old, new)
    unchanged = len(new.nodes) - sum(each.new is not None for each in layers)
    return Comparison(old, new, totals, layers, unchanged, allowances, doubts)


def _changed_layers(old: Graph, new: Graph) -> list[LayerChange]:
    numbers: dict[Hashable, int] = {}
    sides = [list(map(Side, each.nodes, Analysis(each).costs)) for each in (old, new)]
    traits = [[_traits(side, numbers) for side in each] for each in sides]

    def changes(orders: list[list[int]]) -> list[LayerChange]:
        pairs = align(*([each[index] for index in order] for each, order in zip(traits, orders, strict=True)))
        before, after = ([each[index] for index in order] for each, order in zip(sides, orders, strict=True))
        paired = [(None if i is None else before[i], None if j is None else after[j]) for i, j in pairs]
        return list(_changes(paired, old, new))

    listed = [list(range(len(each))) for each in sides]
    layers = changes(listed)
    if len(layers) > 1 and (wired := [structural_order(old), structural_order(new)]) != listed:
        layers = min(layers, changes(wired), key=lambda rows: (len(rows), sum(len(row.settings) for row in rows)))
    return layers


def _traits(side: Side, numbers: dict[Hashable, int]) -> Traits:
    node, layer = side.node, side.node.layer
    arguments = essence(layer, node.input_shapes)
    whole = (arguments, node.shape, side.cost[: len(COUNTS)])
    keys = (layer.family, whole, arguments[0], arguments, node.shape[1:], (node.name,))
    family, same, kind, settings, size, name = [numbers.setdefault(key, len(numbers)) for key in keys]
    is_telling = not node.name.removeprefix(layer.type_name).lstrip("_").isdigit()
    return Traits(family, same, kind, settings, size, name, is_telling)


def _changes(pairs: Sequence[tuple[Side | None, Side | None]], old: Graph, new: Graph) -> Iterator[LayerChange]:
    by_name = old.inputs.keys() == new.inputs.keys()
    renamed = dict(zip(old.inputs, old.inputs if by_name else new.inputs, strict=False))
    for before, after in pairs:
        values = zip(before.node.outputs, after.node.outputs, strict=False) if before and after else ()
        renamed |= {first.name: second.name for first, second in values}
    kept = set(renamed.values())
    for before, after in pairs:
        if not (before and after):
            yield LayerChange(before, after)
            continue
        settings = [] if before.node.layer == after.node.layer else list(changed_settings(before.node, after.node))
        # Where each model has one type, a line above the layers says so.
        settings += changed_weights(before.node, after.node, with_dtypes=MIXED in (old.dtype, new.dtype))
        if _is_rewired(before.node, after.node, renamed, kept):
            settings.append(Setting("from", before.node.sources, after.node.sources))
        owners = [owner.name if owner else None for owner in (old.owner(before.node), new.owner(after.node))]
        if owners.count(None) == 1:
            settings.append(Setting("share", *owners))
        counts_differ = before.cost[: len(COUNTS)] != after.cost[: len(COUNTS)]
        if settings or counts_differ or before.node.shape != after.node.shape:
            yield LayerChange(before, after, settings)


def _is_rewired(old: Node, new: Node, renamed: Mapping[str, str], kept: set[str]) -> bool:
    """Reading from a layer that was added, or no longer from one that was removed, is told by that layer's row."""
    before = [renamed[source] for source in old.sources if source in renamed]
    after = [source for source in new.sources if source in kept]
    if len(before) < len(old.sources) or len(after) < len(new.sources):
        return False
    return sorted(before) != sorted(after) if new.layer.commutative else before != after
