"""Rules over an analysed graph."""

from cnncalc.linting.engine import Checked, check, errors_in

__all__ = ["Checked", "check", "errors_in"]
