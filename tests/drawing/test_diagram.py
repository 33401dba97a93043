import pytest
from hypothesis import given, settings

import cnncalc
from cnncalc.drawing.diagram import diagram_of, is_chain, sample_block
from cnncalc.drawing.labels import label_of
from tests.drawing.samples import TWO_HEADS
from tests.networks import networks
from tests.support import BUNDLED, figures, spec


def lines(text, depth=0):
    analysis = figures(text)
    return [label_of(box, analysis.graph).lines for box in diagram_of(analysis, depth).boxes]


def check_is_faithful(diagram):
    """Each layer is in one box, and there is an arrow just where a tensor passes from one box to another."""
    graph, boxes = diagram.analysis.graph, diagram.boxes
    members = [[layer.name for layer in box.layers] or [box.name] for box in boxes]
    assert sorted(name for names in members for name in names) == sorted(
        [*graph.inputs, *(n.name for n in graph.nodes)]
    )
    home = {name: index for index, names in enumerate(members) for name in names}
    passed = {(home[source], home[node.name]) for node in graph.nodes for source in node.sources}
    assert sorted(diagram.edges) == sorted((source, target) for source, target in passed if source != target)
    assert all(source < target for source, target in diagram.edges)


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_spec_is_shown_faithfully_and_fits_a_slide(name):
    analysis = cnncalc.analyze(name)
    for depth in (0, 1, 2, None):
        check_is_faithful(diagram := diagram_of(analysis, depth))
    assert len(diagram.boxes) <= 24


@settings(max_examples=30)
@given(networks())
def test_random_networks_are_shown_faithfully(text):
    for depth in (0, 1):
        check_is_faithful(diagram_of(figures(text), depth))


def test_alexnet_has_the_volumes_of_the_paper():
    analysis = cnncalc.analyze("alexnet_2012")
    labels = [label_of(box, analysis.graph, with_params=True) for box in diagram_of(analysis).boxes]
    assert [label.shape for label in labels] == [
        *("227×227×3", "55×55×96", "27×27×96", "27×27×256", "13×13×256", "13×13×384", "13×13×384", "13×13×256"),
        *("6×6×256", "9216", "4096", "4096", "1000"),
    ]
    assert labels[1].lines == ["conv1", "conv 11×11 S=4", "+ relu, lrn", "34.9K params", "55×55×96"]


@pytest.mark.parametrize(
    ("shape", "item", "operation"),
    [
        ("9x9x4", "conv: {filters: 4, kernel: 3, padding: valid}", "conv 3×3"),
        ("9x9x4", "conv: {filters: 4, kernel: [1, 7], stride: [1, 2], padding: [0, 3]}", "conv 1×7 S=1×2 P=0×3"),
        ("9x9x4", "conv: {filters: 4, kernel: 3, padding: same, dilation: 2, groups: 2}", "conv 3×3 P=same d=2 G=2"),
        ("9x9x4", "conv: {filters: 4, kernel: 2, padding: [[0, 1], [0, 1]]}", "conv 2×2 P=0+1"),
        ("9x9x4", "maxpool: 3", "maxpool 3×3 S=3"),
        ("9x9x4", "avgpool: {kernel: 3, stride: 1}", "avgpool 3×3 S=1"),
        ("9x9x4", "conv_transpose: {filters: 2, kernel: 2, stride: 2}", "conv_transpose 2×2 S=2"),
        ("{length: 50, channels: 4}", "conv: {filters: 8, kernel: 5}", "conv F=5"),
        ("{depth: 5, height: 9, width: 9, channels: 4}", "conv: {filters: 8, kernel: 3}", "conv 3×3×3"),
    ],
)
def test_a_label_gives_the_settings_that_matter(shape, item, operation):
    assert lines(spec(shape, item))[1][1] == operation


def test_an_activation_keeps_its_own_box_if_its_input_is_also_read_elsewhere():
    text = spec("8x8x2", "conv: {name: a, filters: 2, kernel: 1}", "relu", "add: {from: [a, previous]}", "tanh")
    assert [each[:-1] for each in lines(text)[1:]] == [["a", "conv 1×1"], ["relu1", "relu"], ["add1", "add", "+ tanh"]]


def test_a_constant_is_drawn_inside_its_one_reader():
    text = spec("8x8x2", "constant: {name: c, shape: 1x1x2, kind: param}", "multiply: {from: [input, c]}")
    assert lines(text) == [["input", "8×8×2"], ["multiply1", "multiply", "+ constant", "8×8×2"]]


def test_several_outputs_are_marked():
    assert [each[0] for each in lines(TWO_HEADS) if "output" in each] == ["features", "risk", "stage"]


def test_an_output_inside_a_folded_block_keeps_its_shape():
    block = "group: {name: g, layers: [conv: {name: a, filters: 4, kernel: 3}, conv: {name: b, filters: 5, kernel: 3}]}"
    assert lines(spec("8x8x2", block, top="outputs: [g.a, g.b]"), 1)[1] == [
        *("g", "2 layers", "output 6×6×4", "output", "4×4×5")
    ]


def test_shared_weights_are_noted():
    analysis = cnncalc.analyze("siamese")
    details = {box.name: label_of(box, analysis.graph).details for box in diagram_of(analysis, 1).boxes}
    assert "shared weights" in details["second"]
    assert "shared weights" not in details["first"]


@pytest.mark.parametrize(
    ("name", "block", "join", "branches"),
    [
        ("resnet50", "stage1.1", "add", 2),
        ("googlenet", "inception3a", "concat", 4),
        ("densenet121", "block1.0", "concat", 2),
    ],
)
def test_branches_that_were_folded_away_are_shown_once(name, block, join, branches):
    diagram = diagram_of(cnncalc.analyze(name))
    assert is_chain(diagram.boxes)
    found, boxes = sample_block(diagram)
    assert (found, boxes[-1].subject[0].type, len(boxes[-1].sources)) == (block, join, branches)


def test_a_plain_chain_has_no_block_to_open():
    assert sample_block(diagram_of(cnncalc.analyze("mobilenet_v1"), 1)) is None


def test_the_default_looks_inside_a_wrapper_that_holds_everything():
    inner = "group: {name: step, repeat: 30, layers: [conv: {filters: 2, kernel: 1}]}"
    assert len(diagram_of(figures(spec("8x8x2", f"group: {{name: net, layers: [{inner}]}}"))).boxes) == 31
