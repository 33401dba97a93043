from cnncalc.formats.onnx.read.equivalents import EQUIVALENTS
from cnncalc.formats.onnx.read.folding import FOLDED
from cnncalc.formats.onnx.read.operators import OPERATORS
from cnncalc.formats.onnx.read.quantisation import QUANTISING
from tests.support import check_generated


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def test_the_manual_lists_the_operators():
    general = {name for name, translate in OPERATORS.items() if translate.__module__.endswith(".general")}
    rows = {
        "layers": OPERATORS.keys() - general - {"QuickGelu"},
        "an `operator` or a `custom`": general,
        "the plain operators": {name.rpartition(".")[2] for name in EQUIVALENTS},
        "the width of an activation": QUANTISING,
        "constants": {"Constant", *FOLDED} - {*OPERATORS, *QUANTISING},
    }
    table = [f"| {result} | {listed(sorted(names))} |" for result, names in rows.items()]
    check_generated("onnx.md", "operators", "\n".join(["| read as | operators |", "|---|---|", *table]))
