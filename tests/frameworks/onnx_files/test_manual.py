from cnncalc.formats.onnx.read.equivalents import EQUIVALENTS
from cnncalc.formats.onnx.read.folding import FOLDED
from cnncalc.formats.onnx.read.operators import OPERATORS
from cnncalc.formats.onnx.read.program import NOISE
from cnncalc.formats.onnx.read.quantisation import QUANTISING
from cnncalc.layers import LAYER_TYPES
from tests.support import check_generated


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def test_the_manual_lists_the_operators():
    by_layers = {}
    for name, operator in sorted(OPERATORS.items()):
        assert set(operator.layers.split()) <= set(LAYER_TYPES)
        by_layers.setdefault(listed(operator.layers.split()), []).append(name)
    rows = {
        **by_layers,
        "the plain operator": EQUIVALENTS,
        "no layer": QUANTISING,
        "a constant of its input's shape": NOISE,
        "a constant; on shapes and constants only": sorted({"Constant", *FOLDED} - {*OPERATORS, *QUANTISING, *NOISE}),
    }
    table = [f"| {listed(names)} | {result} |" for result, names in rows.items()]
    check_generated("onnx.md", "operators", "\n".join(["| operator | becomes |", "|---|---|", *table]))
