"""Runs the NumPy backend, within limits, and compares what it measures with what was calculated."""

from cnncalc.verification.comparison import LayerCheck, Mismatch, Verification, WorkDone, verify_graph
from cnncalc.verification.limits import MAX_MEMORY, MAX_SECONDS

__all__ = [
    "MAX_MEMORY",
    "MAX_SECONDS",
    "LayerCheck",
    "Mismatch",
    "Verification",
    "WorkDone",
    "verify_graph",
]
