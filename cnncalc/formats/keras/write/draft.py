"""The lines of `build_model` as they are written, and what one node's writer may do with them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from cnncalc.core.shape import Shape, to_layout
from cnncalc.formats.per_axis import compact
from cnncalc.formats.python_code import Code, Names, call, identifier, literal
from cnncalc.formats.refusal import inexpressible
from cnncalc.graph import Node
from cnncalc.layers.logic import BINARY_OPS
from cnncalc.layers.pointwise import MATH_OPS
from cnncalc.layers.reduction import REDUCE_OPS

T = TypeVar("T")

BINARY_FUNCTIONS = {"remainder": "mod", "atan2": "arctan2", **{op: f"logical_{op}" for op in ("and", "or", "xor")}}
# Keras names each use of `keras.ops` itself, and refuses a model in which a layer has the same name.
_OPERATIONS = (
    *("add", "subtract", "multiply", "divide", "true_divide", "power", "maximum", "minimum", "matmul", "clip"),
    *("absolute", "negative", "get_item", "pad", "expand_dims", "log_softmax", "gelu", "flip", "cast", "repeat"),
    *("concatenate", "where", "zeros_like", *BINARY_FUNCTIONS.values(), *BINARY_OPS, *MATH_OPS, *REDUCE_OPS),
)


class BuildFunction:
    def __init__(self, helper_names: Sequence[str]) -> None:
        self.lines: list[str] = []
        self.variables = Names(("keras", "layers", "ops", "x", "outputs", "build_model", *helper_names))
        self.helpers: set[str] = set()
        self.shared: dict[str, tuple[Code, Code]] = {}  # a node with weights in common → its variable and layer
        self._layer_names: dict[str, int] = {}

    def layer_name(self, text: str) -> str:
        stem = identifier(text)
        stem = name = f"{stem}_layer" if re.sub(r"_\d+$", "", stem) in _OPERATIONS else stem
        while name in self._layer_names:
            self._layer_names[stem] += 1
            name = f"{stem}_{self._layer_names[stem]}"
        self._layer_names[name] = 1
        return name


class KerasDraft:
    """Axes that are given to it are the graph's; the source is channels last."""

    def __init__(self, function: BuildFunction, node: Node, inputs: list[Code], batch_source: Code) -> None:
        self.function, self.node, self.inputs = function, node, inputs
        self.batch_source = batch_source  # a tensor to take the batch size from
        self.constants: list[bool] = []  # for each input, whether it is a fixed constant without a batch axis
        self.owner: str | None = None  # the first of the nodes that have its weights, if there are several
        self.activation: str | None = None  # for its layer's `activation`
        self.never_negative = False  # of its input
        self.order_matters = True  # not where only dense layers read it
        self.further: dict[str, Code] = {}  # for its writer to fill in: the node's further outputs
        self.trainable = False if node.frozen else None  # as a keyword

    @property
    def x(self) -> Code:
        return self.inputs[0]

    @property
    def shape(self) -> Shape:
        """Of the first input."""
        return self.node.input_shapes[0]

    @property
    def rank(self) -> int:
        return len(self.shape) - 1

    def axis(self, axis: int) -> int:
        return axis or -1

    def axes(self, axes: Sequence[int]) -> int | tuple[int, ...]:
        return compact([self.axis(axis) for axis in sorted(axes, key=lambda axis: axis or len(self.shape))])

    def layer(self, kind: str, *arguments: object, on: object = None, part: str = "", **keywords: object) -> Code:
        """Apply a Keras layer, whose `{}` stands for the rank. One with no `part` has the node's name and weights."""
        function, kind = self.function, kind.format(f"{self.rank}D") if "{}" in kind else kind
        kind = kind if kind in function.helpers else f"layers.{kind}"
        given = literal(self.x if on is None else on)
        shares = self.owner if not part else None
        if self.node.frozen and not part:
            keywords["trainable"] = False
        if shares in function.shared:
            variable, first = function.shared[shares]
            if first != call(kind, *arguments, **keywords):
                raise cannot(f"a layer with the weights of {shares}, but other settings", "give both the same settings")
            return Code(f"{variable}({given})")
        made = call(kind, *arguments, **keywords, name=function.layer_name(f"{self.node.name}_{part}"))
        if shares:
            variable = function.variables.take(f"{shares}_shared")
            function.shared[shares] = variable, call(kind, *arguments, **keywords)
            function.lines.append(f"{variable} = {made}")
            made = variable
        return Code(f"{made}({given})")

    def helper(self, name: str) -> str:
        self.function.helpers.add(name)
        return name

    def then(self, expression: Code) -> None:
        """Give one step of a node with one input a line of its own."""
        self.function.lines.append(f"x = {expression}")
        self.inputs = [Code("x")]

    def permute(self, order: Sequence[int], part: str = "", on: object = None) -> Code:
        return self.layer("Permute", tuple(position + 1 for position in order), part=part, on=on)


LayerWriter = Callable[[KerasDraft, Any], Code]


cannot = partial(inexpressible, "Keras")


def unless(default: object, value: T) -> T | None:
    """None, which `call` leaves out, for a value that is Keras's default."""
    return None if value == default else value


def last(per_axis: Sequence[T]) -> tuple[T, ...]:
    return to_layout(tuple(per_axis), "channels_last")
