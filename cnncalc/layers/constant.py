"""A tensor that does not come from the input."""

from __future__ import annotations

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import Backward
from cnncalc.layers.base import Arrays, LayerError, Moving, Role, Shapes
from cnncalc.layers.dependence import SAME_POSITION, Dependence


class Constant(Moving):
    """A fixed, learned or stored tensor. It takes no input."""

    type_name = "constant"
    family = "constant"
    short_form = "shape"
    input_count = (0, 0)

    shape: Shape = argument("shape", "its shape", default=(1,))
    value: float | None = argument("number", "the value of every entry; random if left out", default=None)
    kind: Role = argument("choice", "how it is counted", default="fixed", choices=("fixed", "param", "buffer"))

    @property
    def stated_sizes(self) -> Shape:
        return self.shape

    @property
    def uniform_value(self) -> float | None:
        return self.value

    def output_shape(self, inputs: Shapes) -> Shape:
        if not self.shape or min(self.shape) < 1:
            raise LayerError("invalid-value", "{name} has the shape {shape}", "make each size at least 1", self.shape)
        return self.shape

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        return {"value": self.shape}

    def role(self, array: str) -> Role:
        return self.kind

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return SAME_POSITION

    def about_work(self) -> str:
        return ""

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return Backward("It is only read.", precision="operands", output="view")
