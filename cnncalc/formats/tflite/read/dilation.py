"""With an open batch, a dilated convolution is stored as SPACE_TO_BATCH_ND, a plain one, and BATCH_TO_SPACE_ND."""

from __future__ import annotations

from collections import Counter

from cnncalc.formats.tflite.read.moving import pairs
from cnncalc.graph.program import Program, ProgramOperator

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
_AROUND = ("EXPAND_DIMS", "SQUEEZE")  # a 1-D one; either may be stored as a reshape
_RESHAPES = (*_AROUND, "RESHAPE")


def with_dilations(program: Program) -> tuple[list[ProgramOperator], set[int]]:
    """The operators with each such convolution made whole, and the tensors in between, whose shapes then differ."""
    operators, inside = list(program.operators), set[int]()
    if not any(each.code == "SPACE_TO_BATCH_ND" for each in operators):
        return operators, inside
    reads = Counter(index for each in operators for index in each.inputs) + Counter(program.outputs)
    readers = {each.inputs[0]: step for step, each in enumerate(operators) if each.inputs}
    for start, first in enumerate(program.operators):
        steps = [start]
        while first.code == "SPACE_TO_BATCH_ND" and len(steps) < 5 and operators[steps[-1]].code != "BATCH_TO_SPACE_ND":
            outputs = operators[steps[-1]].outputs
            if len(outputs) != 1 or reads[outputs[0]] != 1 or outputs[0] not in readers:
                break
            steps.append(readers[outputs[0]])
        if chain := _made_whole(program, [operators[step] for step in steps]):
            inside.update(each.outputs[0] for each in chain[:-1])
            for step, operator in zip(steps, chain, strict=True):
                operators[step] = operator
    return operators, inside


def _made_whole(program: Program, chain: list[ProgramOperator]) -> list[ProgramOperator] | None:
    first, last, middle = chain[0], chain[-1], chain[len(chain) // 2]
    if len(chain) not in (3, 5) or (last.code, len(first.inputs), len(last.inputs)) != ("BATCH_TO_SPACE_ND", 3, 3):
        return None
    block, added, again, cropped = (program.tensors[i].numbers or () for i in (*first.inputs[1:], *last.inputs[1:]))
    around = chain[1:-1:2] if len(chain) == 5 else []
    is_plain = middle.code in _CONVOLUTIONS and middle.options["padding"] and all(e.code in _RESHAPES for e in around)
    is_even = block == again and len(added) == len(cropped) == 2 * len(block) == (2 if around else 4)
    if not (is_plain and is_even):
        return None
    pads = pairs((0, 0) * bool(around) + tuple(more - less for more, less in zip(added, cropped, strict=True)))
    if min(map(min, pads)) < 0 or not all(isinstance(each, int) for each in (*block, *added, *cropped)):
        return None
    height, width = (1, *block)[-2:]
    whole = middle._replace(options={**middle.options, "dilation_h": height, "dilation_w": width, "pads": pads})
    inner = [each._replace(code=code, options={"axes": (1,)}) for each, code in zip(around, _AROUND, strict=False)]
    first, last = (each._replace(code="FAKE_QUANT") for each in (first, last))  # which passes its input on
    return [first, *inner[:1], whole, *inner[1:], last]
