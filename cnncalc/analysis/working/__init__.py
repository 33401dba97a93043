"""The arithmetic behind each figure, recorded by running the layers' own formulas on integers that remember it."""

from cnncalc.analysis.working.expression import Expression
from cnncalc.analysis.working.selection import select_working
from cnncalc.analysis.working.sheets import layer_working
from cnncalc.analysis.working.steps import Section, Step, Working

__all__ = ["Expression", "Section", "Step", "Working", "layer_working", "select_working"]
