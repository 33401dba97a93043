"""`verify` and `forward`: the functions that run a network, and so need NumPy."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from cnncalc.analysis.resizing import Resizer
from cnncalc.api.models import ModelLike, Options, load
from cnncalc.api.results import Bare, Block, Progress, Record, Result
from cnncalc.api.summary import Summary, analyze
from cnncalc.core.diagnostics import Fault, ModelError, UsageError
from cnncalc.core.garbage import seldom_collected
from cnncalc.core.limits import MAX_RUN_BYTES, MAX_RUN_SECONDS
from cnncalc.core.quantities import parse_quantity
from cnncalc.report.verification import check_row, unverified_record, verdict, verification_grid, verification_record
from cnncalc.verification import Outcome, verify_graph
from cnncalc.verification.limits import Limits
from cnncalc.verification.own_inputs import as_arrays, fit_to_model, run_forward

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack


class Verification(Result, Outcome):
    """Its records are the layers, with their calculated and measured figures."""

    @property
    def passed(self) -> bool:
        return self.ok and super().passed

    def record(self) -> Record:
        return verification_record(self, self.diagnostics)

    def records(self) -> list[Record]:
        return list(map(check_row, self.layers))

    def _blocks(self, format: str, width: int | None) -> list[Block]:
        return [verdict(self)] if format == "verdict" else [verification_grid(self), verdict(self)]


@seldom_collected()
def verify(
    model: ModelLike,
    *,
    seed: int = 0,
    max_memory: int | str = MAX_RUN_BYTES,
    max_seconds: int = MAX_RUN_SECONDS,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Verification:
    """Run the model on the random inputs and weights of `seed`, and compare the measured and calculated figures.

    Raises `ModelError` if the model can't be built, and `UsageError` for a run that is estimated to need more than
    `max_memory` (bytes, or text such as `"256MiB"`) or `max_seconds`. `progress` is called with the number of layers
    that are done, and of all.

    >>> verify("lenet5").ok
    True
    """
    memory, seconds = run_limits(max_memory, max_seconds)
    summary = Summary(load(model, **options))
    graph, found = summary.graph, summary.diagnostics
    if summary.errors:
        raise ModelError(summary.errors, Bare(found, partial(unverified_record, graph, seed)))
    try:
        result = Verification(*verify_graph(graph, seed, memory, progress, seconds, Resizer(*summary.model, graph)))
    except UsageError as refusal:
        refusal.result = Bare(found, partial(unverified_record, graph, seed, error=str(refusal)))
        raise
    result.diagnostics = found
    return result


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
    with a batch axis if the inputs have one. `max_memory` and `max_seconds` are as for `verify`.

    >>> forward("lenet5", [[[0.5] * 32] * 32]).shape
    (10,)
    """
    limits = run_limits(max_memory, max_seconds)
    loaded = load(model, **options)
    overrides, arrays, batched = fit_to_model(*loaded, as_arrays(inputs))
    results = run_forward(analyze(loaded._replace(overrides=overrides)).graph, arrays, seed, limits)
    outputs = {name: result if batched else result[0] for name, result in results.items()}
    return outputs if len(outputs) > 1 else outputs.popitem()[1]


def run_limits(memory: int | str, seconds: int) -> Limits:
    try:
        limits = Limits(parse_quantity(memory, memory=True) if isinstance(memory, str) else memory, seconds)
    except Fault as fault:
        raise UsageError(f"max_memory (--max-memory): {fault.message}; {fault.help}") from None
    if not all(limit > 0 for limit in limits):
        raise UsageError(f"max_memory (--max-memory) and max_seconds must be above 0, not {memory!r} and {seconds!r}")
    return limits
