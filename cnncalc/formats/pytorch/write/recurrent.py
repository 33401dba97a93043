"""Recurrent layers as PyTorch modules."""

from __future__ import annotations

from cnncalc import layers
from cnncalc.formats.pytorch.write import windows
from cnncalc.formats.pytorch.write.draft import Constructor, Statement, Translation, cannot
from cnncalc.graph import Node
from cnncalc.layers.recurrent import SequenceLayer


def _statement(
    layer: layers.Recurrent, node: Node, function: str, arrays: dict[str, str], **parts: object
) -> Statement:
    flags = {flag: getattr(layer, flag) or None for flag in ("return_sequences", "return_state")}
    operands = ", ".join(f"{{{place}}}" for place in range(len(node.sources)))
    return Statement(Constructor(function, 1, **parts, **flags), f"{{module}}({operands})", arrays)


def sequence(layer: SequenceLayer, node: Node) -> Statement:
    given = layer.given()
    if "reset_after" in given:
        raise cannot("a GRU that applies its reset gate before the product", "leave out `reset_after`")
    if "nonlinearity" in given and not isinstance(layer, layers.Rnn):
        raise cannot(f"a gated layer with {layer.nonlinearity}", "leave out `nonlinearity`")
    options = {name: given.get(name) for name in ("num_layers", "nonlinearity", "bias", "bidirectional")}
    sizes = {"in_features": node.input_shapes[0][0], "hidden_features": layer.units}
    module = Constructor(f"nn.{layer.type_name.upper()}", 2, **sizes, **options, proj_size=given.get("projection"))
    if layer.biases == 1:
        module = Constructor("with_one_bias", 1, rnn=module)
    return _statement(layer, node, "OverSteps", {name: f".rnn.{name}" for name in node.arrays}, rnn=module)


def conv_lstm(layer: layers.ConvLstm, node: Node) -> Statement:
    frame = (node.input_shapes[0][0], *node.input_shapes[0][2:])
    state = (layer.filters, *layer.frame(node.input_shapes[0]))
    recurrent = layers.Conv(filters=4 * layer.filters, kernel=layer.kernel, padding="same", bias=layer.biases == 2)
    sides = {
        side: windows.conv(conv, node._replace(layer=conv, input_shapes=(shape,)))
        for side, conv, shape in (("ih", layer.convolution.replace(bias=layer.bias), frame), ("hh", recurrent, state))
    }
    ways = dict(zip(layer.cells, ("ahead", "back"), strict=False))
    arrays = {
        f"{array}_{side}_{cell}": f".{way}.{side}{statement.arrays.get(array, f'.{array}')}"
        for cell, way in ways.items()
        for side, statement in sides.items()
        for array in ("weight", "bias")
    }
    activation = Constructor("nn.Tanh" if layer.nonlinearity == "tanh" else "nn.ReLU")
    cell = Constructor("ConvLSTMCell", 3, **{side: each.module for side, each in sides.items()}, activation=activation)
    return _statement(layer, node, "ConvLSTM", arrays, **dict.fromkeys(ways.values(), cell))


STATEMENTS: dict[type[layers.Layer], Translation] = {
    **dict.fromkeys((layers.Rnn, layers.Gru, layers.Lstm), sequence),
    layers.ConvLstm: conv_lstm,
}
