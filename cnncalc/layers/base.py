"""What every layer is: immutable typed arguments, and the facts that the rest of cnncalc asks it for.

A test fails for a layer that leaves out an abstract fact, or whose other facts are not borne out by what it does.

Formulas use only `+ - * //`, `sum` and `prod` on the integers they are given, so that `explain` can pass integers that
record the arithmetic done with them. All figures are for a batch of one.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from math import inf, prod
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from cnncalc.core.shape import Shape
from cnncalc.core.window import Window
from cnncalc.layers.arguments import Argument, argument
from cnncalc.layers.backward import Backward
from cnncalc.layers.dependence import Dependence, Regrouped

if TYPE_CHECKING:
    from typing_extensions import Self, dataclass_transform

    from cnncalc.core.transposed_window import TransposedWindow
else:

    def dataclass_transform(**_):
        return lambda cls: cls


Shapes = tuple[Shape, ...]
Arrays = dict[str, Shape]
Role = Literal["param", "buffer", "fixed"]  # learned; stored but not learned; part of the code, and not counted
ROLES = ("param", "buffer", "fixed")
Family = Literal[
    "activation",
    "constant",
    "convolution",
    "dense",
    "general",
    "merge",
    "normalization",
    "pointwise",
    "pooling",
    "rearrange",
    "recurrent",
    "reduction",
    "resize",
]


class LayerError(Exception):
    """A layer does not fit its inputs.

    The builder fills in the texts, in the file's layout: `{name}` is the layer, `{sources[0]}` an input's name,
    `{inputs[0]}` its shape and name, and `{shape}` the `shape` given here.
    """

    def __init__(self, rule: str, message: str, help: str, shape: Shape = ()) -> None:
        super().__init__(message)
        self.rule, self.message, self.help, self.shape = rule, message, help, shape


# Not a dataclass: defining sixty of those would take most of the start-up time.
@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(argument,))
class Layer:
    type_name: ClassVar[str]
    family: ClassVar[Family]
    arguments: ClassVar[dict[str, Argument]] = {}
    short_form: ClassVar[str | None] = None  # the argument that `type: value` sets
    input_count: ClassVar[tuple[int, int | None]] = (1, 1)  # fewest and most
    takes_activation: ClassVar[bool] = False
    takes_like: ClassVar[bool] = False  # may be given another layer's shape, as a last input
    in_place: ClassVar[bool] = False
    opaque: ClassVar[bool] = False  # it is told its figures, and nothing can run it
    passes_on: ClassVar[bool] = False  # at inference, its output is its input
    reorders: ClassVar[bool] = False  # it only reshapes its input, or puts the axes in another order
    is_linear: ClassVar[bool] = False  # it multiplies its input by stored weights, and at most adds a bias
    transposed: ClassVar[bool] = False  # its windows are written, not read
    enlarges: ClassVar[bool] = False  # its purpose is to make several positions from one
    aligns_inputs: ClassVar[bool] = False  # they must agree axis by axis, as `clashes` says
    commutative: ClassVar[bool] = False
    bounds: ClassVar[tuple[float, float]] = (-inf, inf)  # that its values are known to keep within
    _defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        own = vars(cls)
        if cls.__bases__[1:] or "short_form" in own or Argument in map(type, own.values()):  # or else it inherits both
            inherited = [item for base in cls.__bases__[::-1] for item in base.arguments.items()]  # type: ignore[attr-defined]
            declared = dict(inherited) | {name: value for name, value in own.items() if type(value) is Argument}
            order = sorted(declared, key=lambda name: (name != cls.short_form, not declared[name].required))
            cls.arguments = {name: declared[name] for name in order}
            cls._defaults = {name: declared[name].default for name in order}

    def __init__(self, **given: Any) -> None:
        values = self._defaults | given
        if len(values) != len(self._defaults):
            raise TypeError(f"{self.type_name} takes no {', '.join(given.keys() - self._defaults.keys())}")
        identity = (type(self), *values.values())
        self.__dict__.update(values, _identity=identity, _hash=hash(identity))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("layers are immutable; use replace()")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layer) and self.__dict__["_identity"] == other.__dict__["_identity"]

    def __hash__(self) -> int:
        return self.__dict__["_hash"]  # type: ignore[no-any-return]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _hash=hash(state["_identity"]))  # each process hashes in its own way

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.given().items())})"

    def given(self) -> dict[str, Any]:
        """The arguments that differ from their defaults."""
        return {name: self.__dict__[name] for name, default in self._defaults.items() if self.__dict__[name] != default}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{name: self.__dict__[name] for name in self._defaults} | changes)

    @property
    def operation(self) -> str:
        """The word for what it does."""
        return self.type_name

    @property
    def keeps_shape(self) -> bool:
        """Whether it only finishes the work of the layer before it."""
        return self.family in ("activation", "normalization", "pointwise")

    @property
    def width_argument(self) -> str | None:
        """The one that sets how many channels or units it gives."""
        return next((name for name, declared in self.arguments.items() if declared.symbol == "K"), None)

    @property
    def stated_sizes(self) -> Shape:
        """Those that its arguments give its output, whatever arrives."""
        return ()

    @property
    def size_multiple(self) -> int:
        """Each spatial size that arrives must be a multiple of this."""
        return 1

    @property
    def works_per_axis(self) -> bool:
        """Whether it has settings for each spatial axis, under which a further axis can be left as it is."""
        return False

    @property
    def code_count(self) -> int | None:
        """If its input is whole numbers to look up, how many different ones there are."""
        return None

    @property
    def uniform_value(self) -> float | None:
        """What every entry of its output is, if that is known."""
        return None

    @property
    def normalised_axis(self) -> int | None:
        """Along which it turns scores into probabilities, or their logarithms."""
        return None

    def is_depthwise(self, channels: int) -> bool:
        return False

    def generalised(self, channels: int) -> Layer:
        """The same work and arrays as a layer of the most general type."""
        return self

    def clashes(self, axis: int, first: int, second: int) -> bool:
        """Whether two inputs can't have these sizes along an axis."""
        return first != second

    @abstractmethod
    def output_shape(self, inputs: Shapes) -> Shape:
        """Raises `LayerError` if the inputs don't fit; the other methods are only given inputs that do."""

    def further_outputs(self, inputs: Shapes, output: Shape) -> dict[str, Shape]:
        """What it writes beside `output`, such as a last state or indices."""
        return {}

    @abstractmethod
    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        """What it stores, named and shaped as in PyTorch."""

    def role(self, array: str) -> Role:
        return "param"

    @abstractmethod
    def count_macs(self, inputs: Shapes, output: Shape) -> int: ...

    @abstractmethod
    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        """The arithmetic beyond two for each MAC."""

    def windows(self, shape: Shape) -> Sequence[Window | TransposedWindow]:
        """For a layer with a `kernel`: one for each spatial axis of the input, with padding words resolved."""
        return ()

    @abstractmethod
    def dependence(self, inputs: Shapes, output: Shape) -> Dependence | Regrouped: ...

    @abstractmethod
    def backward(self, inputs: Shapes, output: Shape) -> Backward | None:
        """What it takes to train through it, or None if that is not known."""

    @abstractmethod
    def about_arrays(self) -> str:
        """For `explain`: words for the numbers in its count of parameters that no symbol explains."""

    @abstractmethod
    def about_work(self) -> str:
        """The same for its MACs and FLOPs."""

    def count(self, role: Role, inputs: Shapes, output: Shape) -> int:
        """The values in its arrays of one role."""
        return sum(prod(shape) for name, shape in self.arrays(inputs, output).items() if self.role(name) == role)


class Unweighted(Layer):
    """A layer that stores nothing, and multiplies no matrices."""

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        return {}

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return 0

    def about_arrays(self) -> str:
        return ""


class Moving(Unweighted):
    """A layer without any arithmetic."""

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return 0

    def about_work(self) -> str:
        return "It only moves or passes on values."
