"""Rules over an analysed graph."""

from cnncalc.linting.engine import check, doubts, is_shown

__all__ = ["check", "doubts", "is_shown"]
