"""A NumPy forward pass, as a second opinion on the formulas.

It reads each layer's arguments as written and the arrays that arrive, never a calculated shape, weight or cost.
"""

from cnncalc.verification.backend.arrays import Floats
from cnncalc.verification.backend.executor import ForwardPass, KernelError, Measurement
from cnncalc.verification.backend.weights import RandomWeights

__all__ = ["Floats", "ForwardPass", "KernelError", "Measurement", "RandomWeights"]
