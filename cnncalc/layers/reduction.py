"""Reducing along axes."""

from __future__ import annotations

from math import prod

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import KEEPS_INPUT, LINEAR, NO_GRADIENT, OUTPUT, Backward, Kept
from cnncalc.layers.base import LayerError, Shapes, Unweighted
from cnncalc.layers.checks import check_axes
from cnncalc.layers.dependence import Dependence, following
from cnncalc.layers.pooling import ABOUT_MEAN

REDUCE_OPS = ("mean", "sum", "max", "min", "prod", "l1", "l2", "sum_square", "logsumexp", "argmax", "argmin")
_ABOUT_REDUCING = {
    "mean": ABOUT_MEAN,
    "l2": "The norm of n values takes n squares, n − 1 additions and a root.",
}
_KEEPS_BOTH = Backward("Its slopes depend on its input and its output.", (Kept(0), Kept(OUTPUT)))


class Reduce(Unweighted):
    """Combines the values along `axes` into one. Reducing every axis leaves a vector of 1."""

    type_name = "reduce"
    family = "reduction"
    short_form = "op"

    op: str = argument("choice", "how values are combined", choices=REDUCE_OPS)
    axes: tuple[int, ...] = argument("axes", "the axes to reduce")
    keepdims: bool = argument("flag", "keep those axes, with size 1", default=False)

    def _kept(self, rank: int) -> list[int | None]:
        kept = [None if axis in self.axes else axis for axis in range(rank)]
        return kept if self.keepdims else [axis for axis in kept if axis is not None] or [None]

    def output_shape(self, inputs: Shapes) -> Shape:
        check_axes(self.axes, inputs[0])
        if self.op.startswith("arg") and len(self.axes) != 1:
            raise LayerError("invalid-value", f"{{name}} takes the {self.op} of several axes", "give one axis")
        return tuple(1 if axis is None else inputs[0][axis] for axis in self._kept(len(inputs[0])))

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        count = prod(inputs[0][axis] for axis in self.axes)
        return {"mean": count, "l2": 2 * count}.get(self.op, count - 1) * prod(output)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return following(self._kept(len(inputs[0])))

    def about_work(self) -> str:
        return _ABOUT_REDUCING.get(self.op, "Combining n values takes n − 1 operations.")

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        if self.op in ("max", "min"):
            return _KEEPS_BOTH._replace(temporaries=0.25 + 3 * prod(output) / prod(inputs[0]))
        if temporaries := {"prod": 5, "l1": 1, "l2": 1, "logsumexp": 2}.get(self.op):
            return _KEEPS_BOTH._replace(precision="full", temporaries=temporaries)
        if self.op == "sum_square":
            return KEEPS_INPUT._replace(precision="full", temporaries=2)
        if self.op == "sum":
            return LINEAR._replace(precision="full", gradient="strided")
        return LINEAR if self.op == "mean" else NO_GRADIENT._replace(partial_results=2)  # its indices take 8 bytes
