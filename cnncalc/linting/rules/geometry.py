"""Rules about where windows land."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from cnncalc.analysis.coverage import Unread
from cnncalc.core.window import Window, ceil_div
from cnncalc.core.wording import called, extent, formulas, listed, positions, unit
from cnncalc.linting.rules.network import Network
from cnncalc.linting.rules.registry import Finding, rule

_MOST_WINDOWS_TRIED = 10_000


@rule("warning", resizes=True, fixer="arguments.read_to_the_end", always_shown=True, follows_the_includer=True)
def dropped_input(network: Network) -> Iterator[Finding]:
    """(W − F + 2P)/S is not whole, so the last rows or columns are never read.

    Frameworks round down in silence, so the network is blind along its bottom and right edges. Losing one position, or
    at most a tenth of an axis, is usual and only a note, unless a decoder enlarges the result and so comes out short.

    Example:
    - input: 7x7x3
    + input: 8x8x3
      layers: [avgpool: 4]
    """
    # What is no more than one of the gaps between windows is left to `stride-skips-input`.
    for losses in _by_layer([loss for loss in network.unread if loss.dropped > loss.skipped]):
        node = losses[0].node
        is_slight = all(loss.dropped <= max(loss.window.size // 10, 1) for loss in losses)
        lost = positions({loss.axis: loss.dropped for loss in losses}, len(node.shape))
        yield Finding(
            node.origin,
            node.name,
            f"{called(node.name)} drops {lost} of its {extent(node.input_shapes[0][1:])} input: "
            + formulas(loss.window for loss in losses),
            "make the division whole with another input size or padding",
            is_taste=is_slight and node.name not in network.before_enlarging,
        )


@rule("warning", fixer="arguments.close_the_gaps")
def stride_skips_input(network: Network) -> Iterator[Finding]:
    """The windows leave gaps that no other path reads.

    A stride larger than the kernel throws away values that earlier layers paid to compute. Where several paths take
    every other position, as in the first ResNets, it is only a note.

    Example:
      input: 33x33x3
    - layers: [conv: {filters: 8, kernel: 1, stride: 2}]
    + layers: [conv: {filters: 8, kernel: 3, stride: 2, padding: 1}]
    """
    for losses in _by_layer([loss for loss in network.unread if loss.skipped]):
        node, window = losses[0].node, losses[0].window
        gaps = [f"{loss.skipped} of every {loss.period} {unit(loss.axis, len(node.shape))}s" for loss in losses]
        dilated = f", dilation {window.dilation}" * (window.dilation > 1)
        yield Finding(
            node.origin,
            node.name,
            f"{called(node.name)} never reads {listed(gaps)} of {losses[0].tensor}: "
            f"it has kernel {window.kernel}{dilated} and stride {window.stride}",
            "use a kernel at least as large as the stride, and a dilation that has no factor in common with it",
            is_taste=window.span == 1 and window.stride == 2 and len(network.graph.users(losses[0].tensor)) > 1,
        )


def _by_layer(losses: list[Unread]) -> list[list[Unread]]:
    grouped: dict[str, list[Unread]] = {}
    for loss in losses:
        grouped.setdefault(loss.node.name, []).append(loss)
    return list(grouped.values())


@rule("warning", fixer="arguments.pad_less")
def padding_only_window(network: Network) -> Iterator[Finding]:
    """Some outputs see nothing but padding.

    They are the same for every input, and later layers spend work on them. It usually comes of keeping `padding: 1`
    when a 3×3 kernel becomes 1×1.

    Example:
      input: 32x32x3
      layers:
    -   - conv: {filters: 8, kernel: 1, padding: 1}
    +   - conv: {filters: 8, kernel: 1}
    """
    for node in network.graph.nodes:
        if (windows := node.sliding_windows) and (blind := _blind_outputs(windows)):
            kernel = [each.kernel for each in windows]
            yield Finding(
                node.origin,
                node.name,
                f"in {positions(blind, len(node.shape))} of its {extent(node.shape[1:])} output, the "
                f"{extent(kernel, 'wide')} kernel of {called(node.name)} sees only padding",
                "use less padding, or a smaller dilation",
            )


@lru_cache(maxsize=4096)
def _blind_outputs(windows: tuple[Window, ...]) -> dict[int, int]:
    """By axis, how many outputs read no real position."""
    return {axis: count for axis, each in enumerate(windows, 1) if (count := _blind_count(each))}


def _blind_count(window: Window) -> int:
    if window.dilation == 1 and max(window.before, window.after) < window.kernel:
        return 0
    first = max(ceil_div(window.before - window.span + 1, window.stride), 0)
    stop = min(ceil_div(window.size + window.before, window.stride), window.outputs)
    # Taps that are further apart than the input is long can fall on both sides of it.
    straddling = range(first, stop)[:_MOST_WINDOWS_TRIED] if window.dilation > window.size else ()
    missing = sum(window.reads(output).start % window.dilation >= window.size for output in straddling)
    return window.outputs - max(stop - first, 0) + missing


@rule("note", fixer="arguments.even_the_overlap")
def checkerboard(network: Network) -> Iterator[Finding]:
    """A transposed convolution's stride does not divide its kernel.

    Neighbouring outputs then sum different numbers of terms, which shows as a grid pattern in generated images.

    Example:
      input: 8x8x16
      layers:
    -   - conv_transpose: {filters: 3, kernel: 3, stride: 2, padding: same}
    +   - conv_transpose: {filters: 3, kernel: 4, stride: 2, padding: same}
    """
    for node in network.graph.nodes:
        if node.layer.transposed and node.layer.role("weight") == "param":
            for _, kernel, stride, *_ in [each for each in node.windows if each.size > 1]:
                if kernel % stride:
                    yield Finding(
                        node.origin,
                        node.name,
                        f"the stride {stride} of {called(node.name)} does not divide its kernel {kernel}, "
                        "so along an axis "
                        f"some outputs sum {kernel // stride + 1} of its taps and others {kernel // stride}",
                        f"use a kernel that is a multiple of {stride}, or `upsample` and then `conv`",
                    )
                    break
