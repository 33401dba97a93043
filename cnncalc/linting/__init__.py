"""Rules over an analysed graph."""

from cnncalc.linting.engine import Checked, check

__all__ = ["Checked", "check"]
