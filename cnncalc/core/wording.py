"""Phrases that several messages share: lists, counts, positions and the window's formula."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from cnncalc.core.shape import format_sizes
from cnncalc.core.window import Window

if TYPE_CHECKING:
    from cnncalc.core.transposed_window import TransposedWindow

FIGURE_NOUNS = {
    "params": "parameters",
    "buffers": "buffer values",
    "macs": "MACs",
    "flops": "FLOPs",
    "weight_bytes": "bytes of weights",
    "peak_bytes": "bytes of activations at its peak",
    "training_bytes": "bytes in training",
    "micro_ram_bytes": "bytes of RAM on a microcontroller",
    "micro_flash_bytes": "bytes of flash on a microcontroller",
}
_UNITS = {2: ("position",), 3: ("row", "column"), 4: ("slice", "row", "column")}


def listed(parts: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(parts[:-1])} {last} {parts[-1]}" if len(parts) > 1 else "".join(parts)


def abridged(names: Sequence[str], most: int = 5) -> str:
    """`a, b and 3 more`."""
    return listed(names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"])


def called(name: str) -> str:
    """A layer in a sentence. One of a Sequential has only a number, which would read as a size."""
    return f"layer {name}" if name.isdecimal() else name


def counted(count: int, noun: str) -> str:
    """`1 layer`, `1,024 layers`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def extent(sizes: Sequence[int], measure: str = "long") -> str:
    """As an adjective: `31×31`, or `31-long` for a single axis."""
    return format_sizes(sizes) + f"-{measure}" * (len(sizes) == 1)


def unit(axis: int, rank: int) -> str:
    """What one position along a spatial axis is called."""
    return _UNITS[rank][axis - 1]


def positions(counts: Mapping[int, int], rank: int) -> str:
    """`a row and 2 columns`, from the counts by axis."""
    return listed([f"{n:,} {unit(axis, rank)}s" if n > 1 else f"a {unit(axis, rank)}" for axis, n in counts.items()])


def formulas(windows: Iterable[Window | TransposedWindow]) -> str:
    """The output size before any rounding, as in `(31 − 2)/2 + 1 = 15.5`; once for axes that are alike."""
    return listed(list(dict.fromkeys(map(_formula, windows))))


def _formula(window: Window | TransposedWindow) -> str:
    padding = window.before + window.after
    padded = f"2·{window.before}" if window.before == window.after else str(abs(padding))
    if not isinstance(window, Window):
        trimmed = f" {'−' if padding > 0 else '+'} {padded}" * bool(padding)
        extra = f" + {window.output_padding}" * bool(window.output_padding)
        return f"({window.size} − 1)·{window.stride} + {window.span}{trimmed}{extra} = {window.outputs}"
    travel = f"{window.size} − {window.span}" + f" + {padded}" * bool(padding)
    # Cut, not rounded, so that a fraction never looks whole.
    hundredths, rest = divmod(100 * (window.travel + window.stride), window.stride)
    digits = f"{hundredths // 100}.{hundredths % 100:02}"
    return f"({travel})/{window.stride} + 1 = {digits + '…' if rest else digits.rstrip('0').rstrip('.')}"


def setting_text(value: object) -> str:
    """`2`, `1×2` where the axes differ, and `0+1` where the two ends of an axis do."""
    if not isinstance(value, tuple):
        return str(value)
    axes = [format_sizes(dict.fromkeys(each), "+") if isinstance(each, tuple) else each for each in value]
    return format_sizes(axes[:1] if len(set(axes)) == 1 else axes)
