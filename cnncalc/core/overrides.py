"""What a caller may change about a model for one build."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from cnncalc.core.diagnostics import Fault, UsageError, suggest
from cnncalc.core.notation import named_shape, read_bare_shape, split_sizes
from cnncalc.core.shape import LAYOUTS, MAX_SIZE, Layout, Shape, format_sizes, from_layout

# Text follows the command line's rules; a tuple is channels first, or the spatial sizes alone.
InputSize = str | int | Shape
# A model file may leave sizes open.
DeclaredShape = tuple[int | None, ...]


class Overrides(NamedTuple):
    inputs: Mapping[str | None, InputSize] = {}  # the key None: whichever input is meant
    variables: Mapping[str, str] = {}  # values as they would be typed in the spec
    until: str | None = None
    batch: int | None = None
    dtype: str | None = None
    freeze: tuple[str, ...] = ()  # glob patterns
    training: bool = False  # a model that differs between its modes is read as it trains
    expect: Mapping[str, object] = {}  # figures to check the build against, as they were given


def as_typed(value: object) -> str:
    return f"[{', '.join(map(as_typed, value))}]" if isinstance(value, list | tuple) else str(value)


def resolve_inputs(
    declared: Mapping[str, DeclaredShape],
    wanted: Mapping[str | None, InputSize],
    layout: Layout | None,
    layout_declared: bool = True,
) -> dict[str, Shape]:
    """The shape of each input after `--input`. An empty declared shape means that even the rank is open."""
    chosen = {name: size for name, size in wanted.items() if name is not None}
    for name in chosen:
        if name not in declared:
            raise UsageError(f"--input: the model has no input named `{name}`; {suggest(name, declared, 'inputs')}")
    if None in wanted:
        chosen = dict.fromkeys(_meant_inputs(declared, chosen), wanted[None]) | chosen
    shapes = {}
    for name, shape in declared.items():
        if name in chosen:
            shape = _resolve(shape, chosen[name], layout, layout_declared)
        shapes[name] = tuple(size for size in shape if size is not None)
        if not shape or shapes[name] != shape:
            option = "--input " + (f"{name}=" if len(declared) > 1 else "")
            example = "224x224" if shape and shape[0] else "3x224x224"
            raise UsageError(f"the size of input `{name}` is left open; give it, as in `{option}{example}`")
    return shapes


def _meant_inputs(declared: Mapping[str, DeclaredShape], named: Mapping[str, InputSize]) -> list[str]:
    """A size without a name is for the only input, or for all volumes if they are of one size."""
    rest = [name for name in declared if name not in named]
    meant = [name for name in rest if len(declared[name]) != 1] or rest
    if len({declared[name][1:] or declared[name] for name in meant}) != 1:
        raise UsageError(f"--input: say which input is meant, as in `--input NAME=SHAPE`: {', '.join(declared)}")
    return meant


def _resolve(declared: DeclaredShape, size: InputSize, layout: Layout | None, layout_declared: bool) -> DeclaredShape:
    try:
        if isinstance(size, str) and (pairs := re.findall(r"(\w+)\s*[:=]\s*([^\s,}]*)", size)):
            return _checked(named_shape({axis.lower(): _numbers(number, 1)[0] for axis, number in pairs}), size)
        sizes = _checked(_numbers(size), size)
        spatial_rank = len(declared) - 1
        if spatial_rank > 0 and len(sizes) in (1, spatial_rank):
            return (declared[0], *sizes * (spatial_rank // len(sizes)))
        if not isinstance(size, str):
            return sizes
        if declared and len(sizes) == len(declared) + 1 and declared[0] in (sizes[1], sizes[-1]) and sizes[0] > 1:
            rest = format_sizes(sizes[1:], "x")
            raise UsageError(
                f"--input: a shape has no batch; write `--input {rest} --batch {sizes[0]}`, or name the axes"
            )
        is_grey_image = len(sizes) == 3 and declared[:1] not in (sizes[1:2], sizes[2:])  # as 1x28x28, on a 1-D model
        if declared and len(sizes) == len(declared) + 1 and sizes[0] == 1 and not is_grey_image:
            sizes = sizes[1:]  # a batch of one, as PyTorch users write it
        if declared and len(sizes) == len(declared):
            keeping = {shape for order in LAYOUTS if (shape := from_layout(sizes, order))[0] == declared[0]}
            if len(keeping) == 1:
                return keeping.pop()
        return read_bare_shape(sizes, layout, layout_declared)[0]
    except Fault as error:
        raise UsageError(f"--input: {error.message}; {error.help}") from None


def _numbers(size: InputSize, most: float = math.inf) -> Shape:
    if not isinstance(size, str):
        return (size,) if isinstance(size, int) else tuple(size)
    entries = split_sizes(size) or []
    if entries[:1] == [None]:
        del entries[0]
    if not 0 < len(entries) <= most or None in entries:
        raise UsageError(f"--input: `{size}` is not a shape; write it like 224x224x3, or only the size, like 320")
    return tuple(entry for entry in entries if entry is not None)


def _checked(sizes: Shape, written: InputSize) -> Shape:
    if not sizes or not all(isinstance(size, int) and 1 <= size <= MAX_SIZE for size in sizes):
        raise UsageError(f"--input: each size in `{written}` must be a whole number from 1 to the limit of 2^31")
    return sizes
