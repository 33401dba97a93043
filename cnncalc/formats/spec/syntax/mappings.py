"""The entries of a YAML mapping, with `<<` merged in, and duplicate and unknown keys reported."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from cnncalc.core.diagnostics import suggest
from cnncalc.formats.spec.syntax import punctuation
from cnncalc.formats.spec.syntax.faults import Faults
from cnncalc.formats.spec.syntax.keys import plain
from cnncalc.formats.spec.syntax.tree import Entry, Mapping, Scalar, Tree, is_null, written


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


def mapping_of(tree: Tree, what: str, example: str, faults: Faults) -> dict[str, Entry]:
    """The entries of a mapping whose keys are the user's own names."""
    if not isinstance(tree, Mapping):
        if not is_null(tree):
            message = f"{what} must be a mapping, not `{written(tree, 1)}`"
            faults.add(tree.fault("invalid-value", message, f"write `{example}`"))
        return {}
    entries: dict[str, Entry] = {}
    before: Tree | None = None
    for name, (key, value) in keyed(all_entries(tree, str), lambda key, _: key.text, faults).items():
        if fault := punctuation.punctuation(key, value, before):
            faults.add(fault)
        else:
            entries[name], before = (key, value), value
    return entries


def fields_of(tree: Tree, what: str, known: dict[str, str], faults: Faults) -> dict[str, Entry]:
    """The entries of a mapping with fixed keys; `known` maps plain spellings to them."""

    def name_of(key: Scalar, _: Tree) -> str | None:
        if plain(key.text) not in known:
            help = partial(suggest, key.text.lower(), dict.fromkeys(known.values()), "keys")
            faults.add(key.fault("unknown-key", f"{what} has no key `{written(key)}`", help))
        return known.get(plain(key.text))

    entries = mapping_of(tree, what, f"{{{next(iter(known.values()))}: …}}", faults).values()
    return keyed(entries, name_of, faults)
