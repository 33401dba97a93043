"""What PyTorch's autograd needs of a layer on a GPU: what a layer contributes to training memory."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Operand = int | str  # an input by its place, or an array by its name
OUTPUT = "output"

# Under autocast: cast to 16 bits; cast to 32; as its widest input; as the widest of its inputs and arrays.
Precision = Literal["half", "full", "inputs", "operands"]
# A tensor of its own; another's storage; another's storage, but no longer contiguous.
Storage = Literal["new", "view", "strided"]


class Kept(NamedTuple):
    """A tensor that lives until the layer's backward step."""

    what: Operand  # or `OUTPUT`; with a `size`, the words for a tensor that the layer makes for the purpose
    needed_by: tuple[Operand, ...] = ()  # only if one of these needs a gradient; by default, if any operand does
    size: int | None = None
    dtype: str | None = None  # by default, the type that the layer computes in
    per_sample: bool = True


class Backward(NamedTuple):
    why: str  # for `explain`
    keeps: tuple[Kept, ...] = ()
    precision: Precision = "inputs"
    temporaries: float = 0  # of the backward step, in tensors as large as its largest input or output
    temporaries_for: tuple[Operand, ...] = ()  # only if one of these needs a gradient
    partial_results: int = 0  # of the forward step, in tensors as large as its output
    broadcasts: bool = False  # a smaller input's gradient is first made as large as the output, and then summed
    output: Storage = "new"  # a view is one of its first input
    as_view: bool = False  # its new tensor comes as a view, which makes writing to it in place dearer
    gradient: Storage | None = "new"  # of each input; a view is one of the output's gradient. None: there is none
    packs: bool = False  # copies a strided input or gradient first
    keeps_in_place: tuple[Kept, ...] | None = None  # if it overwrites its input; by default a kept input is copied
    # The MACs that are spent if one of the operands needs a gradient. By default, each input and `weight` takes `macs`.
    macs: Mapping[tuple[Operand, ...], int] | None = None
    estimated: bool = False  # on the high side, since the kernel is not known


KEEPS_INPUT = Backward("Its slope depends on its input.", (Kept(0),))
KEEPS_INPUT_FOR_SHAPE = Backward("PyTorch's kernel takes the input, though only for its shape.", (Kept(0),))
KEEPS_OUTPUT = Backward("Its slope follows from its output.", (Kept(OUTPUT),))
LINEAR = Backward("Its gradient does not depend on the values that it read.")
PASSES_ON = Backward("It is a view of its input, and passes the gradient on.", output="view", gradient="view")
NO_GRADIENT = Backward("No gradient passes through it.", gradient=None)
VIEWS_PART = LINEAR._replace(output="strided")


def product(first: Operand, second: Operand) -> Backward:
    why = "The gradient of each factor is made from the other one."
    return Backward(why, (Kept(first, (second,)), Kept(second, (first,))))
