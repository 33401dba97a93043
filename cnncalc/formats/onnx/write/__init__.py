"""Layers → ONNX operators. Each emitter adds the nodes for one layer; the last of them gives its output."""

from cnncalc.formats.onnx.write import arithmetic, moving, recurrent, weighted
from cnncalc.formats.onnx.write.draft import Emitters

EMITTERS: Emitters = arithmetic.EMITTERS | moving.EMITTERS | recurrent.EMITTERS | weighted.EMITTERS
