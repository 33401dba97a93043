"""The arithmetic behind each figure, recorded by running the layers' own formulas on integers that remember it."""

from cnncalc.analysis.working.expression import Expression
from cnncalc.analysis.working.sheets import failed_working, layer_working, total_working
from cnncalc.analysis.working.steps import Section, Step, Working

__all__ = ["Expression", "Section", "Step", "Working", "failed_working", "layer_working", "total_working"]
