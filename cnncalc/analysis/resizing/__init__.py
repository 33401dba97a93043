"""One model at other input sizes. Every search over sizes builds through a `Resizer`."""

from cnncalc.analysis.resizing.largest import largest_batch, largest_input
from cnncalc.analysis.resizing.resizer import BuildBudget, Resizer

__all__ = ["BuildBudget", "Resizer", "largest_batch", "largest_input"]
