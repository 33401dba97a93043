"""One operation of a model while it is translated, and the nodes that it adds."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import DEFAULT_DTYPE, DTYPE_BITS
from cnncalc.core.limits import MAX_ITEMS
from cnncalc.core.shape import Shape
from cnncalc.formats.importer.faults import MixesSamples, Unbuilt
from cnncalc.formats.importer.tensors import Const, Operand, Tensor, normal_axis, shortened, stored
from cnncalc.graph import NO_ORIGIN, Array, Origin
from cnncalc.layers import Constant, Flatten, Identity, Layer, Permute, Reshape
from cnncalc.layers.base import Role

if TYPE_CHECKING:
    from cnncalc.formats.importer.importer import Importer

Weights = Mapping[str, Const | None]  # by the layer's names for its arrays


class Call:
    """A reader's subclass adds the operation's arguments, and may word names and faults its own way.

    An operation's main node has no `role`; any other has a word for what it does there, which goes into its name.
    """

    dtype: str | None = None  # what it computes in; by default as its inputs
    overwrites = False  # whether it works in place, on the first source of its main node
    detached = False  # whether it runs without autograd
    # For a model that lists no arrays, as a Keras config or source code:
    identity: Hashable = None  # calls with the same one share their weights, role by role
    weight_dtype: str | None = None  # by default as the node's output
    trainable = True

    def __init__(
        self, importer: Importer, name: str, operands: Sequence[Operand] = (), origin: Origin = NO_ORIGIN
    ) -> None:
        self.importer, self.name, self.operands, self.origin = importer, name, operands, origin
        self.builder, self.batch, self.full_dims = importer.builder, importer.batch, importer.full_dims
        self.added: list[str] = []

    def node_name(self, layer: Layer, role: str, array: Array | None) -> str:
        """`array` is what a `constant` holds. A name that is taken gets a number."""
        return f"{self.name}.{role}" if role else self.name

    def misfit(self, message: str, rule: str = "shape-mismatch") -> Fault:
        """A size in the model does not fit what arrives; `--input` is the likely cause, if it was given."""
        if self.importer.resized:
            return Fault("fixed-size", message, self.importer.resize_help)
        return Fault(rule, message, self.importer.misfit_help)

    def check_arriving(self, x: Tensor, axis: int, wanted: int, what: str) -> None:
        if x.dims[axis] != wanted:
            raise self.misfit(f"has weights for {wanted:,} {what}, but {x.dims[axis]:,} arrive", "wrong-input-size")

    def warn_frozen(self, message: str, node: str = "") -> None:
        """The operation keeps a size that was meant for another input, so the figures are in doubt."""
        node, help = node or self.name, self.importer.resize_help
        self.builder.report("fixed-size", f"{node} {message}", help, node, self.origin, "warning")

    def add(
        self,
        layer: Layer,
        sources: Sequence[Tensor],
        role: str = "",
        weights: Weights | None = None,
        *,
        like: Tensor | None = None,
        dtypes: Sequence[str] = (),
        origin: Origin | None = None,
    ) -> str:
        """Add a node that reads the values of `sources` as they are, and return its name."""
        builder, importer = self.builder, self.importer
        if len(builder) > MAX_ITEMS:
            raise Fault("limit-exceeded", f"is past the limit of {MAX_ITEMS:,} layers", "read a part of the model")
        consts = {part: const for part, const in weights.items() if const is not None} if weights else {}
        held = {part: array for part, const in consts.items() if (array := self.array(const, layer.role(part)))}
        rows = self.count_apart(consts.values(), but=held.values()) if consts else ()
        name = builder.unique(self.node_name(layer, role, held.get("value")))
        owner = None if self.identity is None else importer.owners.setdefault((self.identity, role), name)
        first = builder.node(owner) if owner else None
        builder.add(
            name,
            layer,
            tuple([source.node for source in sources]),
            origin or self.origin,
            like=like.node if like else None,
            dtypes=dtypes or (self._dtype_of(layer, sources),),
            stored=held,
            weight_dtype=self.weight_dtype,
            share=owner if first and any(each.role != "fixed" for each in first.arrays.values()) else None,
            trainable=self.trainable,
            overwrites=self.overwrites and not role,
            detached=self.detached,
        )
        self.added.append(name)
        builder.keep_with(name, rows)
        if builder.value(name) is None:
            raise Unbuilt(name)
        for array in held.values():
            importer.holders.setdefault(array.key, name)
        for const in consts.values():
            builder.carry(name, const.scales)
        return name

    def _dtype_of(self, layer: Layer, sources: Sequence[Tensor]) -> str:
        if self.dtype and layer.family != "rearrange":
            return self.dtype
        return promoted([source.dtype for source in sources if source.dtype])

    def result(self, node: str, form: Tensor) -> Tensor:
        """A node's output, or a further one as `NODE:PART`, with its batch where `form` has it."""
        value = self.builder.value(node)
        assert value is not None
        return form.of_value(*value)

    def apply(
        self, layer: Layer, x: Tensor, *others: Tensor, role: str = "", weights: Weights | None = None, dtype: str = ""
    ) -> Tensor:
        """Add a layer that leaves the batch where it is. Any axes that it names come from `along`."""
        x = self.settled(x) if x.stretched else x
        return self.result(self.add(layer, (x, *others), role, weights, dtypes=(dtype,) if dtype else ()), x)

    def along(self, x: Tensor, axes: Iterable[int]) -> tuple[Tensor, tuple[int, ...]]:
        """`x`, made ready for a layer that works along these axes, and the layer's numbers for them."""
        x, wanted = self.settled(x), [normal_axis(axis, len(x.dims)) for axis in axes]
        if x.batch in wanted:
            if self.batch > 1:
                raise MixesSamples
            x = self.recast(x, x.in_form(x.dims, None))
        return x, tuple(map(x.axis, wanted))

    def recast(self, x: Tensor, form: Tensor, role: str = "reshape") -> Tensor:
        """The values of `x` with the axes of `form`. That takes a node only if the shape changes."""
        x, shape = self.settled(x), form.shape
        node = x.node
        if shape != x.shape:
            layer = Flatten(layout=x.layout) if len(shape) == 1 else Reshape(shape=shape, layout=x.layout)
            node = self.add(layer, [x], role)
        return form._replace(node=node, dtype=x.dtype)

    def settled(self, x: Tensor) -> Tensor:
        """`x` with no work put off. However many operations read it, that work is done once."""
        if not (x.swapped or x.stretched):
            return x
        from cnncalc.formats.importer.resizing import repeated

        done = self.importer.settled.get(x)
        if done is None or not self.importer.known(done):
            if x.swapped:
                done = self.turned(x)
            else:
                counts = tuple(size if axis in x.stretched else 1 for axis, size in enumerate(x.dims))
                done = repeated(self, unstretched(x), counts, "expand")
            self.importer.settled[x] = done
        return done

    def turned(self, x: Tensor) -> Tensor:
        """Its value goes from frames × channels × … to channels × frames × …, or back."""
        swap = Permute(order=(1, 0, *range(2, len(x.dims))))
        return x._replace(node=self.add(swap, [x], "frames"), swapped=not x.swapped)

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        """It takes a node only if the width changes."""
        if DTYPE_BITS[dtype] == DTYPE_BITS[x.dtype]:
            return x._replace(dtype=dtype)
        return self.apply(Identity(), x, dtype=dtype)

    def tensor_of(self, operand: Operand, role: str = "constant") -> Tensor:
        """A constant becomes a node. If it was made to a tensor's shape, it has the batch as that does."""
        if isinstance(operand, Tensor):
            return operand
        dims = operand.dims
        is_batched = operand.measured and len(dims) > 1 and dims[0] == self.batch
        form = Tensor("", (1, *dims[1:]) if is_batched else dims, 0 if is_batched else None, 1, self.importer.layout)
        return self.constant(operand, form, role)

    def constant(self, const: Const, form: Tensor, role: str = "constant") -> Tensor:
        """A node that holds `const`, with the axes of `form`."""
        dtype = const.dtype or self.dtype or form.dtype or DEFAULT_DTYPE
        whole = const._replace(dims=form.dims)  # one sample's share, if it was expanded over the batch
        if array := self.array(whole):
            layer = Constant(shape=form.shape, kind=array.role)
        else:
            value = None if const.arrays else const.uniform
            layer = Constant(shape=form.shape, value=value and shortened(value))
        return form._replace(node=self.add(layer, (), role, {"value": whole}, dtypes=(dtype,)), dtype=dtype)

    def array(self, const: Const | None, role: Role | None = None) -> Array | None:
        """The stored array that a constant is, or is a function of the same size of, such as a normalised weight.

        If there are several, one of this `role` is preferred, and then one that no node holds yet.
        """
        if const is None or not const.arrays:
            return None
        if len(const.arrays) == 1 and const.arrays[0].shape == const.dims:
            return const.arrays[0]
        fitting = [array for array in const.arrays if array.size == prod(const.dims)]
        holders = self.importer.holders
        return min(fitting, key=lambda each: (each.role != (role or "param"), each.key in holders), default=None)

    def learned(self, operand: object) -> Const | None:
        """`operand`, if a layer can hold it as its parameter. A slice of one is no such thing."""
        array = self.array(operand) if isinstance(operand, Const) else None
        return operand if array and array.role == "param" and isinstance(operand, Const) else None

    def count_apart(self, consts: Iterable[Const], but: Iterable[Array] = ()) -> list[str]:
        """Give a row to each array that only feeds arithmetic on other weights, such as a gain, and has none yet."""
        held = {array.key for array in but}
        arrays = {array.key: array for const in consts for array in const.arrays if array.key not in held}
        return [self.store(array) for key, array in arrays.items() if array.size and key not in self.importer.holders]

    def store(self, array: Array, role: str = "weight") -> str:
        """A row for an array that no layer reads. `builder.keep_with` makes `--until` keep it."""
        origin = self.origin.ignoring("unused-layer")
        layer = Constant(shape=array.shape or (1,), kind=array.role)
        return self.add(layer, (), role, {"value": stored(array)}, dtypes=(array.dtype,), origin=origin)


def promoted(dtypes: Sequence[str]) -> str:
    """The type of arithmetic on all of these."""
    if "float16" in dtypes and "bfloat16" in dtypes:  # neither holds the other
        dtypes = [*dtypes, "float32"]
    return max(dtypes, key=lambda dtype: ("float" in dtype, DTYPE_BITS[dtype]), default=DEFAULT_DTYPE)


def unstretched(x: Tensor) -> Tensor:
    """An expanded tensor as its value still is."""
    dims: Shape = tuple(1 if axis in x.stretched else size for axis, size in enumerate(x.dims))
    return x._replace(dims=dims, stretched=()) if x.stretched else x


def part_of(role: str, word: str) -> str:
    """The role of a node that serves another."""
    return f"{role}_{word}" if role else word
