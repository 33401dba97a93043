"""Rules over an analysed graph."""

from cnncalc.linting.engine import Checked, check, doubts, is_shown

__all__ = ["Checked", "check", "doubts", "is_shown"]
