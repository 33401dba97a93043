"""`verify` and `forward`: the functions that run a network, and so need NumPy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cnncalc.analysis.resizing import Resizer
from cnncalc.api.models import ModelLike, Options, analyze, load
from cnncalc.core.diagnostics import Fault, UsageError
from cnncalc.core.limits import MAX_RUN_BYTES, MAX_RUN_SECONDS
from cnncalc.core.quantities import parse_quantity
from cnncalc.verification import Verification, verify_graph
from cnncalc.verification.limits import Limits
from cnncalc.verification.own_inputs import as_arrays, fit_to_model, run_forward

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack


def verify(
    model: ModelLike,
    *,
    seed: int = 0,
    max_memory: int | str = MAX_RUN_BYTES,
    max_seconds: int = MAX_RUN_SECONDS,
    **options: Unpack[Options],
) -> Verification:
    """Run the model on random inputs and weights, and compare each layer's measured and calculated figures.

    Raises `ModelError` if the model can't be built, and `UsageError` for a run past the limits.
    """
    memory, seconds = _limits(max_memory, max_seconds)
    loaded = load(model, **options)
    graph = analyze(loaded).graph
    return verify_graph(graph, seed, memory, max_seconds=seconds, resizer=Resizer(*loaded, graph))


def forward(
    model: ModelLike,
    inputs: ArrayLike | Mapping[str, ArrayLike],
    *,
    seed: int = 0,
    max_memory: int | str = MAX_RUN_BYTES,
    max_seconds: int = MAX_RUN_SECONDS,
    **options: Unpack[Options],
) -> Any:
    """Run the model on your own channels-first arrays, with the random weights that `seed` gives.

    The arrays set the input's size and the batch. Returns a float32 array, or a dict of them for several outputs,
    with a batch axis if the inputs have one.
    """
    limits = _limits(max_memory, max_seconds)
    loaded = load(model, **options)
    overrides, arrays, batched = fit_to_model(*loaded, as_arrays(inputs))
    results = run_forward(analyze(loaded._replace(overrides=overrides)).graph, arrays, seed, limits)
    outputs = {name: result if batched else result[0] for name, result in results.items()}
    return outputs if len(outputs) > 1 else outputs.popitem()[1]


def _limits(memory: int | str, seconds: int) -> Limits:
    try:
        limits = Limits(parse_quantity(memory, memory=True) if isinstance(memory, str) else memory, seconds)
    except Fault as fault:
        raise UsageError(f"max_memory: {fault.message}; {fault.help}") from None
    if not all(limit > 0 for limit in limits):
        raise UsageError(f"max_memory and max_seconds must be above 0, not {memory!r} and {seconds!r}")
    return limits
