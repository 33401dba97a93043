"""Items that are written as calls. The figures are PyTorch's and Keras's for the same calls."""

import pytest

from cnncalc.analysis import Analysis
from cnncalc.core.overrides import Overrides
from cnncalc.formats.spec import read_spec


def build(item, size="12x12x4"):
    return read_spec(f"input: {size}\nlayers:\n  - {item}\n".encode(), "net.yaml").build(Overrides())


@pytest.mark.parametrize(
    ("call", "output", "params"),
    [
        ("nn.Conv2d(4, 64, 7)", (64, 6, 6), 4 * 64 * 49 + 64),
        ("nn.Conv2d(4, 8, (3, 1), 2, (1, 0), 1, 2, False),", (8, 6, 6), 2 * 8 * 3),
        ("nn.ConvTranspose2d(4, 8, 3, 2, 1, 1)", (8, 24, 24), 4 * 8 * 9 + 8),
        ("nn.MaxPool2d(3, 2, 1)", (4, 6, 6), 0),
        ("nn.Upsample(20)", (4, 20, 20), 0),
        ("nn.Hardtanh()", (4, 12, 12), 0),
        ("nn.PReLU()", (4, 12, 12), 1),
        ("nn.PReLU(4)", (4, 12, 12), 4),
        ("nn.Sequential(nn.Conv2d(4, 2, 3), nn.ReLU(True))", (2, 10, 10), 74),
        ("Conv2D(8, 3, 2, 'same', activation='relu')", (8, 6, 6), 4 * 8 * 9 + 8),
        ("MaxPooling2D()", (4, 6, 6), 0),
        ("UpSampling2D(3)", (4, 36, 36), 0),
        ("Dropout(0.5)", (4, 12, 12), 0),
        ("conv(filters=2, kernel=1)", (2, 12, 12), 10),
    ],
)
def test_a_call_has_its_frameworks_meaning(call, output, params):
    graph = build(call)
    assert ([*graph.outputs.values()], Analysis(graph).totals.params) == ([output], params)


@pytest.mark.parametrize(
    ("call", "output", "params"),
    [("LSTM(8)", (8,), 4 * 8 * (4 + 8 + 1)), ("LSTM(4, hidden_size=8)", (8, 12), 4 * 8 * (4 + 8 + 2))],
)
def test_the_arguments_show_whose_class_a_bare_name_is(call, output, params):
    graph = build(call, "{length: 12, channels: 4}")
    assert ([*graph.outputs.values()], Analysis(graph).totals.params) == ([output], params)


@pytest.mark.parametrize(
    ("call", "rule", "column"),
    [
        ("nn.Conv2d(3, 64, 7)", "wrong-input-size", 5),
        ("nn.Conv2d(4, 64, 7, strid=2)", "unknown-key", 25),
        ("nn.Conv2d(4, 64)", "missing-argument", 5),
        ("conv(32, 3)", "ambiguous-argument", 5),
        ("nn.Convv2d(4, 64, 7)", "unknown-layer", 5),
    ],
)
def test_a_faulty_call_is_marked_where_it_goes_wrong(call, rule, column):
    assert [(each.rule, each.line, each.column) for each in build(call).diagnostics] == [(rule, 3, column)]


@pytest.mark.parametrize(
    ("item", "is_noted"),
    [
        ("nn.Conv2d(4, 8, 3, stride=2, padding='same')", True),
        ("Conv2d: {out_channels: 8, kernel_size: 3, stride: 2, padding: same}", True),
        ("Conv2D(8, 3, strides=2, padding='same')", False),
        ("conv: {filters: 8, kernel: 3, stride: 2, padding: same}", False),
    ],
)
def test_same_with_a_stride_keeps_its_figures_and_is_noted_under_pytorchs_name(item, is_noted):
    graph = build(item)
    assert [*graph.outputs.values()] == [(8, 6, 6)]
    assert [(each.rule, each.severity) for each in graph.diagnostics] == [("framework-refuses", "note")] * is_noted


def test_a_block_hides_the_call_that_it_is_named_like():
    graph = read_spec(b"input: 8\nblocks:\n  relu(): [dense: 3]\nlayers:\n  - relu()\n", "net.yaml").build(Overrides())
    assert [*graph.outputs.values()] == [(3,)]


@pytest.mark.parametrize(
    ("item", "type_name", "params"),
    [
        ("nn.PReLU", "prelu", 1),
        ("nn.PReLU: {axes: channels}", "prelu", 4),
        ("dense: {embedding_dim: 3, axis: channels}", "dense", 4 * 3 + 3),
        ("activation: {act: tanh}", "tanh", 0),
    ],
)
def test_other_spellings_of_arguments(item, type_name, params):
    graph = build(item)
    assert (graph.nodes[-1].layer.type_name, Analysis(graph).totals.params) == (type_name, params)
