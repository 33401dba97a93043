"""Keys as people type them: any case, with or without `_`, `-` and spaces."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache

from cnncalc.spec.faults import Faults
from cnncalc.spec.tree import Mapping, Scalar, Tree, written

Entry = tuple[Scalar, Tree]


@lru_cache(maxsize=4096)
def plain(key: str) -> str:
    """What is left of a key once spelling is set aside. A single letter keeps its case: K is not k."""
    return key if len(key) == 1 else "".join(key.lower().replace("_", " ").replace("-", " ").split())


def spellings(names: Iterable[str], aliases: dict[str, str] | None = None) -> dict[str, str]:
    """Plain spelling → name, for `names` and for those space-separated `aliases` that belong to one of them."""
    table = {plain(name): name for name in names}
    for name, others in (aliases or {}).items():
        if plain(name) in table:
            table = dict.fromkeys(map(plain, others.split()), name) | table
    return table


def all_entries(mapping: Mapping, identify: Callable[[str], object] = plain) -> list[Entry]:
    """The entries as written, then those from `<<` that they don't override."""
    if not mapping.merged:
        return mapping.entries
    entries: list[Entry] = []
    present: set[object] = set()
    for source in (mapping, *mapping.merged):
        entries += [entry for entry in source.entries if identify(entry[0].text) not in present]
        present.update(identify(key.text) for key, _ in source.entries)
    return entries


def keyed(entries: Iterable[Entry], name_of: Callable[[Scalar, Tree], str | None], faults: Faults) -> dict[str, Entry]:
    """Entries by the name that `name_of` gives them, with duplicates reported. None leaves an entry out."""
    found: dict[str, Entry] = {}
    for key, value in entries:
        if (name := name_of(key, value)) is None:
            continue
        if name in found:
            first, first_value = found[name]
            spelled = "" if first.text == key.text else f" as `{written(first)}`"
            message = f"`{written(key)}` is given twice: first{spelled} on line {first.line}"
            help = f"keep one of `{written(first_value, 1)}` and `{written(value, 1)}`"
            faults.add(key.fault("duplicate-key", message, help))
        else:
            found[name] = key, value
    return found


def named(mapping: Mapping, faults: Faults) -> dict[str, Entry]:
    """For a mapping whose keys are the user's own names."""
    return keyed(all_entries(mapping, str), lambda key, _: key.text, faults)
