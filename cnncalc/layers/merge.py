"""Layers with several inputs."""

from __future__ import annotations

from math import prod

from cnncalc.core.shape import LAYOUTS, Layout, Shape, axis_name, from_layout, to_layout
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import LINEAR, OUTPUT, Backward, Kept, product
from cnncalc.layers.base import LayerError, Moving, Shapes, Unweighted
from cnncalc.layers.checks import check_axes
from cnncalc.layers.dependence import SAME_POSITION, Dependence, in_place_with


def _mismatch(first: int, second: int, help: str) -> LayerError:
    return LayerError("shape-mismatch", f"{{name}} joins {{inputs[{first}]}} with {{inputs[{second}]}}", help)


def _broadcast(first: Shape, second: Shape) -> Shape | None:
    if len(first) != len(second) or any(a != b and 1 not in (a, b) for a, b in zip(first, second, strict=True)):
        return None
    return tuple(map(max, first, second))


class Elementwise(Unweighted):
    """Combines inputs value by value. In broadcasting, a flat vector holds one value for each channel."""

    family = "merge"
    input_count = (2, None)
    aligns_inputs = True

    broadcast: bool = argument("flag", "stretch axes of size 1, and a flat vector over each channel", default=True)

    def clashes(self, axis: int, first: int, second: int) -> bool:
        return first != second and not (self.broadcast and 1 in (first, second))

    def output_shape(self, inputs: Shapes) -> Shape:
        if inputs.count(inputs[0]) == len(inputs):
            return inputs[0]
        rank = max(map(len, inputs))
        stretched = [shape + (1,) * (rank - 1) if len(shape) == 1 else shape for shape in inputs]
        result = stretched[0]
        for index, shape in enumerate(stretched):
            joined = _broadcast(result, shape)
            if joined is None:
                other = next(earlier for earlier in range(index) if not _broadcast(stretched[earlier], shape))
                raise _mismatch(other, index, self._help(stretched[other], shape))
            result = joined
        if not self.broadcast:
            index = next(index for index, shape in enumerate(inputs) if shape != inputs[0])
            help = f"{self._help(inputs[0], inputs[index])}; if stretching one is meant, add `broadcast: true`"
            raise _mismatch(0, index, help)
        return result

    def _help(self, first: Shape, second: Shape) -> str:
        if len(first) == len(second) > 1 and first[1:] == second[1:]:
            return f"give both the same channels, for instance with a 1×1 `conv` of {first[0]} filters on the second"
        return "give both the same shape"

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return (len(inputs) - 1) * prod(output)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return SAME_POSITION

    def about_work(self) -> str:
        return "Each output value takes one operation for each input after the first."

    def _partial_results(self, inputs: Shapes, output: Shape) -> tuple[Kept, ...]:
        """Three or more inputs are combined one by one, and each step but the last leaves a tensor."""
        steps = len(inputs) - 2
        return (Kept("its partial results", size=steps * prod(output)),) if steps else ()

    def _keeping_inputs(self, inputs: Shapes, output: Shape, temporaries: float) -> Backward:
        keeps = (*map(Kept, range(len(inputs))), *self._partial_results(inputs, output))
        return Backward("Its slopes depend on its inputs.", keeps, temporaries=temporaries, broadcasts=True)


class Add(Elementwise):
    """Adds its inputs, which need equal shapes unless `broadcast` is set."""

    type_name = "add"
    commutative = True

    broadcast: bool = argument("flag", "stretch axes of size 1, and a flat vector over each channel", default=False)

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return LINEAR._replace(gradient="view", partial_results=min(len(inputs) - 2, 2))


class Subtract(Elementwise):
    """Subtracts the other inputs from the first."""

    type_name = "subtract"

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return LINEAR._replace(partial_results=min(len(inputs) - 2, 2))


class Multiply(Elementwise):
    """Multiplies its inputs, for instance a volume by a gate of C×1×1, 1×H×W or flat C."""

    type_name = "multiply"
    commutative = True

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        pair = product(0, 1)._replace(broadcasts=True)
        return pair if len(inputs) == 2 else self._keeping_inputs(inputs, output, 1)


class Divide(Elementwise):
    """Divides the first input by the others."""

    type_name = "divide"

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        both, divisors = self._keeping_inputs(inputs, output, 2), tuple(range(1, len(inputs)))
        return both._replace(keeps=(Kept(0, divisors), *both.keeps[1:]), temporaries_for=divisors)


class Power(Elementwise):
    """Raises the first input to the power of the others."""

    type_name = "power"

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        both = self._keeping_inputs(inputs, output, 4)
        return both._replace(keeps=(*both.keeps, Kept(OUTPUT, tuple(range(1, len(inputs))))), precision="full")


class Maximum(Elementwise):
    """Keeps the largest of its inputs at each position."""

    type_name = "maximum"
    commutative = True

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return self._keeping_inputs(inputs, output, 1.5)


class Minimum(Elementwise):
    """Keeps the smallest of its inputs at each position."""

    type_name = "minimum"
    commutative = True

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return self._keeping_inputs(inputs, output, 1.5)


class Concat(Moving):
    """Joins its inputs end to end along one axis; the other axes must agree."""

    type_name = "concat"
    family = "merge"
    short_form = "axis"
    input_count = (2, None)
    aligns_inputs = True

    axis: int = argument("axis", "the axis to join along", default=0)

    def clashes(self, axis: int, first: int, second: int) -> bool:
        return first != second and axis != self.axis

    def output_shape(self, inputs: Shapes) -> Shape:
        first, axis = inputs[0], self.axis
        check_axes([axis], first)
        for index, shape in enumerate(inputs):
            if len(shape) != len(first) or shape[:axis] != first[:axis] or shape[axis + 1 :] != first[axis + 1 :]:
                raise _mismatch(0, index, f"make them agree in all but their {axis_name(axis, len(first))}")
        return (*first[:axis], sum(shape[axis] for shape in inputs), *first[axis + 1 :])

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return in_place_with("joined", len(output), [self.axis])

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return LINEAR._replace(gradient="strided")


class Matmul(Unweighted):
    """The matrix product over the last two axes, as `numpy.matmul` takes it for each sample."""

    type_name = "matmul"
    family = "merge"
    input_count = (2, 2)

    layout: Layout = argument(
        "layout",
        "the order that decides the last axes; by default the file's",
        default="channels_first",
        choices=LAYOUTS,
    )

    def output_shape(self, inputs: Shapes) -> Shape:
        left, right = (to_layout(shape, self.layout) for shape in inputs)
        inner, columns = (right[0], ()) if len(right) == 1 else (right[-2], right[-1:])
        if left[-1] != inner:
            raise _mismatch(0, 1, f"the first has rows of {left[-1]}, so the second needs columns of that, not {inner}")
        rank = max(len(left), len(right), 2) - 2
        stack = _broadcast(*((1,) * (rank - len(shape[:-2])) + shape[:-2] for shape in (left, right)))
        if stack is None:
            raise _mismatch(0, 1, "make the axes before the last two equal, or 1")
        return from_layout((*stack, *left[-2:-1], *columns) or (1,), self.layout)

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return to_layout(inputs[0], self.layout)[-1] * prod(output)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return (None,) * len(output)

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return 0

    def about_work(self) -> str:
        return "Each output value is a row of the first input times a column of the second."

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        plain = product(0, 1)._replace(precision="half", packs=max(map(len, inputs)) > 2)  # to fold the stack
        left, right = (to_layout(shape, self.layout) for shape in inputs)
        stack = prod(output) // prod(left[-2:-1] + right[1:][-1:])
        sizes = [stack * prod(shape[-2:]) for shape in (left, right)]  # an operand is copied to fill a larger stack
        keeps = [
            kept if size == prod(shape) else kept._replace(what="a stretched copy of an input", size=size)
            for kept, size, shape in zip(plain.keeps, sizes, inputs, strict=True)
        ]
        stretched = sum([kept.size or 0 for kept in keeps])
        return plain._replace(keeps=tuple(keeps), temporaries=stretched / max(map(prod, (*inputs, output))))
