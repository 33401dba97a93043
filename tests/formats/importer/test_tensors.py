"""Each function gives the dims that NumPy does, in either layout, and moves each value to where NumPy has it."""

import numpy as np
import pytest

from cnncalc import layers
from cnncalc.analysis.figures import Analysis
from cnncalc.core.overrides import Overrides
from cnncalc.formats.importer import Call, Const, Importer, MixesSamples
from cnncalc.formats.importer.arithmetic import combined, reduced
from cnncalc.formats.importer.general import stated
from cnncalc.formats.importer.images import on_images
from cnncalc.formats.importer.matrices import attention, einsum, embedded, product
from cnncalc.formats.importer.reshaping import reshaped, transposed
from cnncalc.formats.importer.resizing import expanded, interleaved, padded, repeated
from cnncalc.formats.importer.slicing import concatenated, indexed, sliced, split, stacked

BATCH = 7
DIMS = (4, 6, 10)
LAYOUTS = ("channels_first", "channels_last")


def started(layout="channels_first", dims=DIMS, batch=BATCH):
    importer = Importer("model", "model.file", layout, batch)
    return Call(importer, "op"), importer.add_input("x", (1, *dims))


def moved(graph, sample, layout):
    """The graph's output for one sample in the framework's order, for the layers that only move values."""
    last = layout == "channels_last"

    def shown(array):
        return np.moveaxis(array, 0, -1) if last else array

    def held(array):
        return np.moveaxis(array, -1, 0) if last else array

    values = {"x": held(sample)}
    for node in graph.nodes:
        layer, arrays = node.layer, [values[source] for source in node.sources]
        if layer.type_name in ("reshape", "flatten"):
            result = held(shown(arrays[0]).reshape(shown(np.empty(node.shape)).shape))
        elif layer.type_name == "permute":
            result = arrays[0].transpose(layer.order)
        elif layer.type_name == "slice":
            result = arrays[0].take(layer.positions(arrays[0].shape), layer.axis)
        elif layer.type_name == "concat":
            result = np.concatenate(arrays, layer.axis)
        elif layer.type_name == "pad":
            result = np.pad(arrays[0], layer.amounts(node.input_shapes), layer.mode.replace("zeros", "constant"))
        else:
            assert layer.type_name == "upsample"
            result = arrays[0]
            for axis, (old, new) in enumerate(zip(result.shape, node.shape, strict=True)):
                result = result.repeat(new // old, axis)
        values[node.name] = result
    return shown(values[graph.output_names[0]])


MOVES = {
    "reshape": (lambda c, x: reshaped(c, x, (BATCH, -1, 5)), lambda a: a.reshape(len(a), -1, 5)),
    "fold": (lambda c, x: reshaped(c, x, (-1, 10)), lambda a: a.reshape(-1, 10)),
    "transpose": (lambda c, x: transposed(c, x, (2, 3, 0, 1)), lambda a: a.transpose(2, 3, 0, 1)),
    "fold behind": (
        lambda c, x: reshaped(c, reshaped(c, transposed(c, x, (1, 0, 2, 3)), (-1, 10)), (4, BATCH, 60)),
        lambda a: a.transpose(1, 0, 2, 3).reshape(4, len(a), 60),
    ),
    "slice": (lambda c, x: sliced(c, x, -1, slice(-3, None, -2)), lambda a: a[..., -3::-2]),
    "slice far": (lambda c, x: sliced(c, x, 2, slice(2**62, -(2**62), -1)), lambda a: a[:, :, ::-1]),
    "index": (
        lambda c, x: indexed(c, x, [slice(None), -1, None, ..., slice(2, 5)]),
        lambda a: a[:, -1, None, ..., 2:5],
    ),
    "split": (lambda c, x: split(c, x, 2, [1, 5])[1], lambda a: a[:, :, 1:]),
    "concat": (lambda c, x: concatenated(c, [x, x], -2), lambda a: np.concatenate([a, a], -2)),
    "towers": (lambda c, x: concatenated(c, [x, x], 0), lambda a: np.concatenate([a, a])),
    "one tower": (lambda c, x: split(c, concatenated(c, [x, x], 0), 0, [BATCH] * 2)[1], lambda a: a),
    "stack": (lambda c, x: stacked(c, [x, x, x], 2), lambda a: np.stack([a, a, a], 2)),
    "pad": (lambda c, x: padded(c, x, {1: (1, 2), 3: (0, 1)}), lambda a: np.pad(a, [(0, 0), (1, 2), (0, 0), (0, 1)])),
    "tile": (lambda c, x: repeated(c, x, (2, 1, 3)), lambda a: np.tile(a, (2, 1, 3))),
    "repeat": (lambda c, x: interleaved(c, interleaved(c, x, 1, 2), 3, 3), lambda a: a.repeat(2, 1).repeat(3, 3)),
    "expand": (
        lambda c, x: expanded(c, sliced(c, x, 2, slice(1)), (BATCH, 4, 3, 10)),
        lambda a: a[:, :, :1].repeat(3, 2),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", MOVES)
def test_values_go_where_numpy_puts_them(name, layout):
    ours, theirs = MOVES[name]
    call, x = started(layout)
    result = ours(call, x)
    assert call.full_dims(result) == theirs(np.empty((BATCH, *DIMS))).shape
    sample = np.arange(240).reshape(DIMS)
    graph = call.importer.finish([result], Overrides())
    assert moved(graph, sample, layout).ravel().tolist() == theirs(sample[None]).ravel().tolist()


SHAPES = {
    "reduce last": (lambda c, x: reduced(c, "sum", x, [-1], False), (BATCH, 4, 6)),
    "reduce first": (lambda c, x: reduced(c, "max", x, [1], False), (BATCH, 6, 10)),
    "reduce all": (lambda c, x: reduced(c, "mean", x, [1, 2, 3], False), (BATCH,)),
    "row": (lambda c, x: combined(c, layers.Subtract, [Const((10,)), x]), (BATCH, *DIMS)),
    "column": (lambda c, x: combined(c, layers.Add, [x, Const((6, 1))]), (BATCH, *DIMS)),
    "gate": (
        lambda c, x: combined(c, layers.Multiply, [x, reduced(c, "mean", x, [1, 2], False)], behind_batch=True),
        (BATCH, *DIMS),
    ),
    "matrix": (lambda c, x: product(c, x, Const((10, 3))), (BATCH, 4, 6, 3)),
    "vector": (lambda c, x: product(c, x, Const((10,))), (BATCH, 4, 6)),
    "gram": (lambda c, x: einsum(c, "bhid,bhjd->bjhi", [x, x]), (BATCH, 6, 4, 6)),
    "table": (lambda c, x: embedded(c, x, 50, 3), (BATCH, *DIMS, 3)),
    "stated": (lambda c, x: stated(c, layers.Operator(op="gather"), [x], (5, BATCH, 2)), (5, BATCH, 2)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", SHAPES)
def test_dims_are_numpys_and_the_graph_agrees(name, layout):
    call, x = started(layout)
    result = SHAPES[name][0](call, x)
    assert call.full_dims(result) == SHAPES[name][1]
    assert call.builder.value(result.node).shape == result.shape


@pytest.mark.parametrize(
    "mixing",
    [
        lambda c, x: reduced(c, "mean", x, [0], False),
        lambda c, x: reshaped(c, transposed(c, x, (1, 0, 2, 3)), (BATCH, -1)),
        lambda c, x: sliced(c, x, 0, slice(1)),
    ],
)
def test_work_across_the_batch_is_refused(mixing):
    with pytest.raises(MixesSamples):
        mixing(*started())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_frames_in_the_batch_cost_what_each_does_and_are_turned_once(layout):
    call, x = started(layout, (5, 3, 3, 3))
    x = reshaped(call, x, (-1, 3, 3, 3))
    x = call.apply(layers.Relu(), on_images(call, layers.Conv(filters=8, kernel=(2, 2)), x))
    x = on_images(call, layers.GlobalAvgPool(), x)
    assert call.full_dims(x) == (5 * BATCH, 8)
    graph = call.importer.finish([x], Overrides())
    assert Analysis(graph).totals.macs == 5 * (2 * 2 * 8) * (2 * 2 * 3)
    assert sum(node.layer.type_name == "permute" for node in graph.nodes) == (2 if layout == "channels_first" else 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_attention_costs_its_two_products(layout):
    call, x = started(layout, (9, 12))
    keys = sliced(call, x, -1, slice(6))
    result, scores = attention(call, x, keys, keys, heads=(4, 2), causal=True)
    assert (call.full_dims(result), call.full_dims(scores)) == ((BATCH, 9, 12), (BATCH, 4, 9, 9))
    assert Analysis(call.importer.finish([result], Overrides())).totals.macs == 2 * 9 * 9 * 12


def test_arithmetic_stretches_an_expanded_tensor_for_free():
    call, x = started()
    gate = expanded(call, reduced(call, "mean", x, [2, 3], True), (BATCH, *DIMS))
    graph = call.importer.finish([combined(call, layers.Multiply, [x, gate])], Overrides())
    assert [node.layer.type_name for node in graph.nodes] == ["reduce", "multiply"]
