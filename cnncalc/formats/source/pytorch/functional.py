"""`torch.nn.functional`, where it differs from the operators of the same names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.formats.importer import Tensor
from cnncalc.formats.pytorch.read.operation import ints
from cnncalc.formats.source.pytorch.operations import operate, plain_argument
from cnncalc.formats.source.pytorch.tensors import Value, active, constant
from cnncalc.formats.spellings.pytorch import FUNCTIONS

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter


def functional(py: Interpreter, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if name not in FUNCTIONS:
        return operate(py, name, *args, **kwargs)
    given = FUNCTIONS[name].bind(args, kwargs)
    x = given.pop("input")
    if name.startswith("upsample"):
        settings = {"mode": "bilinear", "align_corners": True} if "bilinear" in name else {"mode": "nearest"}
        name, given = "interpolate", settings | given
    if name == "pad":  # an amount may be a tensor of one number
        given["pad"] = [each.numbers(py)[0] if isinstance(each, Value) else each for each in py.listed(given["pad"])]
    if name.startswith("adaptive_max_pool"):
        return operate(py, name, x, given["output_size"])[slice(None) if given["return_indices"] else 0]
    if name.endswith("softmax") and given["dim"] is None:
        given["dim"] = 0 if len(py.known(x).dims(py)) in (0, 1, 3) else 1
    if name.startswith("max_pool") and given.pop("return_indices"):
        name += "_with_indices"
    if name == "embedding":
        return operate(py, name, given["weight"], x)
    if name.startswith("max_unpool"):
        return _unpool(py, x, **given)
    if name == "grid_sample":
        dims = (*py.known(x).dims(py)[:2], *py.known(given["grid"]).dims(py)[1:-1])
        return _with_shape(py, "grid_sampler", [x, given["grid"]], dims)
    if name in ("threshold", "batch_norm", "instance_norm"):
        given = {key: value for key, value in given.items() if key not in ("momentum", "training", "use_input_stats")}
    return operate(py, "im2col" if name == "unfold" else name, x, **given)


def _with_shape(py: Interpreter, name: str, args: list[Any], dims: tuple[int, ...]) -> Value:
    """An operator whose result's shape the reader takes from PyTorch."""
    plain = plain_argument(py, args)
    if not any(isinstance(each, Tensor) for each in plain):
        return constant(py, dims, plain[0].dtype)
    return Value(py, active(py).call(name, plain, {}, [(dims, plain[0].dtype)])[0])


def _unpool(
    py: Interpreter, x: Value, indices: Value, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> Value:
    dims = py.known(x).dims(py)
    if py.known(indices).dims(py) != dims:
        message = "the indices of an unpooling have another shape than its input"
        raise Fault("shape-mismatch", message, "give those of the matching pool")
    rank = len(dims) - 2
    settings = [ints(each) * rank for each in (kernel_size, stride or kernel_size, padding)]
    axes = zip(dims[2:], *settings, strict=False)
    usual = [TransposedWindow(size, kernel, step, 1, pad, pad).outputs for size, kernel, step, pad in axes]
    sizes = tuple(output_size or usual)[-rank:]
    return _with_shape(py, f"max_unpool{max(rank, 2)}d", [x, indices], (*dims[:2], *sizes))


def affine_grid(py: Interpreter, theta: Value, size: Any, align_corners: Any = None) -> Value:
    count, _, *sizes = py.known(py.listed(size))
    if py.known(theta).dims(py) != (wanted := (count, len(sizes), len(sizes) + 1)):
        message = f"a grid takes a {wanted[1]}×{wanted[2]} matrix for each sample"
        raise Fault("shape-mismatch", message, f"give the layer before it {wanted[1] * wanted[2]} outputs")
    return _with_shape(py, "affine_grid_generator", [theta], (count, *sizes, len(sizes)))
