"""Rules over an analysed graph."""

from cnncalc.linting.engine import Checked, check, doubts, errors_in

__all__ = ["Checked", "check", "doubts", "errors_in"]
