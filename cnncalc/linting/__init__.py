"""Rules over an analysed graph."""

from cnncalc.linting.engine import Checked, check, doubts

__all__ = ["Checked", "check", "doubts"]
