"""A tensor that does not come from the input."""

from __future__ import annotations

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import argument
from cnncalc.layers.base import Layer, LayerError, Shapes, Weights


class Constant(Layer):
    """A fixed, learned or stored tensor. It takes no input."""

    type_name = "constant"
    short_form = "shape"
    input_count = (0, 0)

    shape: Shape = argument("shape", "its shape", default=(1,))
    value: float | None = argument("number", "the value of every entry; random if left out", default=None)
    kind: str = argument("choice", "how it is counted", default="fixed", choices=("fixed", "param", "buffer"))

    def output_shape(self, inputs: Shapes) -> Shape:
        if not self.shape or min(self.shape) < 1:
            raise LayerError("invalid-value", "{name} has the shape {shape}", "make each size at least 1", self.shape)
        return self.shape

    def weights(self, inputs: Shapes, output: Shape) -> Weights:
        return {"value": self.shape} if self.kind == "param" else {}

    def buffers(self, inputs: Shapes, output: Shape) -> Weights:
        return {"value": self.shape} if self.kind == "buffer" else {}
