"""Other arguments that might mend one layer, the likeliest first. None is offered until a build has confirmed it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import gcd

from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.core.window import Window, ceil_div
from cnncalc.formats.per_axis import compact
from cnncalc.graph import Graph, Node
from cnncalc.graph.edits import Edit, Given, Setting
from cnncalc.layers.checks import nearest_divisors
from cnncalc.linting.fixes.paths import channel_maker, path_to, transposed_windows_of


def setting(node: Node, **arguments: Given) -> Edit:
    return [Setting(node, arguments)]


def keeps_pace(window: Window) -> bool:
    """Whether only its stride changes the size."""
    return window.outputs == ceil_div(window.size, window.stride)


def centred_padding(windows: tuple[Window, ...]) -> Given:
    """The padding under which only the stride changes the size."""
    totals = [each.span - (1 if each.span % 2 else each.stride) for each in windows]
    return "same" if any(total % 2 or total < 0 for total in totals) else compact(total // 2 for total in totals)


def trimming_to(windows: Iterable[TransposedWindow], sizes: Iterable[int]) -> dict[str, Given]:
    """The paddings, where they have to change, that make a transposed convolution give these sizes."""
    axes = list(zip(windows, sizes, strict=True))
    excess = [each._replace(before=0, after=0, output_padding=0).outputs - size for each, size in axes]
    padding = [
        each.before if 0 <= 2 * each.before - over < each.stride else max(ceil_div(over, 2), 0)
        for (each, _), over in zip(axes, excess, strict=True)
    ]
    extra = [2 * trimmed - over for trimmed, over in zip(padding, excess, strict=True)]
    values: dict[str, Given] = {}
    if [each.padding for each, _ in axes] != [(trimmed, trimmed) for trimmed in padding]:
        values["padding"] = compact(padding)
    if [each.output_padding for each, _ in axes] != extra:
        values["output_padding"] = compact(extra)
    return values


def fit_the_kernel(node: Node, graph: Graph) -> Iterator[Edit]:
    windows = node.sliding_windows
    needed = (max(ceil_div(each.span - each.size, 2), each.before, each.after) for each in windows)
    yield setting(node, padding=compact(needed))
    yield setting(node, padding="same")
    fitting = (min((each.travel + each.span - 1) // each.dilation + 1, each.kernel) for each in windows)
    yield setting(node, kernel=compact(fitting))


def trim_less(node: Node, graph: Graph) -> Iterator[Edit]:
    if transposed_windows_of(node):
        yield setting(node, padding="same")
        yield setting(node, padding=0)


def declare_what_arrives(node: Node, graph: Graph) -> Iterator[Edit]:
    given = node.layer.given()
    if given.get("groups", 1) > 1 and given.keys() >= {"filters", "in_channels"}:
        arriving, declared = node.input_shapes[0][0], given["in_channels"]
        if given["groups"] == declared:  # depthwise, so that all three counts follow the input
            filters = given["filters"] // declared * arriving
            yield setting(node, in_channels=arriving, filters=filters, groups=arriving)
        if (maker := channel_maker(path_to(node.sources[0], graph))) and "filters" in maker.layer.arguments:
            yield setting(maker, filters=declared)
    for name in given.keys() & {"in_features", "in_channels"}:
        yield setting(node, **{name: node.input_shapes[0][given.get("axis", 0)]})
        yield setting(node, **{name: None})


def regroup(node: Node, graph: Graph) -> Iterator[Edit]:
    given = node.layer.given()
    if "groups" in given:
        common = gcd(node.input_shapes[0][0], given.get("filters", 0))
        for count in dict.fromkeys([*nearest_divisors(common, given["groups"]), 1]):
            yield setting(node, groups=count)


def read_to_the_end(node: Node, graph: Graph) -> Iterator[Edit]:
    if "ceil_mode" in node.layer.arguments:
        yield setting(node, ceil_mode=True)
    for padding in dict.fromkeys([centred_padding(node.sliding_windows), "same"]):
        yield setting(node, padding=padding)


def close_the_gaps(node: Node, graph: Graph) -> Iterator[Edit]:
    windows = node.sliding_windows
    if any(each.dilation > 1 for each in windows):
        yield setting(node, dilation=1)
    yield setting(node, kernel=compact(max(each.kernel, each.stride) for each in windows))
    yield setting(node, stride=compact(min(each.kernel, each.stride) for each in windows))


def pad_less(node: Node, graph: Graph) -> Iterator[Edit]:
    yield setting(node, padding=compact(min(each.before, (each.span - 1) // 2) for each in node.sliding_windows))
    yield setting(node, dilation=1)


def even_the_overlap(node: Node, graph: Graph) -> Iterator[Edit]:
    windows = [
        each._replace(kernel=ceil_div(each.kernel, each.stride) * each.stride) for each in transposed_windows_of(node)
    ]
    kernel = compact(each.kernel for each in windows)
    if node.layer.given().get("padding") != "same":
        yield setting(node, kernel=kernel, **trimming_to(windows, node.shape[1:]))
    yield setting(node, kernel=kernel)
