"""Layers → ONNX operators. Each emitter adds the nodes for one layer; the last of them gives its output."""

from cnncalc.interop.onnx.emitters import arithmetic, moving, weighted
from cnncalc.interop.onnx.emitters.draft import Emitters

EMITTERS: Emitters = arithmetic.EMITTERS | moving.EMITTERS | weighted.EMITTERS
