"""Layer names from the converter's tensor names, which list all that was fused, as `net/re_lu/Relu;net/conv/Conv2D`."""

from __future__ import annotations

import re
from collections import Counter

from cnncalc.graph.program import Program, ProgramOperator, plain

_MAX_DEPTH = 12
# Of the fused names, the last that matches is the operator's own.
_OWN = {
    code: re.compile(pattern)
    for codes, pattern in {
        "CONV_2D CONV_3D": r"/(Conv[23]D|conv[123]d|convolution|separable_conv2d)[\d_]*$",
        "DEPTHWISE_CONV_2D": r"/depthwise[\d_]*$",
        "TRANSPOSE_CONV CONV_3D_TRANSPOSE": r"/conv[123]d_transpose[\d_]*$",
        "FULLY_CONNECTED": r"/MatMul[\d_]*$",
        "RESHAPE SQUEEZE EXPAND_DIMS": r"/(Reshape|Squeeze|ExpandDims)[\d_]*$",
        "MUL": r"/(?i:mul)[\d_]*$",
        "ADD": r"/(?i:add|addv2|biasadd|sub|FusedBatchNormV3)[\d_]*$",
        "MAX_POOL_2D AVERAGE_POOL_2D": r"/(Max|Avg)Pool(\d[dD])?[\d_]*$",
    }.items()
    for code in codes.split()
}
# TensorFlow's scopes inside a layer, and its names for a model's results.
_INSIDE = re.compile(r"(convolution|Conv1D|batchnorm|moments|Tensordot|Repeat|resize|\w+Pool1[dD])(_\d+)?")
_NAMELESS = re.compile(r"((Stateful)?PartitionedCall|Identity|arith\.constant|tfl\.).*")


def layer_names(program: Program) -> list[str]:
    """Of each operator's layer; empty where the file does not say."""
    return [".".join(_layer(path)) for path in _without_model([_path(program, each) for each in program.operators])]


def input_name(name: str) -> str:
    return plain(re.sub(r"^serving_default_|:\d+$", "", name))


def _path(program: Program, operator: ProgramOperator) -> list[str]:
    fused = program.tensors[operator.outputs[0]].name.split(";") if operator.outputs else [""]
    own = _OWN.get(operator.code)
    name = next((each for each in reversed(fused) if own and own.search(each)), fused[0])
    if _NAMELESS.fullmatch(name):
        return []
    parts = name.split("/")[:_MAX_DEPTH]
    if "torch." in name:  # each part is a class and its attribute, as `torch.nn.modules.conv.Conv2d_conv1`
        parts = [*(part.rpartition(".")[2].partition("_")[2] or "model" for part in parts), "call"]
    elif operator.code == "DEPTHWISE_CONV_2D" and parts[3:] and parts[-2] == "separable_conv2d":
        del parts[-2]
    return [word for part in parts if (word := plain(part.removeprefix("tf.")))]


def _without_model(paths: list[list[str]]) -> list[list[str]]:
    """Without the scope that most of them start with, which TF-Slim writes twice."""
    scopes = Counter(path[0] for path in paths if len(path) > 2)
    scope, count = next(iter(scopes.most_common(1)), ("", 0))
    if 4 * count <= 3 * sum(len(path) > 1 for path in paths):
        return paths
    is_doubled = 2 * sum(path[:2] == [scope, scope] for path in paths) > count
    return [
        path[1 + (is_doubled and path[1] == scope and len(path) > 3) :] if path[1:] and path[0] == scope else path
        for path in paths
    ]


def _layer(path: list[str]) -> list[str]:
    """Without the operation's own name at the end."""
    layer = path[:-1] or path
    return layer[:-1] if layer[1:] and _INSIDE.fullmatch(layer[-1]) else layer
