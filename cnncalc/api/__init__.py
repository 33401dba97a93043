"""The public functions and their results, a module for each command, so that using one imports no more than it needs.

A front end needs nothing else of cnncalc: the few words that it uses beside those are given here.
"""

from cnncalc.core.diagnostics import CnncalcError, Diagnostic, ModelError, UsageError, closest
from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.limits import MAX_RUN_BYTES, MAX_RUN_SECONDS
from cnncalc.core.shape import LAYOUTS, MAX_SIZE
from cnncalc.core.wording import counted
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.report.escape import printable

__all__ = [
    "LAYOUTS",
    "MAX_RUN_BYTES",
    "MAX_RUN_SECONDS",
    "MAX_SIZE",
    "MODEL_DTYPES",
    "CnncalcError",
    "Diagnostic",
    "ModelError",
    "UsageError",
    "bundled_specs",
    "closest",
    "counted",
    "printable",
]
