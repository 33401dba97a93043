"""Words for the numbers in a formula that no symbol explains."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cnncalc import layers
from cnncalc.core.wording import listed
from cnncalc.explanation.outputs import for_class
from cnncalc.layers import Layer
from cnncalc.layers.activation import LearnedFactor, Normalizer
from cnncalc.layers.convolution import Convolution
from cnncalc.layers.merge import Elementwise
from cnncalc.layers.normalization import Normalization
from cnncalc.layers.pointwise import Pointwise

Remarks = dict[type, Callable[[Any], str]]


def weights_remark(layer: Layer) -> str:
    return for_class(_WEIGHTS, layer)(layer)


def work_remark(layer: Layer) -> str:
    return for_class(_WORK, layer)(layer)


def _filters(layer: Convolution) -> str:
    kind, groups = getattr(layer, "kind", "param"), getattr(layer, "groups", 1)
    if kind != "param":
        return "Its filters are stored, not learned." if kind == "buffer" else "Its filters are fixed, and not counted."
    grouped = f"The channels form {groups:,} groups, and a filter sees only its own. " * (groups > 1)
    return grouped + _bias(layer, "filter")


def _bias(layer: Any, owner: str) -> str:
    return f"Each {owner} has one bias." if layer.bias else "There is no bias."


def _learned(layer: Normalization) -> list[str]:
    return ["a scale"] * layer.scales + ["a shift"] * layer.shifts


def _statistics(layer: Normalization) -> str:
    each = "position on its axes" if isinstance(layer, layers.LayerNorm) else "channel"
    stored = " It also stores a mean and a variance." * getattr(layer, "track_running_stats", False)
    return f"It learns {listed(_learned(layer)) or 'nothing'} for each {each}.{stored}"


def _normalizing(layer: Normalization) -> str:
    if getattr(layer, "track_running_stats", False):
        return "At inference, each value is scaled and shifted once."
    return f"Each value takes {listed(['5 to normalise', *(f'1 for {each}' for each in _learned(layer))])}."


def _multiplying(layer: Any) -> str:
    return "A MAC multiplies and adds" + ("; each output value also adds its bias." if layer.bias else ".")


_WEIGHTS: Remarks = {
    Layer: lambda _: "",
    Convolution: _filters,
    layers.DepthwiseConv: lambda layer: f"A filter sees one channel. {_bias(layer, 'filter')}",
    layers.SeparableConv: lambda layer: f"Depthwise filters, then pointwise ones. {_bias(layer, 'pointwise filter')}",
    layers.LocallyConnected: lambda layer: f"Each output value has its own filter. {_bias(layer, 'filter')}",
    layers.Dense: lambda layer: _bias(layer, "unit"),
    layers.Embedding: lambda _: "One vector for each code.",
    LearnedFactor: lambda layer: "" if layer.varies_along else "One factor serves all values.",
    Normalization: _statistics,
}

_REDUCING = {
    "mean": "A mean of n values takes n − 1 additions and a division.",
    "l2": "The norm of n values takes n squares, n − 1 additions and a root.",
}

_WORK: Remarks = {
    Layer: lambda _: "It only moves or passes on values.",
    Convolution: _multiplying,
    layers.ConvTranspose: lambda layer: f"Each input value is multiplied by whole filters. {_multiplying(layer)}",
    layers.Dense: _multiplying,
    layers.Matmul: lambda _: "Each output value is a row of the first input times a column of the second.",
    layers.Constant: lambda _: "",
    layers.Embedding: lambda _: "It only looks up values.",
    layers.Dropout: lambda _: "At inference it does nothing.",
    Pointwise: lambda _: "One operation for each value.",
    Normalizer: lambda _: "Each value takes an exponential, an addition and a division.",
    Normalization: _normalizing,
    layers.Lrn: lambda _: "Each value takes n operations for its neighbours' squares, and 4 to be divided by them.",
    Elementwise: lambda _: "Each output value takes one operation for each input after the first.",
    layers.Reduce: lambda layer: _REDUCING.get(layer.op, "Combining n values takes n − 1 operations."),
    **dict.fromkeys(
        (layers.MaxPool, layers.GlobalMaxPool, layers.AdaptiveMaxPool),
        lambda _: "The largest of n values takes n − 1 comparisons.",
    ),
    **dict.fromkeys((layers.AvgPool, layers.GlobalAvgPool, layers.AdaptiveAvgPool), lambda _: _REDUCING["mean"]),
    layers.Upsample: lambda layer: (
        "It only copies values."
        if layer.mode == "nearest"
        else "Blending n neighbours takes n multiplications and n − 1 additions; there are "
        f"{2 if layer.mode == 'linear' else 4} along each axis."
    ),
}
