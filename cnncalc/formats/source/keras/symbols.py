"""Keras's symbolic tensors. The program's calls are recorded as steps, which the Keras reader works out when asked."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from cnncalc.core.limits import MAX_CODE_LAYERS
from cnncalc.formats.importer import ANY_BATCH, Const, Tensor
from cnncalc.formats.keras.read.call import KerasImporter
from cnncalc.formats.keras.read.config import node_name
from cnncalc.formats.keras.read.table import run_layer
from cnncalc.formats.source.python.values import Attributes, Bound, Instance, Needed, Size, Special, Unknown
from cnncalc.formats.source.written import Written, origin_of
from cnncalc.formats.spellings.keras_operations import FUNCTIONS
from cnncalc.graph import Array, Origin

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

_PROBES = (384, 768)  # stand for open sizes; a size that differs between the two is open too
_DTYPES = r"(tensorflow|numpy)\.(b?float|u?int)\d+|tensorflow\.bool"
_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "true_divide",
    "floordiv": "floor_divide",
    "mod": "mod",
    "pow": "power",
    "matmul": "matmul",
    "and": "logical_and",
    "or": "logical_or",
    "neg": "negative",
    "abs": "absolute",
    "invert": "logical_not",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "getitem": "get_item",
}


class Visit(NamedTuple):
    """One call of a layer that holds others."""

    layer: Instance
    number: int


class Session:
    """What Keras keeps globally."""

    def __init__(self) -> None:
        self.settings = Attributes(data_format="channels_last", floatx="float32", policy="float32")
        self.is_policy_fixed = False  # until one is set or used, it follows `floatx`
        self.counts: dict[str, int] = {}  # of the names that it has given out
        self.inside: tuple[Visit, ...] = ()
        self.steps = 0
        self.has_measured = False  # whether the program has asked for a shape
        self.probes = [Replay(KerasImporter("", ""), open_size=size) for size in _PROBES]

    def next_number(self, py: Interpreter) -> int:
        self.steps, py.progress = self.steps + 1, py.progress + 1
        if self.steps > 5 * MAX_CODE_LAYERS:
            raise py.over_limit(f"{MAX_CODE_LAYERS:,} layers")
        return self.steps


def session(py: Interpreter) -> Session:
    if "keras" not in py.frameworks:
        py.frameworks["keras"] = Session()
    return py.frameworks["keras"]  # type: ignore[no-any-return]


def auto_name(py: Interpreter, kind: str) -> str:
    stem = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()
    counts = session(py).counts
    counts[stem] = (count := counts.get(stem, 0)) + 1
    return f"{stem}_{count}" if count else stem


class Step:
    """A call of one of Keras's own layers, of an operation, or of `Input`."""

    def __init__(self, py: Interpreter, kind: str, name: str, config: dict[str, Any], written: Written) -> None:
        state = session(py)
        self.kind, self.name, self.config, self.written, self.inside = kind, name, config, written, state.inside
        self.take((), {})
        self.layer: Instance | None = None  # None for an operation
        self.number = state.next_number(py)

    @cached_property
    def origin(self) -> Origin:
        """With the calls of the helpers that it is in, but not that of the function that makes the whole model."""
        return origin_of(self.written.site, self.written.calls[1:])

    def take(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        self.arguments, self.keywords, self.sources = arguments, keywords, symbols_in([*arguments, *keywords.values()])


class Operand(Special):
    """A tensor."""

    def dims(self, py: Interpreter) -> tuple[int | None, ...]:
        raise NotImplementedError

    def dtype(self, py: Interpreter) -> str:
        raise NotImplementedError

    def shape(self, py: Interpreter) -> Size:
        return Size(None if size and size % ANY_BATCH == 0 else size for size in self.dims(py))

    def attribute(self, py: Interpreter, name: str) -> Any:
        if name in ("shape", "_keras_shape", "get_shape"):
            return (lambda py: self.shape(py)) if name == "get_shape" else self.shape(py)
        if name in ("reshape", "squeeze"):
            return Bound(operation, (name, self))
        if name in ("ndim", "dtype"):
            return len(self.dims(py)) if name == "ndim" else self.dtype(py)
        return py.unknown("is not followed").but(trusted=True)

    def operate(self, py: Interpreter, name: str, *operands: Any) -> Any:
        if name in _OPERATORS:
            return operation(py, _OPERATORS[name], self, *operands)
        if name[1:] in _OPERATORS and name[0] in "ri":
            return operation(py, _OPERATORS[name[1:]], *(self, *operands)[:: -1 if name[0] == "r" else 1])
        return self if name == "copy" else py.unknown("depends on the values in a tensor")


class Symbol(Operand):
    def __init__(self, step: Step, index: int = 0) -> None:
        self.step, self.index = step, index

    def _probed(self, py: Interpreter, probe: Replay) -> Tensor:
        if probe.importer.known(x := probe.tensor(self)):
            return x
        failed = py.unknown("is the shape of a layer that fails").but(parts=(self,))
        raise Needed(failed if probe.unknown is None else probe.unknown)

    def dims(self, py: Interpreter) -> tuple[int | None, ...]:
        """With `ANY_BATCH` for the batch."""
        session(py).has_measured, (small, large) = True, session(py).probes
        dims = small.importer.full_dims(self._probed(py, small))
        others = large.importer.full_dims(self._probed(py, large)) if small.has_open_sizes else dims
        return tuple(size if size == other else None for size, other in zip(dims, others, strict=True))

    def dtype(self, py: Interpreter) -> str:
        return self._probed(py, session(py).probes[0]).dtype

    def outline(self) -> object:
        return tuple((each.kind, str(each.config.get("shape"))) for each in steps_behind([self]))

    def is_instance(self, of: Any) -> bool:
        return isinstance(of, Unknown) and of.path.endswith("Tensor")


class Constant(Operand):
    """A weight of the program's own layer, or a tensor that does not depend on the input."""

    def __init__(self, const: Const, owner: Instance | None = None) -> None:
        self.const, self.owner = const, owner

    def dims(self, py: Interpreter) -> tuple[int | None, ...]:
        return self.const.dims

    def dtype(self, py: Interpreter) -> str:
        return self.const.dtype or "float32"

    def set_attribute(self, py: Interpreter, name: str, value: Any) -> None:
        py.spoil(self.owner or self, py.unknown("changes a weight in a way that is not followed"))


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = [*value.values()]
    return [leaf for each in value for leaf in _leaves(each)] if isinstance(value, (list, tuple)) else [value]


def symbols_in(value: Any) -> list[Symbol]:
    return [each for each in _leaves(value) if isinstance(each, Symbol)]


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested lists and dicts, with each tensor in them replaced."""
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)([mapped(function, each) for each in value])
    if isinstance(value, dict):
        return {key: mapped(function, each) for key, each in value.items()}
    return function(value) if isinstance(value, Operand) else value


def plain(py: Interpreter, value: Any) -> Any:
    """As the reader's table takes it."""
    if type(value) in (int, float, bool, str, type(None)):
        return value
    if isinstance(value, Unknown) and re.fullmatch(_DTYPES, value.path):
        return value.path.partition(".")[2]
    value = py.current(value)
    if isinstance(value, (list, tuple, range)):
        py.spend(1 + len(value))
        return [plain(py, each) for each in value]
    if isinstance(value, dict):
        return {key: plain(py, each) for key, each in py.known(value).items()}
    if not isinstance(py.known(value), (Operand, slice)) and value is not ...:
        raise Needed(py.unknown("is given an object that is not followed"))
    return value


def record(py: Interpreter, step: Step, args: Sequence[Any], kwargs: Mapping[str, Any], several: bool = False) -> Any:
    """The outputs of a step. The reader says how many there are, where that may be several."""
    step.take(plain(py, args), plain(py, kwargs))
    if not several:
        return Symbol(step)
    Symbol(step).dims(py)
    return py.new([Symbol(step, index) for index in range(len(session(py).probes[0].made[step]))])


def operation(py: Interpreter, kind: str, /, *args: Any, name: Any = None, **kwargs: Any) -> Any:
    """A function of `keras.ops`, or of TensorFlow if `kind` starts with `tf.`."""
    word = kind.rpartition(".")[2]
    if args and all(isinstance(each, int | float) for each in args) and word in _ON_NUMBERS:
        return _ON_NUMBERS[word](*args)
    if word in ("cast", "convert_to_tensor") and args and isinstance(args[0], int | float):
        return int(args[0]) if "int" in str(plain(py, [*args[1:], *kwargs.values()])) else args[0]
    if not any(isinstance(each, Operand) for each in _leaves([py.known(args[:1]), args[1:], kwargs])):
        raise Needed(py.unknown("is not followed").but(trusted=True))
    letters = word.replace("_", "").removeprefix("reduce")
    known = FUNCTIONS[letters].positional if letters in FUNCTIONS else ()
    own_name = auto_name(py, "absolute" if word == "abs" else word)
    step = Step(py, kind, own_name, {}, Written(py.site, word, known, known, py.calls))
    return record(py, step, args, kwargs, letters in ("split", "unstack", "moments", "topk"))


_ON_NUMBERS: dict[str, Callable[..., Any]] = {"sqrt": lambda x: x**0.5, "maximum": max, "minimum": min, "prod": prod}


def steps_behind(outputs: Iterable[Symbol], stop: Callable[[Symbol], bool] = lambda _: False) -> list[Step]:
    """In the order in which they were recorded."""
    waiting, found = list(outputs), dict[Step, None]()
    for symbol in waiting:
        if symbol.step not in found and not stop(symbol):
            found[symbol.step] = None
            waiting += symbol.step.sources
    return sorted(found, key=lambda step: step.number)


class Replay:
    """Hands steps to the Keras reader, each once."""

    def __init__(self, importer: KerasImporter, open_size: int = 0, trainable: bool = True) -> None:
        self.importer, self.open_size, self.trainable = importer, open_size, trainable
        self.made: dict[Step, list[Tensor]] = {}
        self.has_open_sizes = False
        self.unknown: Unknown | None = None  # the first that a layer was made with
        self.on_step: Callable[[Step, str], Tensor | None] = lambda step, name: None
        self._calls = Counter[str]()
        self._prefixes: dict[tuple[Visit, ...], str] = {(): ""}

    def tensor(self, symbol: Symbol) -> Tensor:
        if symbol.step not in self.made:
            for step in steps_behind([symbol], lambda each: each.step in self.made):
                self.made[step] = self._run(step)
        made = self.made[symbol.step]
        return made[min(symbol.index, len(made) - 1)]

    def arrays_of(self, symbol: Symbol) -> list[Array]:
        """Those that its step adds, under keys that no other reading has."""
        builder = self.importer.builder
        for source in symbol.step.sources:
            self.tensor(source)
        count = len(builder)
        self._run(symbol.step)
        nodes = filter(None, map(builder.node, builder.names_since(count)))
        return [each._replace(key=(symbol.step.layer, each.key)) for node in nodes for each in node.arrays.values()]

    def _operand(self, value: Symbol | Constant) -> Tensor | Const:
        if isinstance(value, Symbol):
            return self.tensor(value)
        is_trained = self.trainable and not (value.owner and value.owner.names.get("_trainable") is False)
        arrays: list[Array] = [each._replace(trainable=each.trainable and is_trained) for each in value.const.arrays]
        return value.const._replace(arrays=tuple(arrays))

    def _name(self, inside: tuple[Visit, ...], own: str) -> str:
        """As in a saved file, a further call of a layer or of a model has `_call2`."""
        if inside not in self._prefixes:
            self._prefixes[inside] = self._name(inside[:-1], str(inside[-1].layer.names["name"])) + "."
        name = self._prefixes[inside] + node_name(own)
        self._calls[name] += 1
        return self.importer.builder.unique(name + (f"_call{self._calls[name]}" if self._calls[name] > 1 else ""))

    def _run(self, step: Step) -> list[Tensor]:
        name = self._name(step.inside, str(step.name))
        if stand_in := self.on_step(step, name):
            return [stand_in]
        if (unknown := step.config.get("unknown")) is not None:
            self.unknown = unknown[1] if self.unknown is None else self.unknown
            return [Tensor(self.importer.builder.add_unknown(name, ()), (), None)]
        if step.kind == "Input":
            self.has_open_sizes |= None in step.config["shape"]
            dims = [size or self.open_size for size in step.config["shape"]]
            return [self.importer.add_input(name, (1, *dims), step.config["dtype"])]
        own: Mapping[str, Any] = step.layer.names if step.layer else {}
        config = step.config | own.get("_changes", {})
        if frames := config.get("frames"):  # a `TimeDistributed` around several steps
            config["layer"] = lambda x, name, _: self._on_frames(x, name, *frames)
        own = own["layer"].names if isinstance(config.get("layer"), dict) else own  # a wrapper has no weights itself
        options: dict[str, Any] = {"operation": step.layer is None, "origin": step.origin, "identity": step.layer}
        options["trainable"] = self.trainable and own.get("_trainable") is not False
        arguments, keywords = mapped(self._operand, [step.arguments, step.keywords])
        return run_layer(self.importer, step.kind, config, name, arguments, keywords, **options)

    def _on_frames(self, x: Tensor, name: str, start: Symbol, end: Symbol) -> Tensor:
        self._prefixes[end.step.inside[: len(start.step.inside) + 1]] = f"{name}."
        for step in steps_behind([end], lambda each: each is start):
            self.made.pop(step, None)
        self.made[start.step] = [x]
        return self.tensor(end)
