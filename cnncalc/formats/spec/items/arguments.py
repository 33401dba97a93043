"""Sorts what is written in an item into its arguments and the keys that every item takes, under their own names."""

from __future__ import annotations

from functools import cache

from cnncalc.core.diagnostics import Fault
from cnncalc.formats.spec.declarations import ITEM_KEYS, STRUCTURES, item_layer
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.syntax import punctuation
from cnncalc.formats.spec.syntax.faults import Faults
from cnncalc.formats.spec.syntax.keys import plain
from cnncalc.formats.spec.syntax.mappings import all_entries, keyed
from cnncalc.formats.spec.syntax.tree import Entry, Mapping, Scalar, Sequence, Tree, is_null
from cnncalc.formats.spellings.table import ITEM_KEY_SPELLINGS, Spelling, argument_spellings, is_harmless

_SIZE_ARGUMENTS = ("kernel", "kernel_size", "stride", "padding", "dilation", "size")


def read_arguments(item: Item, word: Scalar, value: Tree | None, beside: list[Entry], faults: Faults) -> None:
    """`value` stands under the type `word`, and `beside` next to it. A fault leaves the item `broken`."""
    known = item.block.spellings if item.block else argument_spellings(item.spelling)
    before: Tree | None = None  # the value that a run of digits may have been cut from

    def refuse(fault: Fault) -> None:
        item.broken = True
        faults.add(fault)

    def name_of(key: Scalar, given: Tree) -> str | None:
        nonlocal before
        name = known.get(plain(key.text)) or ITEM_KEY_SPELLINGS.get(plain(key.text))
        if name is None and (item.block or not is_harmless(key.text, item.spelling.type)):
            from cnncalc.formats.spec.hints.unknown_words import unknown_argument

            refuse(punctuation.punctuation(key, given, before) or unknown_argument(key, given, item, known))
        before = before if key.text.isdigit() else given
        return name

    entries = beside
    if isinstance(value, Mapping) and not _is_named_shape(item, value):
        entries = all_entries(value, lambda key: known.get(plain(key), plain(key))) + beside
    elif value is not None and not is_null(value):
        try:
            entries = _short_form(item, word, value) + beside
        except Fault as fault:
            refuse(fault)
    for name, (_, given) in keyed(entries, name_of, faults).items():
        if (
            name in _SIZE_ARGUMENTS
            and item.spelling.type != "embedding"
            and (slip := punctuation.arithmetic(name, given))
        ):
            refuse(slip)
        elif not is_null(given) or name == "layers":
            is_key = name in ITEM_KEYS and not (item.block and name in item.block.defaults)
            (item.keys if is_key else item.arguments)[name] = given
    if not item.broken and (missing := [name for name in _required(item) if name not in item.arguments]):
        from cnncalc.formats.spec.hints.unknown_words import missing_arguments

        refuse(missing_arguments(word, item, missing))


def _is_named_shape(item: Item, value: Mapping) -> bool:
    takes_shape = item.block is None and item.spelling.type in ("reshape", "constant")
    return takes_shape and any(plain(key.text) == "channels" for key, _ in value.entries)


def _required(item: Item) -> list[str]:
    if item.block:
        return [name for name, default in item.block.defaults.items() if default is None]
    return _required_of(item.spelling)


@cache
def _required_of(spelling: Spelling) -> list[str]:
    if spelling.type in STRUCTURES:
        return list(STRUCTURES[spelling.type].keys)[:1]
    defaults, declared = dict(spelling.dialect.defaults), item_layer(spelling.type).arguments
    return [name for name, argument in declared.items() if argument.required and name not in defaults]


def _short_form(item: Item, word: Scalar, value: Tree) -> list[Entry]:
    """The entry that `word: value` is short for."""
    if item.block:
        name = next(iter(item.block.defaults), None)
    elif item.spelling.type in STRUCTURES:
        name = next(iter(STRUCTURES[item.spelling.type].keys))
    else:
        name = _short_form_of_layer(item, value)
        is_flag = isinstance(value, Scalar) and value.text.lower() == "true"
        if not name and is_flag and item_layer(item.spelling.type).in_place:
            return []  # PyTorch's `inplace`
        if not (isinstance(value, Scalar) and value.text.replace(".", "").replace("_", "").isalnum()):
            from cnncalc.formats.spec.hints.transcription import check_short_form

            check_short_form(word, item.spelling, name, value)
    if not name:
        from cnncalc.formats.spec.hints.unknown_words import no_short_form

        raise no_short_form(word, item, value)
    key = Scalar(value.file, value.line, value.column, value.length)
    key.text, key.plain = name, True
    return [(key, value)]


def _short_form_of_layer(item: Item, value: Tree) -> str | None:
    layer, dialect = item_layer(item.spelling.type), item.spelling.dialect
    text = value.text if isinstance(value, Scalar) else ""
    if layer.input_count[0] > 1 and isinstance(value, Sequence):
        return "from"
    # PyTorch's first arguments, where the value can't be meant for ours.
    if layer.type_name == "layernorm" and (isinstance(value, Sequence) or text.startswith("(")):
        return "normalized_shape"
    if layer.type_name == "prelu" and text.isdigit():
        return "num_parameters"
    return layer.short_form if dialect.short_form is None else dialect.short_form
