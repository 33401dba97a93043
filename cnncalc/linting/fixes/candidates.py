"""Edits that might mend one layer, the likeliest first. None is offered until a build has confirmed it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from math import gcd

from cnncalc.core.window import TransposedWindow, Window, ceil_div
from cnncalc.graph import Node
from cnncalc.layers import ConvTranspose, Dense
from cnncalc.layers.checks import nearest_divisors
from cnncalc.layers.pooling import Pool
from cnncalc.linting.fixes.editing import Draft, Fix
from cnncalc.linting.fixes.paths import windows_of


def typed(per_axis: Iterable[int]) -> str:
    values = list(per_axis)
    return str(values[0] if len(set(values)) == 1 else values)


def centred_padding(windows: tuple[Window, ...]) -> str:
    """The padding under which only the stride changes the size."""
    return typed(each.span // 2 for each in windows) if all(each.span % 2 for each in windows) else "same"


def trimming_to(windows: Iterable[TransposedWindow], sizes: Iterable[int]) -> dict[str, str]:
    """The paddings, where they have to change, that make a transposed convolution give these sizes."""
    axes = list(zip(windows, sizes, strict=True))
    excess = [each._replace(before=0, after=0, output_padding=0).outputs - size for each, size in axes]
    padding = [max(ceil_div(over, 2), 0) for over in excess]
    extra = [2 * trimmed - over for trimmed, over in zip(padding, excess, strict=True)]
    values = {}
    if [(each.before, each.after) for each, _ in axes] != [(trimmed, trimmed) for trimmed in padding]:
        values["padding"] = typed(padding)
    if [each.output_padding for each, _ in axes] != extra:
        values["output_padding"] = typed(extra)
    return values


def _fit_the_kernel(draft: Draft, node: Node) -> Iterator[Fix]:
    windows = windows_of(node)
    needed = (max(ceil_div(each.span - each.size, 2), each.before, each.after) for each in windows)
    for padding in dict.fromkeys([typed(needed), "same"]):
        yield from draft.settings(node, padding=padding)
    fitting = (min((each.travel + each.span - 1) // each.dilation + 1, each.kernel) for each in windows)
    yield from draft.settings(node, kernel=typed(fitting))


def _trim_less(draft: Draft, node: Node) -> Iterator[Fix]:
    if isinstance(node.layer, ConvTranspose):
        yield from draft.settings(node, padding="same")
        yield from draft.settings(node, padding="0")


def _declare_what_arrives(draft: Draft, node: Node) -> Iterator[Fix]:
    name = "in_features" if isinstance(node.layer, Dense) else "in_channels"
    if getattr(node.layer, name, None):
        arriving = node.input_shapes[0][getattr(node.layer, "axis", None) or 0]
        yield from draft.settings(node, **{name: str(arriving)})
        yield from ([change] for change in draft.own_setting(node, **{name: "None"}))


def _regroup(draft: Draft, node: Node) -> Iterator[Fix]:
    if groups := getattr(node.layer, "groups", None):
        common = gcd(node.input_shapes[0][0], getattr(node.layer, "filters", 0))
        for count in dict.fromkeys([*nearest_divisors(common, groups), 1]):
            yield from draft.settings(node, groups=str(count))


def _read_to_the_end(draft: Draft, node: Node) -> Iterator[Fix]:
    if isinstance(node.layer, Pool):
        yield from draft.settings(node, ceil_mode="true")
    for padding in dict.fromkeys([centred_padding(windows_of(node)), "same"]):
        yield from draft.settings(node, padding=padding)


def _close_the_gaps(draft: Draft, node: Node) -> Iterator[Fix]:
    windows = windows_of(node)
    if any(each.dilation > 1 for each in windows):
        yield from draft.settings(node, dilation="1")
    yield from draft.settings(node, kernel=typed(max(each.kernel, each.stride) for each in windows))
    yield from draft.settings(node, stride=typed(min(each.kernel, each.stride) for each in windows))


def _pad_less(draft: Draft, node: Node) -> Iterator[Fix]:
    yield from draft.settings(node, padding=typed(min(each.before, (each.span - 1) // 2) for each in windows_of(node)))
    yield from draft.settings(node, dilation="1")


def _even_the_overlap(draft: Draft, node: Node) -> Iterator[Fix]:
    layer = node.layer
    assert isinstance(layer, ConvTranspose)
    windows = [
        each._replace(kernel=ceil_div(each.kernel, each.stride) * each.stride)
        for each in layer.windows(node.input_shapes[0])
    ]
    kernel = {"kernel": typed(each.kernel for each in windows)}
    if layer.padding != "same":
        yield from draft.settings(node, **kernel, **trimming_to(windows, node.shape[1:]))
    yield from draft.settings(node, **kernel)


CANDIDATES: dict[str, Callable[[Draft, Node], Iterator[Fix]]] = {
    "kernel-too-large": _fit_the_kernel,
    "empty-output": _trim_less,
    "wrong-input-size": _declare_what_arrives,
    "not-divisible": _regroup,
    "dropped-input": _read_to_the_end,
    "stride-skips-input": _close_the_gaps,
    "padding-only-window": _pad_less,
    "checkerboard": _even_the_overlap,
}
