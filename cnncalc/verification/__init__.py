"""Runs the NumPy backend, within limits, and compares what it measures with what was calculated."""

from cnncalc.verification.comparison import LayerCheck, Mismatch, Outcome, WorkDone, verify_graph

__all__ = ["LayerCheck", "Mismatch", "Outcome", "WorkDone", "verify_graph"]
