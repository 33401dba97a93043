"""Hands each operation to the PyTorch reader: that of the pass, or a scratch one if only constants take part."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from operator import add, floordiv, mul, sub, truediv
from typing import TYPE_CHECKING, Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_CODE_LAYERS
from cnncalc.core.shape import format_sizes
from cnncalc.formats.importer import Const, Operand, Tensor
from cnncalc.formats.pytorch.read.dtypes import wrong_dtype
from cnncalc.formats.pytorch.read.forward_pass import ForwardPass
from cnncalc.formats.pytorch.read.operation import ints, mapped
from cnncalc.formats.pytorch.read.operators import FAMILIES, OPERATORS
from cnncalc.formats.source.python.values import Instance, Needed, Unknown, words
from cnncalc.formats.source.pytorch.checks import check_operation
from cnncalc.formats.source.pytorch.constants import FILLS, filled
from cnncalc.formats.source.pytorch.dtypes import Dtype, dtype_name, result_dtype
from cnncalc.formats.source.pytorch.tensors import Value, active, is_viewable
from cnncalc.graph import Array

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

_GIVE_SEVERAL = ("chunk", "split", "unbind", "split_with_sizes")
_KEEP_THE_ORDER = ("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as", "reshape_as")
_VIEWS = (*_KEEP_THE_ORDER, *_GIVE_SEVERAL, "getitem", "permute", "transpose", "t", "narrow", "select", "expand")
_HAVE_MACS = (*FAMILIES["convolution"], *FAMILIES["matrices"])
_TAKE_A_BATCH = words("pixel_shuffle pixel_unshuffle im2col").union(
    *(FAMILIES[each] for each in ("convolution", "pooling", "normalisation", "resizing"))
)
_KEEP_THE_SHAPE = words("sin cos tan triu tril flip roll cumsum clamp masked_fill softmax renorm").union(
    name for name in FAMILIES["activation"] if name != "glu"
)
_ON_NUMBERS = {"add": add, "sub": sub, "mul": mul, "div": truediv, "floor_divide": floordiv}
# If the axes of their operands lie in memory in the usual order, so do those of their results.
_KEEP_THE_LAYOUT = words("cat pad to getitem narrow select").union(
    _KEEP_THE_ORDER, _GIVE_SEVERAL, _TAKE_A_BATCH, _KEEP_THE_SHAPE, FAMILIES["arithmetic"]
)
_NO_BEARING = ("device", "out", "requires_grad", "generator", "memory_format", "dtype")


def _operand_of(py: Interpreter, value: Value) -> Operand:
    """Before a pass, a parameter or a buffer has no name. It gets an array all the same, for a layer to hold."""
    operand = value.with_arrays(py)
    if not value.role or "pass" in py.frameworks or isinstance(operand, Tensor):
        return operand
    role: Any = value.role
    return operand._replace(arrays=(Array(id(value), operand.dims, operand.dtype, role),))


def plain_argument(py: Interpreter, argument: Any, is_tensor: bool = True) -> Any:
    """As the reader's table takes it. A known number in a tensor stands for that number, where a size is wanted."""
    if argument is None or type(argument) in (int, float, bool):
        return argument
    if isinstance(argument, Value):
        operand = _operand_of(py, argument)
        is_size = not is_tensor and isinstance(operand, Const) and not operand.dims and operand.values
        return argument.numbers(py)[0] if is_size else operand
    if type(argument) is tuple and len(argument) < 8 and {*map(type, argument)} == {int}:
        return argument
    if isinstance(argument, list | tuple):
        py.spend(1 + len(argument))
        entries = [plain_argument(py, each, is_tensor) for each in py.listed(argument)]
        return entries if isinstance(argument, list) else tuple(entries)
    if isinstance(argument, slice):
        return slice(*plain_argument(py, (argument.start, argument.stop, argument.step), False))
    if isinstance(argument, Instance):
        return plain_argument(py, py.listed(argument), is_tensor)
    return py.listed(argument) if isinstance(argument, range) else py.known(argument)


def operate(py: Interpreter, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """`torch.NAME(…)` or `x.NAME(…)`."""
    kind, source = name.removesuffix("_"), args[0] if args and isinstance(args[0], Value) else None
    if kind.removeprefix("new_").removesuffix("_like") in FILLS or kind in ("zero", "fill"):
        return filled(py, name, *args, **kwargs)
    target = source if name != kind or py.known(kwargs.get("inplace", False)) else kwargs.get("out")
    try:
        results = _results(py, name, args, kwargs)
    except Needed as needed:
        if target and (target.base or target).role and kind not in _VIEWS:  # as in an optimiser's step
            return target
        if target:
            target.replacement = needed.unknown
        raise
    if target:
        return target.become(py, results[0]) if "out" in kwargs else _in_place(py, kind, target, results[0])
    order = _order_after(kind, args, kwargs)
    values = [Value(py, each, base=source if kind in _VIEWS else None, order=order) for each in results]
    if kind == "view" and source and source.order:
        _check_view(py, source, values[0])
    if len(values) == 2 and kind in ("max", "min", "topk", "sort"):
        return py.call(py.call(py.library("collections.namedtuple"), (kind, "values indices")), values)
    return values[0] if len(values) == 1 and kind not in _GIVE_SEVERAL else tuple(values)


def _in_place(py: Interpreter, kind: str, target: Value, result: Operand) -> Value:
    if kind in FAMILIES["arithmetic"] and Value(py, result).dims(py) != target.dims(py):
        message = "this works in place on a tensor that is smaller than the result"
        raise Fault("shape-mismatch", message, "write `x = x + y` for `x += y`, or make the sizes agree")
    target.order = None if kind in _VIEWS else target.order
    return target.become(py, result)


def _order_after(kind: str, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[int, ...] | None:
    """Of the result's axes in memory."""
    given = [each for each in (args[0] if kind == "cat" and args else args) if type(each) is Value]
    if kind in ("linear", "matmul", "mm", "bmm"):
        return ()
    if kind in _KEEP_THE_LAYOUT:
        return () if all(each.order == () for each in given) else None
    if kind not in ("permute", "transpose") or kwargs or len(given) != 1 or given[0].order is None:
        return None
    rank = len(given[0].operand.dims)
    axes = [axis % rank for axis in ints(*args[1:])]
    if kind == "transpose":
        axes = [dict(zip(axes, axes[::-1], strict=True)).get(axis, axis) for axis in range(rank)]
    order = [axes.index(axis) for axis in given[0].order or range(rank)]
    return () if order == sorted(order) else tuple(order)


def _check_view(py: Interpreter, x: Value, view: Value) -> None:
    is_viewed = is_viewable(x.dims(py), x.order or (), view.dims(py))
    # A stand-in leaves out its `contiguous`, and a memory format changes the order of all that follows.
    if not is_viewed and py.scope.code.file.path and not any("channels_last" in code.text for code in py.codes):
        message = "this takes a `view` of a tensor whose axes were reordered, which PyTorch refuses"
        raise Fault("shape-mismatch", message, "write `reshape` for `view`, or `.contiguous()` before it")


def _results(py: Interpreter, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Operand]:
    kind = name.removesuffix("_")
    takes_tensors = kind not in _VIEWS and kind not in ("interpolate", "pad", "repeat")
    if args[2:] and isinstance(args[-1], Dtype):  # as in `x.softmax(1, torch.float32)`
        args, kwargs = args[:-1], kwargs | {"dtype": args[-1]}
    plain = [plain_argument(py, each, takes_tensors or not at) for at, each in enumerate(args)]
    options = {key: plain_argument(py, each, takes_tensors) for key, each in kwargs.items() if key not in _NO_BEARING}
    given = [each for one in (*plain, *options.values()) for each in (one if type(one) in (list, tuple) else [one])]
    operands = [each for each in given if isinstance(each, Operand)]
    check_operation(kind, plain, options, given)
    dtype = dtype_name(py, kwargs.get("dtype"), "") or result_dtype(kind, plain, options)
    if kind in _GIVE_SEVERAL and _count_parts(kind, *plain, **options) > MAX_CODE_LAYERS:
        raise py.over_limit(f"{MAX_CODE_LAYERS:,} layers")
    if kind == "getitem" and type(plain[1]) is not tuple:
        plain[1] = (plain[1],)
    if not _is_live(py, kind, operands):
        if kind != name and kind not in _VIEWS and kind != "resize":
            return [args[0].operand._replace(values=None, fill=None, arrays=_arrays_in(py, operands))]
        made = [each._replace(dtype=dtype or each.dtype) for each in _on_constants(py, kind, plain, options, operands)]
        if "pass" in py.frameworks and kind not in _VIEWS:
            active(py).importer.note_computed(kind, made[0])
        return made
    if kind not in OPERATORS:
        raise Needed(py.unknown("is not followed"))
    if kind == "getitem" and any(isinstance(each, list | tuple | Operand) for each in plain[1]):
        return [_picked(py, args[0], plain[1]).operand]
    if kind in ("view", "reshape") and plain[1:] and _starts_with_the_batch(py, plain[0]):
        (count, *rest), batch = ints(*plain[1:]), active(py).importer.batch
        plain[1:] = [(batch, *rest)]
        if count != batch:
            message = f"the {count} in `{py.site.text}` is taken for the batch; a batch of another size would fail"
            py.assumed[py.site] = message, "write `x.size(0)` for it"
    results = active(py).call(name, plain, options | {"dtype": operands[0].dtype if dtype and kind != name else dtype})
    wrong = wrong_dtype(kind, [each.dtype for each in operands])  # if an input could have that type, it has by now
    if wrong and not (py.modes.get("autocast") or py.modes.get("autocast_elsewhere")):
        message = f"this needs {wrong[1]} in `{kind}`, but gets {operands[wrong[0]].dtype}"
        raise Fault("invalid-model", message, f"convert it, as `x.to(torch.{wrong[1]})` does")
    is_copy = kind in ("cat", "pad") and results[0] == operands[0]  # of one tensor, or padded by nothing
    return [active(py).copy(results[0])] if is_copy else results


def _is_live(py: Interpreter, kind: str, operands: list[Operand]) -> bool:
    """A learned constant that was repeated for each sample is convolved as any input is."""
    if any(isinstance(each, Tensor) for each in operands):
        return True
    batch = active(py).importer.batch if "pass" in py.frameworks else 0
    return (kind.startswith("conv") or (kind == "linear" and batch > 1)) and batch in operands[0].dims[:2]


def _count_parts(kind: str, x: Operand, *args: Any, dim: int = 0, **options: Any) -> int:
    """Each may be a layer."""
    amount, *axis = (1, *args) if kind == "unbind" else args or options.values()
    size = x.dims[axis[0] if axis else dim]
    return len(amount) if not isinstance(amount, int) else min(amount, size) if kind == "chunk" else size // amount


def _starts_with_the_batch(py: Interpreter, x: Any) -> bool:
    """`x.view(BATCH_SIZE, -1)` is written for batches of that size, so that is the batch, whatever its number."""
    sizes = getattr(py.node, "args", ())
    first = getattr(sizes[0], "elts", sizes)[0] if sizes and getattr(sizes[0], "elts", True) else None
    name = getattr(first, "id", getattr(first, "attr", ""))
    is_named_so = name.lower().replace("_", "").endswith("batchsize")
    return is_named_so and isinstance(x, Tensor) and x.batch == 0 and not x.folded


def _picked(py: Interpreter, x: Value, keys: tuple[Any, ...]) -> Value:
    """`x[:, [2, 1, 0]]`: positions on one axis, and slices of the others."""
    places = [at for at, each in enumerate(keys) if not isinstance(each, slice) and each is not ...]
    index, dims = keys[places[0]], x.dims(py)
    if isinstance(index, list) and all(type(each) is int for each in index):
        index = Const((len(index),), tuple(index), "int64")
    if len(places) > 1 or not isinstance(index, Const) or index.dtype == "bool" or not isinstance(x.operand, Tensor):
        raise Needed(py.unknown("indexes in a way that is not followed"))
    axis = places[0] + (len(dims) - len(keys)) * (... in keys[: places[0]])
    cut = operate(py, "getitem", x, (*keys[: places[0]], slice(None), *keys[places[0] + 1 :]))
    result = (*cut.dims(py)[:axis], *index.dims, *cut.dims(py)[axis + 1 :])
    indices = [*[None] * axis, index]
    return Value(py, active(py).call("index", [cut.operand, indices], {}, [(result, cut.operand.dtype)])[0])


def _arrays_in(py: Interpreter, operands: Sequence[Any]) -> tuple[Array, ...]:
    """They have their names only during a pass."""
    found = {array.key: array for each in operands for array in each.arrays} if "pass" in py.frameworks else {}
    return tuple(found.values())


def _on_constants(
    py: Interpreter, kind: str, args: list[Any], options: dict[str, Any], operands: list[Any]
) -> list[Const]:
    """The shapes of the results, their values where those are few and simple, and the arrays that they come from."""
    if not operands or (kind not in OPERATORS and kind not in _KEEP_THE_SHAPE):
        raise Needed(py.unknown("is not followed").but(trusted=True))
    lead = operands[0]
    arrays = _arrays_in(py, operands)
    if kind in _KEEP_THE_SHAPE:
        return [Const(lead.dims, None, lead.dtype, arrays)]
    if kind == "getitem" and len(args[1]) == 1 and isinstance(index := args[1][0], Const) and index.dtype != "bool":
        return [Const((*index.dims, *lead.dims[1:]), None, lead.dtype, arrays)]
    if kind == "getitem" and any(isinstance(each, list | tuple) for each in args[1]):
        raise Needed(py.unknown("indexes in a way that is not followed").but(trusted=True))
    if found := _on_numbers(kind, args, options):
        return [found]
    py.spend(20)
    if kind in _TAKE_A_BATCH and kind[-2:] == f"{len(lead.dims) - 1}d":  # one sample, without a batch axis
        batched = lead._replace(dims=(1, *lead.dims))
        outputs = _on_constants(py, kind, [batched, *args[1:]], options, [batched, *operands[1:]])
        return [each._replace(dims=each.dims[1:]) for each in outputs]
    batch = lead.dims[0] if kind in _TAKE_A_BATCH and lead.dims else 0
    scratch = ForwardPass("", "", batch or 1)
    dims = (1, *lead.dims[1:]) if batch else lead.dims
    x = scratch.add_input("x", dims, lead.dtype, 0 if batch else None)
    args, options = mapped(lambda each: x if each is lead else each, Const, [args, options])
    try:
        results = scratch.call(kind, args, options)
    except ForwardPass.Stop:
        results = []
    if not results or not all(map(scratch.known, results)):
        unknown = py.unknown("is not followed").but(trusted=True)
        rule = scratch.builder.diagnostics[-1].rule if results else ""
        if rule in ("shape-mismatch", "wrong-input-size", "kernel-too-large") and py.site.code.file.path:
            said = f"`{py.site.text}` does not fit the {format_sizes(lead.dims) or 'single'} tensor that it is given"
            unknown.fault = Fault(rule, said, "make the sizes agree", py.site.position)
        raise Needed(unknown)
    if kind in _HAVE_MACS and "pass" in py.frameworks:
        nodes = scratch.builder.finish([]).nodes
        macs = sum(node.layer.count_macs(node.input_shapes, node.shape) for node in nodes)
        active(py).spend_on_constants(kind, (batch or 1) * macs)
    values, fill = lead.values if kind in _KEEP_THE_ORDER else None, lead.uniform if kind in _VIEWS else None
    return [Const(scratch.full_dims(each), values, each.dtype, arrays, fill=fill) for each in results]


def _on_numbers(kind: str, args: list[Any], options: dict[str, Any]) -> Const | None:
    x, other = args[0], args[-1]
    if options or not isinstance(x, Const) or x.values is None or len(x.dims) > 1:
        return None
    if kind in ("prod", "sum") and len(args) == 1:
        return Const((), ((prod if kind == "prod" else sum)(x.values),), x.dtype)
    if kind == "getitem" and len(other) == 1 and isinstance(other[0], int | slice):
        found = x.values[other[0]]
        return Const((len(found),), found, x.dtype) if isinstance(found, tuple) else Const((), (found,), x.dtype)
    if isinstance(other, Const) and other.values and other.dims in ((), (1,) * len(x.dims)):
        other = other.values[0]
    if kind in _ON_NUMBERS and len(args) == 2 and isinstance(other, int | float):
        values = tuple(_ON_NUMBERS[kind](each, other) for each in x.values)
        return Const(x.dims, values, x.dtype) if max(map(abs, values), default=0) < 2**63 else None
    return None


def assign(py: Interpreter, x: Value, key: Any, value: Any) -> None:
    """`x[key] = value`, where the key cuts one axis."""
    if isinstance(value, Value) and value.base is x:  # as after `x[key] += y`
        x.replacement = None
    old = x.operand
    if isinstance(old, Const) and not (isinstance(value, Value) and isinstance(value.operand, Tensor)):
        if isinstance(value, Unknown) and (value.fault or "pass" in py.frameworks):
            x.replacement = value if value.fault else x.replacement
            raise Needed(value)
        arrays = _arrays_in(py, [value.with_arrays(py)]) if isinstance(value, Value) else ()
        x.become(py, old._replace(values=None, fill=None, arrays=(*old.arrays, *arrays)))
        return
    keys, dims = list(py.known(key) if isinstance(key, tuple) else [py.known(key)]), x.dims(py)
    if ... in keys:
        at = keys.index(...)
        keys[at : at + 1] = [slice(None)] * (len(dims) - len(keys) + 1)
    cuts = [(axis, each) for axis, each in enumerate(keys) if each != slice(None)] or [(1, slice(None))]
    (axis, cut), is_one = cuts[0], len(cuts) == 1 and isinstance(cuts[0][1], int | slice)
    if not is_one or getattr(cut, "step", None) not in (None, 1) or not isinstance(py.known(value), Value):
        raise Needed(py.unknown("assigns to a part of a tensor, which is not followed"))
    span = range(dims[axis])[cut if isinstance(cut, slice) else slice(cut, cut + 1 or None)]
    wanted = (*dims[:axis], *[len(span)] * isinstance(cut, slice), *dims[axis + 1 :])
    part = value if value.dims(py) == wanted else operate(py, "expand", value, wanted)
    x.become(py, operate(py, "slice_scatter", x, part, axis, span.start, span.stop).operand)
