"""A forward pass over a caller's own arrays, which decide the input sizes and the batch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import AXIS_NAMES, Shape
from cnncalc.graph import Graph, Source
from cnncalc.verification.backend import Floats, ForwardPass, KernelError, RandomWeights
from cnncalc.verification.limits import Limits, admitted

Arrays = dict[str | None, NDArray[Any]]  # the key None: the only input


def as_arrays(inputs: ArrayLike | Mapping[str, ArrayLike]) -> Arrays:
    arrays: Arrays = {}
    for name, values in inputs.items() if isinstance(inputs, Mapping) else [(None, inputs)]:
        subject = "the input" if name is None else f"input `{name}`"
        try:
            array = arrays[name] = np.asarray(values)
        except (ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"{subject} is not an array: {error}") from None
        if array.dtype.kind not in "biuf":
            raise UsageError(f"{subject} must hold real numbers, not {array.dtype.name}")
        if not array.ndim or not array.size:
            raise UsageError(f"{subject} has the shape {array.shape}; it needs at least one axis, and none empty")
    return arrays


def fit_to_model(source: Source, overrides: Overrides, arrays: Arrays) -> tuple[Overrides, Arrays, bool]:
    """Overrides for the arrays' sizes, the arrays as (batch, channels, ...), and whether they came with a batch."""
    try:
        declared = source.build(overrides).inputs
    except UsageError:
        return _fit_to_open_sizes(source, overrides, arrays)
    if not declared:  # its fault shows at the next build
        return overrides, arrays, True
    if None in arrays and len(declared) == 1:
        arrays = dict.fromkeys(declared, arrays[None])
    if arrays.keys() != declared.keys():
        raise UsageError(f"give a mapping with one array for each of the model's inputs: {', '.join(declared)}")
    batched = {name: arrays[name].ndim > len(shape) for name, shape in declared.items()}
    if len(set(batched.values())) > 1:
        with_batch = ", ".join(name for name in batched if batched[name])
        raise UsageError(f"only some inputs have a batch axis ({with_batch}); give it to all or to none")
    arrays = {name: _with_all_axes(name, arrays[name], shape) for name, shape in declared.items()}
    return _sized(overrides, arrays), arrays, all(batched.values())


def _fit_to_open_sizes(source: Source, overrides: Overrides, arrays: Arrays) -> tuple[Overrides, Arrays, bool]:
    """For a model that states no size, such as a PyTorch module: with a batch axis if it builds so, else without."""
    unbatched = {name: array[None] for name, array in arrays.items()}
    refusal = None
    for reading in (arrays, unbatched):
        try:
            sized = _sized(overrides, reading)
            graph = source.build(sized)
        except UsageError as error:
            refusal = error
            continue
        if graph.complete and sorted(graph.inputs.values()) == sorted(each.shape[1:] for each in reading.values()):
            return sized, reading, reading is arrays
    if not refusal and not source.build(sized := _sized(overrides, arrays)).complete:
        return sized, arrays, True
    shapes = ", ".join(str(array.shape) for array in arrays.values())
    raise refusal or UsageError(f"the model's inputs don't have the axes of {shapes}, with or without a batch")


def _with_all_axes(name: str, array: NDArray[Any], declared: Shape) -> NDArray[Any]:
    given, rank = array.shape, len(declared)
    if array.ndim == rank - 1 and declared[0] == 1:  # a signal or a grey image
        array = array[None]
    if array.ndim == rank:
        array = array[None]
    if array.ndim != rank + 1 or (rank > 1 and array.shape[1] != declared[0]):
        axes = (str(declared[0]), *AXIS_NAMES.get(rank, ["…"] * rank)[1:]) if rank > 1 else ("values",)
        hint = "; `numpy.moveaxis` moves the channels" if rank > 1 and given[-1] == declared[0] else ""
        raise UsageError(
            f"input `{name}` has the shape {given}, but the model takes channels first: ({', '.join(axes)}), "
            f"or that after a batch axis{hint}"
        )
    return array


def _sized(overrides: Overrides, arrays: Arrays) -> Overrides:
    batches = sorted({len(array) for array in arrays.values()})
    if len(batches) != 1:
        raise UsageError(f"the inputs must have one batch size, not {' and '.join(map(str, batches)) or 'none'}")
    return overrides._replace(inputs={name: array.shape[1:] for name, array in arrays.items()}, batch=batches[0])


def run_forward(graph: Graph, arrays: Arrays, seed: int, limits: Limits) -> dict[str, Floats]:
    """The outputs, for arrays of the graph's input sizes. They share no memory with the caller's."""
    if stated := next((node for node in graph.nodes if node.layer.opaque), None):
        raise UsageError(f"{stated.name} only states its figures, so it can't be run; stop before it with `until`")
    # Codes that only an embedding reads stay as they are, since float32 holds whole numbers only up to 2^24.
    computed = {source for node in graph.nodes if not node.layer.code_count for source in node.sources}
    computed.update(graph.outputs)
    with admitted(graph, limits, None), np.errstate(over="ignore"):
        inputs = {name: arrays[None if None in arrays else name] for name in graph.inputs}
        inputs |= {name: array.astype(np.float32, copy=False) for name, array in inputs.items() if name in computed}
        forward = ForwardPass(graph, RandomWeights(seed), inputs)
        try:
            for _ in forward:
                pass
        except KernelError as error:
            raise UsageError(str(error)) from None
        return {name: each if each.flags.writeable else each.copy() for name, each in forward.outputs.items()}
