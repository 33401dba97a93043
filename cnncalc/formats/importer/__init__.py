"""What every reader of models shares: operations on a framework's tensors → nodes of the graph.

A reader makes one `Importer` for each build, and a `Call` for each operation. Its table of operators works on
`Tensor`s and `Const`s with the functions of the modules here, all of which number axes as the framework does.
"""

from cnncalc.formats.importer.call import Call
from cnncalc.formats.importer.faults import STOP_BEFORE, MixesSamples, Unbuilt, unsupported
from cnncalc.formats.importer.importer import Importer
from cnncalc.formats.importer.tensors import ANY_BATCH, Const, Operand, Tensor

__all__ = [
    "ANY_BATCH",
    "STOP_BEFORE",
    "Call",
    "Const",
    "Importer",
    "MixesSamples",
    "Operand",
    "Tensor",
    "Unbuilt",
    "unsupported",
]
