import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnncalc.analysis.coverage import unread_positions
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from tests.support import build


def losses(size, *layers):
    graph = build(f"input: {{channels: 1, length: {size}}}\nlayers:\n" + "".join(f"  - {each}\n" for each in layers))
    assert graph.complete, graph.diagnostics
    return [(each.tensor, each.node.name, each.dropped, each.skipped, each.period) for each in unread_positions(graph)]


@pytest.mark.parametrize(
    ("size", "layers", "expected"),
    [
        (8, ["maxpool: 2"], []),
        (11, ["maxpool: 3"], [("input", "maxpool1", 2, 0, 1)]),
        (11, ["maxpool: {kernel: 3, ceil_mode: true}"], []),
        (8, ["conv: {filters: 1, kernel: 3, stride: 2, padding: 1}"], []),
        (8, ["pad: 1", "relu", "conv: {filters: 1, kernel: 3, stride: 2}"], []),
        (9, ["pad: 1", "maxpool: 4"], [("input", "maxpool1", 2, 0, 1)]),
        (9, ["conv: {filters: 1, kernel: 1, stride: 2}"], [("input", "conv1", 0, 1, 2)]),
        (9, ["conv: {filters: 1, kernel: 3, stride: 2, dilation: 2}"], [("input", "conv1", 0, 1, 2)]),
        (9, ["conv: {filters: 1, kernel: 2, stride: 5}"], [("input", "conv1", 2, 3, 5)]),
        (9, ["crop: 2", "slice: {axis: length, step: 3}"], []),
        (2**31 - 1, [f"maxpool: {{kernel: 3, stride: {2**29}}}"], [("input", "maxpool1", 2**29 - 4, 2**29 - 3, 2**29)]),
    ],
)
def test_one_path(size, layers, expected):
    assert losses(size, *layers) == expected


def test_a_slice_fills_the_gaps_of_a_window_only_if_it_is_out_of_step_with_it():
    def beside(start):
        slicing = f"slice: {{from: input, axis: length, start: {start}, step: 2}}"
        return losses(9, "maxpool: {kernel: 1, stride: 2}", slicing, "concat: {from: [maxpool1, slice1], axis: length}")

    assert beside(1) == []
    assert beside(0) == [("input", "maxpool1", 0, 1, 2)]


def test_a_strided_shortcut_beside_a_full_path_loses_nothing():
    for name in ("resnet18", "resnet50"):
        assert unread_positions(open_source(name).build(Overrides())) == []


def test_a_cropped_skip_does_not_rescue_the_row_that_a_pool_drops():
    graph = open_source("unet").build(Overrides({None: (572, 574)}))
    # 574 − 4 = 570, 285 − 4 = 281, 140 − 4 = 136, 68 − 4 = 64
    assert [(each.node.name, each.axis, each.window.size) for each in unread_positions(graph)] == [("pool2", 2, 281)]


def test_an_incomplete_graph_reports_what_is_known():
    graph = build("input: 9x9x1\nlayers: [maxpool: 2, conv: {filters: 1, kernel: 7}, maxpool: 3]")
    assert not graph.complete
    assert [(each.node.name, each.axis) for each in unread_positions(graph)] == [("maxpool1", 1), ("maxpool1", 2)]


windows = st.tuples(st.integers(1, 4), st.integers(1, 5), st.integers(1, 3), st.integers(0, 3))


@settings(max_examples=150)
@given(st.integers(200, 260), st.lists(windows, min_size=2, max_size=3), st.booleans())
def test_parallel_windows_against_marking_each_position(size, branches, pad_layers):
    layers, read = [], set()
    for index, (kernel, stride, dilation, padding) in enumerate(branches):
        layers.append(f"pad: {{name: p{index}, from: input, amount: {padding * pad_layers}}}")
        window = f"kernel: {kernel}, stride: {stride}, dilation: {dilation}, padding: {padding * (not pad_layers)}"
        layers.append(f"conv: {{name: c{index}, filters: 1, {window}}}")
        for start in range(-padding, size + padding - dilation * (kernel - 1), stride):
            read.update(start + tap * dilation for tap in range(kernel))
    last = max(read)
    found = losses(
        size, *layers, f"concat: {{from: [{', '.join(f'c{i}' for i in range(len(branches)))}], axis: length}}"
    )
    assert len(found) < 2
    dropped, skipped, period = found[0][2:] if found else (0, 0, 1)
    assert dropped == max(size - 1 - last, 0)
    assert skipped * 120 // period == len(set(range(40, 160)) - read)


@pytest.mark.parametrize("size", [8, 9])
@pytest.mark.parametrize("shift", ["pad: {amount: [0, 1]}, crop: {amount: [1, 0]}", "slice: {start: 1, axis: length}"])
def test_a_shifted_path_fills_the_gaps_of_the_other(size, shift):
    """As in NASNet's and DARTS's reductions: one path reads the even positions, and the other the odd ones."""
    pool = "avgpool: {kernel: 1, stride: 2}"
    assert losses(size, f"parallel: [[{pool}, global_avgpool], [{shift}, {pool}, global_avgpool]]") == []


def test_a_shift_by_a_whole_stride_fills_no_gap():
    pool = "avgpool: {kernel: 1, stride: 2}, global_avgpool"
    found = losses(9, f"parallel: [[{pool}], [crop: {{amount: [2, 0]}}, {pool}]]")
    assert found == [("input", "avgpool1", 0, 1, 2)]


@pytest.mark.parametrize(
    ("layers", "dropped"),
    [
        (["pad: 2", "crop: 1", "maxpool: 2"], 0),  # 1 + 9 + 1, of which the last is padding
        (["crop: 1", "maxpool: 4"], 3),  # of the 7 that are left
        (["crop: {amount: [0, 1]}", "maxpool: 2"], 0),
        (["crop: 1", "pad: {amount: [0, 1]}", "maxpool: 3"], 1),
        (["pad: {amount: [4, 0]}", "crop: {amount: [0, 10]}", "maxpool: 2"], 0),  # nothing but padding is left
    ],
)
def test_after_a_crop_only_what_it_keeps_can_be_dropped(layers, dropped):
    assert sum(each[2] for each in losses(9, *layers)) == dropped


def test_a_reader_of_one_half_does_not_make_up_for_a_drop_in_the_other():
    halves = "[slice: {axis: length, stop: 5}, maxpool: 2], [slice: {axis: length, start: 5}, avgpool: 2]"
    assert losses(9, f"parallel: [{halves}]") == [("input", "maxpool1", 1, 0, 1)]
