"""Whole-graph figures: costs, totals, memory and receptive fields."""

from cnncalc.analysis.figures import Analysis, LayerFigures, Totals

__all__ = ["Analysis", "LayerFigures", "Totals"]
