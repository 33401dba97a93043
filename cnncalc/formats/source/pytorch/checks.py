"""What PyTorch refuses to build or to run, beyond sizes that don't fit. In a trace it says so itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.formats.importer import Operand
from cnncalc.formats.pytorch.read.operation import ints
from cnncalc.formats.pytorch.read.operators import FAMILIES
from cnncalc.formats.source.python.values import words
from cnncalc.formats.source.pytorch.tensors import Value

WINDOWS = ("kernel_size", "stride", "padding", "dilation", "output_padding")
# How the names of the parameters that count something end.
_COUNTS = ("_channels", "_features", "groups", "_embeddings", "_parameters", "_layers", "embedding_dim", "hidden_size")
_TRUNCATE = "write `//` for `/`, or put `int(…)` round it"
_TAKE_WHOLE_NUMBERS = words("mean sum amax amin max min softmax log_softmax topk").union(
    FAMILIES["pooling"], FAMILIES["convolution"], FAMILIES["rearranging"].keys() - {"pad", "constant_pad_nd", "copy"}
)
_RESIZE_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3, "nearest": 0, "nearest-exact": 0, "area": 0}


class WrongArgument(Fault):
    def __init__(self, parameter: str, message: str, help: str, rule: str = "invalid-value") -> None:
        super().__init__(rule, message, help)
        self.parameter = parameter


def rank_of(name: str) -> int:
    return int(name[-2]) if name[-2].isdigit() else 0


def shown(value: Any) -> str:
    is_plain = isinstance(value, int | float | str | tuple | None)
    return str(value)[:40] if is_plain else f"a {type(value).__name__.lower()}"


def check_layer(name: str, given: Mapping[str, Any], own: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """`own` has the defaults as well as what was `given`."""
    for key, value in given.items():
        if type(value) is int and value > 0:
            continue
        if isinstance(value, Value):
            help = f"make the layer first and then call it, as in `nn.{name}()(x)`; or give it a number"
            raise WrongArgument(key, f"`{key}` of {name} is a tensor", help)
        if key.endswith(_COUNTS) or (key in WINDOWS and not isinstance(value, str | None)):
            _check_sizes(name, key, value)
        elif type(defaults.get(key)) is float and key != "momentum" and not isinstance(value, int | float):
            raise WrongArgument(key, f"`{key}` of {name} is {shown(value)}", "give it a number")
    if isinstance(word := own.get("padding"), str):
        if not re.fullmatch(r"(Lazy)?Conv\dd", name) or word not in ("same", "valid"):
            raise WrongArgument("padding", f"{name} does not take `padding={word!r}`", "give it a number")
        if word == "same" and set(ints(own["stride"])) != {1}:
            message = "PyTorch refuses `padding='same'` together with a stride"
            help = f"write `padding={ints(own['dilation'])[0] * (ints(own['kernel_size'])[0] - 1) // 2}`"
            raise WrongArgument("padding", message, help, "invalid-padding")
    if "Transpose" in name and own["padding_mode"] != "zeros":
        raise WrongArgument("padding_mode", f"{name} pads only with zeros", "leave `padding_mode` out")
    for key in ("p", "dropout"):
        if not 0 <= own.get(key, 0) <= 1:
            raise WrongArgument(key, f"`{key}` of {name} is {own[key]}", "give a share between 0 and 1")
    for key in ("in_channels", "out_channels"):
        if key in own and own[key] % own["groups"]:
            message = f"{name} has `{key}={own[key]}`, which does not split into {own['groups']} groups"
            help = "give `groups` a number that divides both counts of channels"
            raise WrongArgument("groups", message, help, "not-divisible")


def _check_sizes(name: str, key: str, value: Any) -> None:
    is_window, rank = key in WINDOWS, rank_of(name)
    numbers = ints(value) if is_window else [value]
    if not all(type(each) is int or (is_window and type(each) is bool) for each in numbers):
        help = _TRUNCATE if float in map(type, numbers) else "give it a number"
        raise WrongArgument(key, f"`{key}` of {name} must be a whole number, but is {shown(value)}", help)
    if "Pad" not in name and rank and len(numbers) not in (1, rank):
        raise WrongArgument(key, f"`{key}` of {name} has {len(numbers)} numbers", f"give one, or {rank}", "wrong-rank")
    if "Pad" not in name and min(numbers, default=0) < ("padding" not in key):
        raise WrongArgument(key, f"`{key}` of {name} can't be {shown(value)}", "make it larger")


def check_operation(kind: str, args: Sequence[Any], options: Mapping[str, Any], entries: Sequence[Any]) -> None:
    """`entries` are all the arguments, with what is in their lists."""
    sizes = entries if kind in _TAKE_WHOLE_NUMBERS else ints(options.get("size") or options.get("pad"))
    if float in map(type, sizes):
        raise Fault("invalid-value", f"this gives `{kind}` a size that is not a whole number", _TRUNCATE)
    if kind in _CHECKS and args and isinstance(args[0], Operand):
        _CHECKS[kind](len(args[0].dims), *args[1:], **options)


def _resize(rank: int, size: Any, scale_factor: Any, mode: str, align_corners: Any = None, **_: Any) -> None:
    sizes, rank = scale_factor if size is None else size, rank - 2
    if (size is None) == (scale_factor is None):
        raise Fault("invalid-value", "a resize needs either `size` or `scale_factor`", "give one of them")
    if mode not in _RESIZE_RANKS:
        raise Fault("invalid-value", f"a resize has no mode `{mode}`", "write `nearest` or `bilinear`")
    if _RESIZE_RANKS[mode] not in (0, rank) or (isinstance(sizes, list | tuple) and len(sizes) != rank):
        message = f"the mode or the size of this resize does not suit {rank} spatial axes"
        raise Fault("wrong-rank", message, "give a size for each")
    if align_corners is not None and not _RESIZE_RANKS[mode]:
        raise Fault("invalid-value", f"a resize of mode `{mode}` takes no `align_corners`", "leave it out")


def _pad(rank: int, pad: Sequence[int], mode: str, value: Any = None) -> None:
    if mode != "constant" and (value or len(pad) // 2 not in (rank - 1, rank - 2)):
        message = f"`{mode}` padding takes no value, and two amounts for each spatial axis"
        raise Fault("invalid-padding", message, "correct it")


def _slices(rank: int, keys: Any) -> None:
    if any(isinstance(each, slice) and (each.step or 1) < 0 for each in ints(keys)):
        raise Fault("invalid-value", "this slices backwards, which PyTorch refuses", "use `flip`")


def _softmax(rank: int, *args: Any, **options: Any) -> None:
    if not args and "dim" not in options:
        raise Fault("missing-argument", "this gives a softmax no `dim`", "add `dim=1`")


def _of_rank(kind: str, *ranks: int) -> Callable[..., None]:
    def check(rank: int, *others: Operand) -> None:
        if not {rank, *(len(each.dims) for each in others)} <= {*ranks}:
            message = f"this gives `{kind}` a tensor that does not have {ranks[-1]} axes"
            raise Fault("wrong-rank", message, "use `matmul` or `transpose` instead")

    return check


def _repeats(rank: int, *counts: Any) -> None:
    if len(ints(*counts)) < rank:
        raise Fault("wrong-rank", "this gives `repeat` too few counts", "give one for each axis")


# Each takes the rank of the first argument, and the others.
_CHECKS: dict[str, Callable[..., None]] = {"interpolate": _resize, "pad": _pad, "getitem": _slices, "repeat": _repeats}
_CHECKS |= {"softmax": _softmax, "log_softmax": _softmax}
_CHECKS |= {"mm": _of_rank("mm", 2), "bmm": _of_rank("bmm", 3), "t": _of_rank("t", 0, 1, 2)}
