"""The arithmetic behind each figure, recorded by running the layers' own formulas on integers that remember it."""

from cnncalc.explanation.expression import Expression
from cnncalc.explanation.selection import select_working
from cnncalc.explanation.sheets import layer_working
from cnncalc.explanation.steps import Section, Step, Working

__all__ = ["Expression", "Section", "Step", "Working", "layer_working", "select_working"]
