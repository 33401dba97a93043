"""Exact output volumes, parameters and FLOPs of convolutional networks."""

__version__ = "0.1.0"

TYPE_CHECKING = False  # not from `typing`: the program imports nothing until it can catch Ctrl-C

# Each public name, and the module that is imported when it is first used.
_HOMES = {
    "load": "api.models",
    "loads": "api.models",
    "Model": "api.models",
    "analyze": "api.summary",
    "Summary": "api.summary",
    "lint": "api.linting",
    "Findings": "api.linting",
    "draw": "api.drawing",
    "sizes": "api.sizing",
    "Sizes": "api.sizing",
    "sweep": "api.sweeping",
    "SweepPoints": "api.sweeping",
    "diff": "api.comparing",
    "Diff": "api.comparing",
    "diff_base": "api.changes",
    "Changes": "api.changes",
    "convert": "api.conversion",
    "memory": "api.memory_use",
    "Memory": "api.memory_use",
    "field": "api.fields",
    "Field": "api.fields",
    "verify": "api.running",
    "forward": "api.running",
    "Verification": "api.running",
    "explain": "api.explaining",
    "Explanation": "api.explaining",
    "layer": "api.single_layer",
    "solve": "api.single_layer",
    "solve_input": "api.single_layer",
    "Extents": "api.single_layer",
    "Solutions": "api.single_layer",
    "Result": "api.results",
    "Solution": "solver.solutions",
    "SweepPoint": "search.sweep",
    "Analysis": "analysis",
    "LayerFigures": "analysis",
    "Totals": "analysis",
    "Diagnostic": "core.diagnostics",
    "CnncalcError": "core.diagnostics",
    "ModelError": "core.diagnostics",
    "UsageError": "core.diagnostics",
}

if TYPE_CHECKING:
    from cnncalc.analysis import Analysis as Analysis
    from cnncalc.analysis import LayerFigures as LayerFigures
    from cnncalc.analysis import Totals as Totals
    from cnncalc.api.changes import Changes as Changes
    from cnncalc.api.changes import diff_base as diff_base
    from cnncalc.api.comparing import Diff as Diff
    from cnncalc.api.comparing import diff as diff
    from cnncalc.api.conversion import convert as convert
    from cnncalc.api.drawing import draw as draw
    from cnncalc.api.explaining import Explanation as Explanation
    from cnncalc.api.explaining import explain as explain
    from cnncalc.api.fields import Field as Field
    from cnncalc.api.fields import field as field
    from cnncalc.api.linting import Findings as Findings
    from cnncalc.api.linting import lint as lint
    from cnncalc.api.memory_use import Memory as Memory
    from cnncalc.api.memory_use import memory as memory
    from cnncalc.api.models import Model as Model
    from cnncalc.api.models import load as load
    from cnncalc.api.models import loads as loads
    from cnncalc.api.results import Result as Result
    from cnncalc.api.running import Verification as Verification
    from cnncalc.api.running import forward as forward
    from cnncalc.api.running import verify as verify
    from cnncalc.api.single_layer import Extents as Extents
    from cnncalc.api.single_layer import Solutions as Solutions
    from cnncalc.api.single_layer import layer as layer
    from cnncalc.api.single_layer import solve as solve
    from cnncalc.api.single_layer import solve_input as solve_input
    from cnncalc.api.sizing import Sizes as Sizes
    from cnncalc.api.sizing import sizes as sizes
    from cnncalc.api.summary import Summary as Summary
    from cnncalc.api.summary import analyze as analyze
    from cnncalc.api.sweeping import SweepPoints as SweepPoints
    from cnncalc.api.sweeping import sweep as sweep
    from cnncalc.core.diagnostics import CnncalcError as CnncalcError
    from cnncalc.core.diagnostics import Diagnostic as Diagnostic
    from cnncalc.core.diagnostics import ModelError as ModelError
    from cnncalc.core.diagnostics import UsageError as UsageError
    from cnncalc.search.sweep import SweepPoint as SweepPoint
    from cnncalc.solver.solutions import Solution as Solution
else:
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'cnncalc' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"cnncalc.{_HOMES[name]}"), name)

    def __dir__():
        return [*_HOMES, "__version__"]
