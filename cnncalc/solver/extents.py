"""Questions about sizes alone. Channels have no bearing on those, so any that are not given are stood in for."""

from __future__ import annotations

from bisect import bisect_left
from functools import partial

from cnncalc.core.diagnostics import Diagnostic, ModelError, UsageError
from cnncalc.core.notation import evident_layout, split_sizes
from cnncalc.core.overrides import InputSize
from cnncalc.core.shape import MAX_SIZE, Shape, format_sizes, from_layout
from cnncalc.core.wording import listed
from cnncalc.layers import Layer
from cnncalc.solver.single_layer import PATH, Request, build_layer


def with_stand_ins(request: Request) -> tuple[Request, list[str]]:
    """And what they stand for: `channels`, `filters` or both. An input such as 7 or 7x7 is only a size."""
    kind, given, missing = request.type, request.arguments, []
    if not kind.is_solvable or len(request.inputs) != 1:
        return request, []
    size = None if isinstance(request.inputs[0], tuple) else _sizes(request.inputs[0])
    if size and (len(size) == 1 or (not request.layout and _is_size(request, size))):
        request = _at(request, size)
        missing += ["channels"] * ("in_channels" not in given)
    if "filters" in kind.layer.arguments and "filters" not in given:
        request = request._replace(arguments={**given, "filters": given.get("groups", 1)})
        missing.append("filters")
    return request, missing


def _is_size(request: Request, numbers: Shape) -> bool:
    """Two numbers may also be a signal's length and channels, unless they have an image's proportions."""
    if rank := _stated_rank(request):
        return len(numbers) == rank
    is_signal = "filters" in request.arguments and evident_layout(numbers)
    return len(numbers) == 2 and max(numbers) <= 2 * min(numbers) and not is_signal


def _stated_rank(request: Request) -> int | None:
    kernel_rank = len(_sizes(request.arguments.get("kernel")) or ())
    is_causal = request.arguments.get("padding") == "causal"
    return request.type.rank or (kernel_rank if kernel_rank > 1 else 1 if is_causal else None)


def find_inputs(request: Request, output: InputSize | None) -> tuple[Request, list[range]]:
    """The sizes along each axis that give `output`, or else any output, and the request at the least of them."""
    wanted = (1,) if output is None else _sizes(output)
    if not wanted or len(wanted) > 3 or max(wanted) > MAX_SIZE:
        raise UsageError(f"--output: `{output}` is not a size; with no --input, write it like 112 or 480x640")
    if len(wanted) == 3 and _stated_rank(request) != 3 and (layout := evident_layout(wanted)):
        wanted = from_layout(wanted, layout)[1:]
    probe, _ = with_stand_ins(_at(request, wanted))
    graph = build_layer(probe._replace(repeat=1))
    node = (*graph.nodes, *graph.failed)[0]
    if any(each.rule == "wrong-rank" for each in graph.diagnostics):
        raise ModelError(graph.diagnostics)
    rank, sizes, found = len(node.input_shapes[0]) - 1, range(1, MAX_SIZE + 1), []
    for axis, target in enumerate(wanted * (rank // len(wanted))):
        result = partial(_result, node.layer, request.repeat, rank, axis)
        first, stop = (bisect_left(sizes, least, key=result) for least in (target, target + 1))
        if first == stop and (output is not None or first == len(sizes)):
            near = [size for size in sizes[max(first - 1, 0) : first + 1] if result(size)]
            help = listed([f"{size:,} gives {result(size):,}" for size in near]) or "no size up to 2^31 fits"
            message = f"there is no solution: no input gives {format_sizes(wanted)}"
            raise ModelError([Diagnostic("no-solution", message, help, PATH)])
        found.append(sizes[first : max(stop, first + 1)])
    return _at(request, tuple(each[0] for each in found)), found


def _result(layer: Layer, repeat: int, rank: int, axis: int, size: int) -> int:
    """0 if a window does not fit."""
    for _ in range(repeat):
        size = size and max(layer.windows((1, *(size,) * rank))[axis].outputs, 0)
    return size


def _sizes(given: object) -> Shape | None:
    sizes = split_sizes(str(given)) or [None]
    return tuple(filter(None, sizes)) if all(size and size > 0 for size in sizes) else None


def _at(request: Request, size: Shape) -> Request:
    """One number is a square, unless the options say otherwise."""
    given, rank = request.arguments, _stated_rank(request) or 2
    (channels, *_) = _sizes(given.get("in_channels") or given.get("groups")) or (1,)
    return request._replace(inputs=[(channels, *(size * rank if len(size) == 1 else size))])
