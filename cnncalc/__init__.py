"""Exact output volumes, parameters and FLOPs of convolutional networks."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each public name, and the module that is imported when it is first used.
_HOMES = {
    "load": "api.models",
    "loads": "api.models",
    "analyze": "api.models",
    "lint": "api.linting",
    "draw": "api.drawing",
    "sizes": "api.exploring",
    "sweep": "api.exploring",
    "diff": "api.exploring",
    "convert": "api.conversion",
    "verify": "api.running",
    "forward": "api.running",
    "explain": "api.explaining",
    "layer": "api.explaining",
    "solve": "api.explaining",
    "Explanation": "api.explaining",
    "Solution": "solver.solutions",
    "Model": "api.models",
    "Analysis": "analysis",
    "LayerFigures": "analysis",
    "Totals": "analysis",
    "Sizes": "search.sizes",
    "SweepPoint": "search.sweep",
    "Diff": "comparison.diff",
    "Verification": "verification",
    "Diagnostic": "core.diagnostics",
    "CnncalcError": "core.diagnostics",
    "ModelError": "core.diagnostics",
    "UsageError": "core.diagnostics",
}

if TYPE_CHECKING:
    from cnncalc.analysis import Analysis as Analysis
    from cnncalc.analysis import LayerFigures as LayerFigures
    from cnncalc.analysis import Totals as Totals
    from cnncalc.api.conversion import convert as convert
    from cnncalc.api.drawing import draw as draw
    from cnncalc.api.explaining import Explanation as Explanation
    from cnncalc.api.explaining import explain as explain
    from cnncalc.api.explaining import layer as layer
    from cnncalc.api.explaining import solve as solve
    from cnncalc.api.exploring import diff as diff
    from cnncalc.api.exploring import sizes as sizes
    from cnncalc.api.exploring import sweep as sweep
    from cnncalc.api.linting import lint as lint
    from cnncalc.api.models import Model as Model
    from cnncalc.api.models import analyze as analyze
    from cnncalc.api.models import load as load
    from cnncalc.api.models import loads as loads
    from cnncalc.api.running import forward as forward
    from cnncalc.api.running import verify as verify
    from cnncalc.comparison.diff import Diff as Diff
    from cnncalc.core.diagnostics import CnncalcError as CnncalcError
    from cnncalc.core.diagnostics import Diagnostic as Diagnostic
    from cnncalc.core.diagnostics import ModelError as ModelError
    from cnncalc.core.diagnostics import UsageError as UsageError
    from cnncalc.search.sizes import Sizes as Sizes
    from cnncalc.search.sweep import SweepPoint as SweepPoint
    from cnncalc.solver.solutions import Solution as Solution
    from cnncalc.verification import Verification as Verification
else:
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'cnncalc' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"cnncalc.{_HOMES[name]}"), name)

    def __dir__():
        return [*_HOMES, "__version__"]
