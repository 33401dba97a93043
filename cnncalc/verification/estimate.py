"""What a forward pass will take, before it starts: an upper bound on its arrays, and a rough time."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.core.window import ceil_div
from cnncalc.graph import Graph
from cnncalc.layers.activation import LearnedFactor
from cnncalc.layers.base import Shapes
from cnncalc.layers.convolution import SlidingConvolution
from cnncalc.layers.merge import Elementwise
from cnncalc.layers.pointwise import PassingOn, Pointwise
from cnncalc.layers.pooling import AdaptivePool, GlobalPool, Pool
from cnncalc.layers.rearrange import Regrouping
from cnncalc.layers.recurrent import Recurrent
from cnncalc.layers.sliding import Sliding
from cnncalc.verification.backend.arrays import CACHE_VALUES, LONG_RUN
from cnncalc.verification.backend.filtering import rows_at_once
from cnncalc.verification.backend.sliding import SLAB_VALUES
from cnncalc.verification.backend.threads import MAX_THREADS
from cnncalc.verification.backend.weights import POOL_VALUES

_VALUE_BYTES = 4
POOL_BYTES = 3 * POOL_VALUES * _VALUE_BYTES  # while it is made
_INDEX_VALUES = 32  # the room that one position's indices and factors take
# In nanoseconds, for one core of a modest machine. Handling a value once takes 1.
_MACS_A_NANOSECOND, _CALL = 30, 5_000


class Need(NamedTuple):
    """One node's turn."""

    memory: int  # bytes alive at its worst moment
    weight_memory: int  # the weights' part of that
    nanoseconds: int


class _Site(NamedTuple):
    inputs: Shapes
    output: Shape
    batch: int

    @property
    def read(self) -> int:
        return self.batch * prod(self.inputs[0]) if self.inputs else 0

    @property
    def written(self) -> int:
        return self.batch * prod(self.output)

    @property
    def larger(self) -> int:
        return max(self.read, self.written)


class _Extra(NamedTuple):
    """What a kernel takes beyond its inputs, output and weights."""

    values: int
    nanoseconds: int = 0


def estimate(graph: Graph) -> list[Need]:
    """For each node. No layer is assumed to work in place, since its input may be a view of something still needed."""
    batch = graph.batch
    last_use = graph.last_use
    # Inputs count to the end, because `forward` holds them.
    alive = batch * sum(map(prod, graph.inputs.values()))
    sizes: dict[str, int] = {}
    kept, needs = 0, []
    for step, node in enumerate(graph.nodes):
        site = _Site(node.input_shapes[: len(node.sources)], node.shape, batch)
        stored, extra = _kernel_need(node.layer, site, node.input_shapes)
        own = sum([array.size for array in graph.own_arrays(node).values()])
        weights = kept + (own if graph.owner(node) else stored)  # a shared array may be copied into another order
        written = {value.name: batch * prod(value.shape) for value in node.outputs}
        values = alive + weights + sum(written.values()) + extra.values
        needs.append(Need(POOL_BYTES + values * _VALUE_BYTES, weights * _VALUE_BYTES, extra.nanoseconds + own))
        if any(array.key in graph.shared_keys for array in node.arrays.values()):
            kept += own
        for name in written.keys() & last_use.keys():
            sizes[name] = written[name]
            alive += written[name]
        alive -= sum([sizes.pop(source, 0) for source in node.sources if last_use[source] == step])
    return needs


@lru_cache(maxsize=4096)
def _kernel_need(layer: layers.Layer, site: _Site, shapes: Shapes) -> tuple[int, _Extra]:
    stored = sum(map(prod, layer.arrays(shapes, site.output).values()))
    extra = next(_EXTRAS[base] for base in type(layer).__mro__ if base in _EXTRAS)(layer, site)
    vectors = 6 * site.output[0] if stored else 0  # a bias or a scale is combined and repeated before it is applied
    blocks = 6 * min(site.written, CACHE_VALUES)  # the temporaries of a function of several passes
    products = site.batch * layer.count_macs(shapes, site.output) // _MACS_A_NANOSECOND
    passes = site.read + site.written * max(len(site.inputs), 1) + extra.values
    return stored, _Extra(extra.values + vectors + blocks, 4 * _CALL + passes + products + extra.nanoseconds)


def _slabs(layer: Sliding, site: _Site) -> tuple[int, int]:
    """The values of the largest padded piece that `backend.sliding.slabs` cuts, and how many are in use at once."""
    channels, windows = site.inputs[0][0], layer.windows(site.inputs[0])
    first, *rest = site.output[1:]
    values_a_plane = channels * prod([window.stride for window in windows]) * prod(rest)
    planes = max(SLAB_VALUES // values_a_plane, 2 * ceil_div(windows[0].span, windows[0].stride))
    axes = zip((min(planes, first), *rest), windows, strict=True)
    covered = prod([(stops - 1) * window.stride + window.span for stops, window in axes])
    samples = min(max(planes // first, 1), site.batch)
    return samples * covered * channels, min(ceil_div(site.batch, samples) * ceil_div(first, planes), MAX_THREADS)


def _convolution(layer: SlidingConvolution, site: _Site) -> _Extra:
    channels, positions = site.inputs[0][0], site.batch * prod(site.output[1:])
    row = channels * prod(layer.kernel_sizes(site.output))
    slab, slabs = _slabs(layer, site)
    tiled = row * min(max(LONG_RUN // channels, 1), site.output[-1])  # a depthwise filter, repeated
    hidden = positions * channels * layer.multiplier if isinstance(layer, layers.SeparableConv) else 0
    # Each thread has a block of windows and its partial sums.
    matrices = min(MAX_THREADS * rows_at_once(row), positions) * (row + site.output[0])
    if hidden:
        matrices += hidden + site.written
    copies = slabs * (3 if len(site.output) == 2 else 2)  # a slab may be reordered, and a signal's has partial sums
    return _Extra(site.read + copies * slab + matrices + hidden + tiled, positions * row)


def _transposed(layer: layers.ConvTranspose, site: _Site) -> _Extra:
    windows, positions = layer.windows(site.inputs[0]), site.batch * prod(site.inputs[0][1:])
    sizes = [window.outputs + window.before + max(window.after, 0) for window in windows]
    taps = prod(layer.kernel_sizes(site.output))
    row = layer.filters * taps
    rows = min(rows_at_once(row), positions)
    additions = 2 * ceil_div(positions, rows) * taps
    canvas = site.batch * layer.filters * prod(sizes)
    return _Extra(site.read + canvas + 3 * rows * row, 2 * positions * row + additions * _CALL)


def _pool(layer: Pool, site: _Site) -> _Extra:
    windows = layer.windows(site.inputs[0])
    covered = [(window.outputs - 1) * window.stride + window.span for window in windows]
    stages = (prod(site.output[: axis + 2]) * prod(covered[axis + 1 :]) for axis in range(len(windows)))
    reads = site.batch * sum([stage * window.kernel for stage, window in zip(stages, windows, strict=True)])
    divisors = 2 * prod(site.output[1:]) + 10 * max(site.output[1:]) if layer.op == "mean" else 0
    return _Extra(site.read + 3 * prod(_slabs(layer, site)) + divisors, reads)


def _recurrent(layer: Recurrent, site: _Site) -> _Extra:
    """A level's sequence stands beside the last level's, and a step has a few copies of its gates and its windows."""
    shape = site.inputs[0]
    steps, frame = prod(shape[1:2]), site.batch * prod(layer.frame(shape))
    windows = frame * prod(layer.taps(shape)) * (shape[0] + layer.width)
    sequences = steps * (4 * frame * layer.directions * layer.width + _INDEX_VALUES * 2)
    step = 3 * (windows + site.read // steps) + (8 * layer.gates + 4 * len(layer.cells)) * frame * layer.width
    return _Extra(sequences + step, steps * len(layer.cells) * (step + 20 * _CALL))


def _resampling(copies: int, site: _Site) -> _Extra:
    return _Extra(site.read + copies * site.larger + _INDEX_VALUES * sum(site.output[1:]))


def _adaptive(_: layers.Layer, site: _Site) -> _Extra:
    return _Extra(_resampling(4, site).values + _INDEX_VALUES * max(site.inputs[0][1:]))


_EXTRAS: dict[type, Callable[[Any, _Site], _Extra]] = {
    layers.Layer: lambda _, site: _Extra(4 * site.larger),
    **dict.fromkeys((Regrouping, PassingOn, layers.Concat, layers.Constant), lambda _, site: _Extra(0)),
    **dict.fromkeys((layers.Crop, layers.Slice, layers.Permute), lambda _, site: _Extra(0)),
    **dict.fromkeys((LearnedFactor, layers.PixelShuffle, layers.PixelUnshuffle), lambda _, site: _Extra(site.read)),
    Pointwise: lambda _, site: _Extra(3 * min(site.written, MAX_THREADS * CACHE_VALUES)),
    Elementwise: lambda _, site: _Extra(sum([site.written // 8 for shape in site.inputs if shape != site.output])),
    layers.Dense: lambda _, site: _Extra(site.read + site.written),
    SlidingConvolution: _convolution,
    layers.ConvTranspose: _transposed,
    Pool: _pool,
    Recurrent: _recurrent,
    GlobalPool: lambda _, site: _Extra(2 * site.read),
    AdaptivePool: _adaptive,
    layers.Upsample: lambda layer, site: _resampling(1 if layer.mode == "nearest" else 2, site),
    layers.BatchNorm: lambda layer, site: _Extra(0 if layer.track_running_stats else 4 * site.read),
    layers.Lrn: lambda layer, site: _Extra(6 * (site.output[0] + layer.size), site.read * layer.size),
    layers.Embedding: lambda _, site: _Extra(6 * site.read),
    layers.Pad: lambda layer, site: _Extra(0 if layer.mode == "zeros" else site.written),
    layers.Matmul: lambda _, site: _Extra(2 * site.batch * sum(map(prod, site.inputs)) + site.written),
}
