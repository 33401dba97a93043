"""Shapes as people write them, in a spec or after `--input`: which end holds the channels?"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import AXIS_NAMES, LAYOUTS, Layout, Shape, format_shape, format_sizes, from_layout, to_layout

THOUSANDS = r"[1-9][0-9]{0,2}(?:,[0-9]{3}){1,9}"
_SEPARATORS = str.maketrans("xX×", ",,,")
_OPEN_SIZES = ("None", "none", "null")


def split_sizes(text: str) -> list[int | None] | None:
    """The entries of `3x3`, `3 × 3`, `3,3`, `(3, 3)` or `[None, 3]`; None if the text is something else."""
    text = text.strip()
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1].strip().removesuffix(",")
    if ",0" in text:  # no size starts with 0, so `3,072` and `1,024x3` have a thousands separator
        text = re.sub(rf"(?<![\d,]){THOUSANDS}(?![\d,])", _without_separators, text)
    entries = [entry.strip() for entry in text.translate(_SEPARATORS).split(",")]
    digits = (entry.removeprefix("-") for entry in entries if entry not in _OPEN_SIZES)
    if not all(each.isascii() and each.isdigit() and len(each) <= 30 for each in digits):
        return None
    return [None if entry in _OPEN_SIZES else int(entry) for entry in entries]


def _without_separators(number: re.Match[str]) -> str:
    return number[0].replace(",", "") if ",0" in number[0] else number[0]


def named_shape(sizes: Mapping[str, int]) -> Shape:
    for names in AXIS_NAMES.values():
        if set(names) == set(sizes):
            return tuple(sizes[name] for name in names)
    help = "give `channels` with `length`, with `height` and `width`, or with `depth`, `height` and `width`"
    if set(sizes) == {"depth", "height", "width"}:
        help = "write `channels` for `depth` if this is an image; if it is a 3-D volume, add `channels: 1`"
    raise Fault("invalid-value", f"a shape can't be made of {', '.join(sizes) or 'nothing'}", help)


def write_named(shape: Shape) -> str:
    pairs = to_layout(tuple(zip(AXIS_NAMES[len(shape)], shape, strict=True)), "channels_last")
    return "{" + ", ".join(f"{name}: {size}" for name, size in pairs) + "}"


def evident_layout(sizes: Shape) -> Layout | None:
    """The order that a bare shape shows by itself."""
    if len(sizes) == 3 and (sizes[0] == sizes[1]) != (sizes[1] == sizes[2]):
        return "channels_last" if sizes[0] == sizes[1] else "channels_first"
    if len(sizes) in (2, 3) and (1 <= sizes[0] <= 4) != (1 <= sizes[-1] <= 4):
        return "channels_first" if 1 <= sizes[0] <= 4 else "channels_last"
    return None


def read_bare_shape(
    sizes: Shape, layout: Layout | None, declared: bool, offer: Callable[[str], str] | None = None
) -> tuple[Shape, Layout | None]:
    """The channels-first shape, and the file's layout as known after it.

    `layout` is the file's so far, which was `declared` or shown by an earlier shape. `offer` makes a shape into
    the file's line that an error offers to write; a shape that is in no file has none, and no `layout` to add.
    """
    if len(sizes) == 1:
        return sizes, layout
    evident = evident_layout(sizes)
    line = offer or "`{}`".format
    if layout and evident and evident != layout and not declared:
        write = f"write {line(format_shape(from_layout(sizes, evident), layout, 'x'))}"
        raise Fault(
            "ambiguous-shape",
            f"{format_sizes(sizes)} looks {_spoken(evident)}, but an earlier shape is {_spoken(layout)}",
            f"{write}, or add `layout: {layout}` if it is right as it stands" if offer else write,
        )
    if layout := layout or evident:
        return from_layout(sizes, layout), layout
    if len(sizes) == 3 and len(set(sizes)) == 1:
        return sizes, None
    readings = [line(write_named(shape)) for shape in _likely_readings(sizes)]
    helps = [f"write {' or '.join(readings)}"] if readings else []
    if offer or not readings:
        helps.append("add `layout: channels_last` or `layout: channels_first`")
    message = f"{format_sizes(sizes)} does not show which number is the channels"
    raise Fault("ambiguous-shape", message, "; or ".join(helps))


def _likely_readings(sizes: Shape) -> list[Shape]:
    readings = sorted((from_layout(sizes, layout) for layout in LAYOUTS), key=lambda shape: shape[0])
    if len(sizes) == 2:
        grey_image = (1, *sizes)
        readings.insert(0 if max(sizes) <= 2 * min(sizes) else len(readings), grey_image)
    elif len(sizes) > 3:
        without_batch = from_layout(sizes[1:], evident_layout(sizes[1:]))
        readings.insert(0 if sizes[0] == 1 or evident_layout(sizes[1:]) == "channels_first" else 2, without_batch)
    return [shape for shape in dict.fromkeys(readings) if len(shape) in AXIS_NAMES]


def _spoken(layout: Layout) -> str:
    return layout.replace("_", " ")


def split_words(names: str | Iterable[str]) -> list[str]:
    """The entries of `output, Weights`, or of a list of those, in lower case."""
    return [word.strip().lower() for word in (names.split(",") if isinstance(names, str) else names)]
