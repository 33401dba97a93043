"""One call of a Keras layer or operation while it is translated: its settings and its arguments."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from math import prod
from typing import Any

from cnncalc.core.dtypes import DEFAULT_DTYPE, checked_dtype
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Layout, Shape, from_layout
from cnncalc.formats import importer
from cnncalc.formats.importer import ANY_BATCH, Const, Operand, Tensor
from cnncalc.formats.importer.call import part_of
from cnncalc.formats.importer.tensors import normal_axis, stored
from cnncalc.formats.keras.read.config import Definition, read_definition
from cnncalc.formats.keras.read.fields import Fields, Malformed, is_number
from cnncalc.formats.keras.read.values import decode, leaves
from cnncalc.formats.per_axis import collapsed
from cnncalc.graph import NO_ORIGIN, Array, Graph, Origin
from cnncalc.graph.keras_details import KerasDetails
from cnncalc.layers.base import Role

_DATA_FORMATS: dict[str, Layout] = {
    **dict.fromkeys(("channels_first", "nchw"), "channels_first"),
    **dict.fromkeys(("channels_last", "nhwc"), "channels_last"),
}

_ONCE_A_PASS = "add them once for each pass, whatever the batch; or merge the factors into the kernel"


class KerasImporter(importer.Importer):
    framework = "Keras"
    batch_help = "cnncalc counts one sample at a time: leave axis 0 to the batch"
    resize_help = "the model fixes this size: leave out `--input`, or build it in Keras at the new size"
    misfit_help = "make the sizes agree; if this is a saved file that was edited, save it again from Keras"
    shape_help = "if the file was edited, save it again from Keras; otherwise don't rely on the figures from here on"
    training_allowance = 3  # Keras's own layers keep more tensors than PyTorch's

    def __init__(
        self, name: str, path: str, layout: Layout = "channels_last", resized: bool = False, keras_2: bool = False
    ) -> None:
        super().__init__(name, path, layout, ANY_BATCH, resized)
        self.keras_2 = keras_2
        self.made_for: int | None = None  # the batch size that the model's input fixes, if it does
        self.kinds: dict[str, str] = {}  # by name; a wrapper's, and not that of the layer inside
        self.own_name = ""
        self.is_quantised = False  # whether some layer of the model is int8

    def finish(self, outputs: Iterable[Tensor], overrides: Overrides, arrays: Iterable[Array] = ()) -> Graph:
        details = KerasDetails(2 if self.keras_2 else 3, not self.made_for, self.own_name, self.kinds)
        return super().finish(outputs, overrides, arrays)._replace(native=details)


class Call(importer.Call, Fields):
    """Axes are numbered as in Keras. `kind` is a layer's class, or an operation's name."""

    importer: KerasImporter
    full_dims: Callable[[Operand], Shape]

    def __init__(
        self,
        into: KerasImporter,
        kind: str,
        values: Mapping[str, Any],
        name: str,
        arguments: Sequence[Any],
        origin: Origin = NO_ORIGIN,
        identity: Hashable = None,
        trainable: bool = True,
    ) -> None:
        super().__init__(into, name, operands_in(list(arguments)), origin)
        self.kind, self.values, self.owner, self.arguments = kind, values, "{name}", arguments
        self.identity, self.trainable, self.layout = identity, trainable, into.layout
        self.is_operation, self.quantisation = False, ""
        into.kinds.setdefault(name, kind)

    def inner(self, kind: str, values: Mapping[str, Any], part: str, *arguments: Any) -> Call:
        """A call of what this layer holds, such as its cell. Without a `part`, its nodes pass for this layer's."""
        name = f"{self.name}.{part}" if part else self.name
        identity = (self.identity, part) if part and self.identity is not None else self.identity
        trainable = self.trainable and values.get("trainable") is not False
        call = Call(self.importer, kind, values, name, arguments, self.origin, identity, trainable)
        call.dtype, call.weight_dtype, call.added = self.dtype, self.weight_dtype, self.added
        return call

    def held(self, setting: object, part: str, *arguments: Any) -> Call:
        """As `inner`, for a layer that is a setting of this one. Its weights keep their own type and sharing."""
        layer = setting if isinstance(setting, Definition) else read_definition(setting)
        call = self.inner("custom " * (layer.module == "") + layer.kind, layer.config, part, *arguments)
        call.identity = layer.identity if layer is setting else call.identity
        if call.has("dtype"):
            call.follow_policy()
            call.dtype = self.dtype
        return call

    def follow_policy(self) -> None:
        """A layer computes in one type and stores its weights in another, under a name such as `mixed_float16`."""
        policy = self.values.get("dtype") or DEFAULT_DTYPE
        if isinstance(policy, dict):
            if policy.get("class_name") == "DTypePolicyMap":
                raise self.refuse("with a map of dtype policies", "give each layer its own policy")
            fields = Fields(Fields(policy, self.owner).mapping("config"), f"the dtype of {self.owner}")
            policy = "_from_".join(filter(None, (fields.text("mode", ""), fields.text("source_name|name"))))
        self.quantisation, _, policy = str(policy).rpartition("_from_")
        self.dtype = checked_dtype(self.text("compute_dtype", policy.removeprefix("mixed_")))
        self.weight_dtype = DEFAULT_DTYPE if policy.startswith("mixed_") else checked_dtype(policy)

    def get(self, key: str, *default: Any) -> Any:
        return decode(super().get(key, *default))

    def refuse(self, what: str, help: str = "describe the network in a spec instead") -> Malformed:
        return Malformed(f"{self.owner} is a {self.kind} {what}, which cnncalc can't read", help, "unsupported-op")

    def simplify(self) -> None:
        """Say that the layer's nodes have its figures, but leave out something that decides its values."""
        self.importer.simplified.add(self.name)

    def argument(self, index: int, key: str, *default: Any) -> Any:
        """An argument of the call, given in order or by name."""
        given = self.arguments[index] if index < len(self.arguments) else None
        return self.get(key, *default) if given is None else given

    def tensor(self, index: int, key: str) -> Tensor:
        found = list(leaves(self.argument(index, key)))
        if len(found) != 1 or not isinstance(found[0], Tensor | Const):
            raise self.wrong(key, "one tensor")
        return self.tensor_of(found[0])

    @property
    def x(self) -> Tensor:
        first = self.arguments[0] if self.arguments else None
        return first if isinstance(first, Tensor) else self.tensor(0, "inputs|x|input|images|sequences")

    def tensors(self, index: int = 0, key: str = "inputs|xs|x|values") -> list[Tensor]:
        found = list(leaves(self.argument(index, key)))
        if not found or not all(isinstance(each, Tensor | Const) for each in found):
            raise self.wrong(key, "made of tensors")
        return [self.tensor_of(each) for each in found]

    def operand(self, value: Any) -> Operand:
        """A tensor as it is, or a number or nested lists of them as a constant."""
        if isinstance(value, Tensor | Const):
            return value
        dims, numbers = [], tuple(leaves(value))
        while isinstance(value, list) and value:
            dims.append(len(value))
            value = value[0]
        if len(numbers) != prod(dims) or not all(is_number(each) or type(each) is bool for each in (value, *numbers)):
            raise Malformed(f"{self.owner} is given something other than a tensor, a number or an array")
        return Const(tuple(dims), numbers)

    def weight(self, name: str, shape: Shape, role: Role = "param", dtype: str = "", trainable: bool = True) -> Const:
        """An array of this layer's that no layer of the graph declares by itself."""
        key = (self.name if self.identity is None else self.identity, name)
        return stored(Array(key, shape, dtype or self.weight_dtype or DEFAULT_DTYPE, role, trainable))

    def store(self, array: Array, role: str = "weight") -> str:
        """One of its own `weight`s keeps its name."""
        owner, name = array.key if isinstance(array.key, tuple) else (None, role)
        return super().store(array, name if owner in (self.name, self.identity) else role)

    @property
    def is_adapted(self) -> bool:
        """Whether its kernel is more than the one array that its layer declares."""
        return bool(self.quantisation or self.values.get("lora_rank"))

    def kernel(self, shape: Shape, scales: int = 0, role: str = "") -> Const:
        """It is not trained if it is quantised, with so many `scales`, or has LoRA's two factors added to it."""
        name, rank = part_of(role, "kernel"), self.integer("lora_rank", 0)
        kernel = self.weight(name, shape, "param", self.quantisation, not (self.quantisation or rank))
        if rank > 0:
            for factor, sizes in {"lora_a": (*shape[:-1], rank), "lora_b": (rank, shape[-1])}.items():
                kernel = kernel._replace(arrays=kernel.arrays + self.weight(factor, sizes, dtype="float32").arrays)
            message = f"the totals leave out the {prod(shape) * rank:,} MACs that multiply {self.name}'s LoRA factors"
            self.builder.report("uncounted-macs", message, _ONCE_A_PASS, self.name, self.origin, "note")
        if self.quantisation:
            return kernel._replace(scales=self.weight(f"{name}_scale", (scales,), "buffer").arrays)
        return kernel

    def axes(self, x: Tensor, key: str = "axis") -> list[int]:
        found = sorted(normal_axis(axis, len(x.dims)) for axis in self.integers(key))
        if len(set(found)) != len(found):
            raise self.wrong(key, "made of different axes")
        return found

    def sizes(self, key: str, *default: int) -> Shape:
        """Equal ones become one, as in a spec. TensorFlow may list one for the batch and the channels too."""
        listed = self.integers(key, *default)
        if self.kind.startswith("tf.") and len(listed) == len(self.x.dims) > 2:
            channels, *spatial = from_layout(listed[1:], self.data_format)
            if (listed[0], channels) != (1, 1):
                raise self.refuse("with a window or a stride across the batch or the channels")
            return collapsed(spatial)
        return collapsed(listed)

    def axes_or_all(self) -> list[int]:
        return self.axes(self.x, "axis|axes") if self.has("axis|axes") else list(range(len(self.x.dims)))

    @property
    def data_format(self) -> Layout:
        """Keras 3's operations leave it out where it is the default, which the model's layers show."""
        follows_default = self.is_operation and not self.kind.startswith("tf.")
        return self.choice("data_format", _DATA_FORMATS, self.layout if follows_default else "channels_last")


def operands_in(value: Any) -> list[Operand]:
    return [each for each in leaves(value) if isinstance(each, Tensor | Const)]


Translation = Callable[[Call], Tensor | Sequence[Tensor]]
