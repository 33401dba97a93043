"""Gives items their names. It looks at no value, so `--set` renames nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from cnncalc.formats.spec.declarations import MERGES
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.syntax.faults import Faults
from cnncalc.formats.spec.syntax.tree import Scalar, written
from cnncalc.formats.spellings.table import read_word

_NEED_A_PATH = frozenset(("name", "repeat", "for", "share"))


Member = tuple[Item, bool]  # True where it stands for the item's merge


def assign_names(items: list[Item], reserved: Collection[str], faults: Faults, given_names: set[str]) -> None:
    """Name the items of one scope, and of those inside it. `given_names` collects the names that the file gives."""
    _name_scope(list(_members(items)), reserved, faults, given_names)


def _name_scope(members: list[Member], reserved: Collection[str], faults: Faults, given_names: set[str]) -> None:
    taken: dict[str, int] = {}
    for item, is_merge in members:
        if not is_merge and (tree := item.keys.get("name")):
            name = tree.text.strip() if isinstance(tree, Scalar) else ""
            if not name or not name.isprintable():
                faults.add(tree.fault("invalid-value", f"`{written(tree)}` can't be a name", "use one line of text"))
            elif name in taken or name in reserved or name == "previous":
                owner = "an input" if name in reserved else "the item before"
                owner = f"the item on line {taken[name]}" if name in taken else owner
                message = f"`{written(tree)}` already means {owner}"
                faults.add(tree.fault("duplicate-name", message, "choose another name"))
            else:
                item.name, taken[name] = name, tree.line
    given_names.update(taken)
    counters: Counter[str] = Counter()

    def next_name(stem: str) -> str:
        while True:
            counters[stem] += 1
            name = f"{stem}{'_' if stem[-1:].isdigit() else ''}{counters[stem]}"
            if name not in taken and name not in reserved:
                taken[name] = 0
                return name

    for item, is_merge in members:
        if is_merge:
            item.merge_name = next_name(_merge_stem(item))
            continue
        item.name = item.name or next_name(item.spelling.type)
        if item.bodies:
            _name_scope(list(_contents(item)), reserved, faults, given_names)


def _members(items: list[Item]) -> Iterator[Member]:
    """The items named in one scope, where a structure with no path of its own gives way to its contents."""
    for item in items:
        if item.bodies and not _NEED_A_PATH & item.keys.keys():
            yield from _contents(item)
        else:
            yield item, False


def _contents(structure: Item) -> Iterator[Member]:
    for body in structure.bodies:
        yield from _members(body)
    yield structure, True


def _merge_stem(item: Item) -> str:
    if item.spelling.type != "parallel":
        return "add" if item.spelling.type == "residual" else "group"
    merge = item.arguments.get("merge")
    return "concat" if merge is None else (isinstance(merge, Scalar) and read_word(merge.text, MERGES)) or "merge"
