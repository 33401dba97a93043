"""Padding that an exporter worked out for one size is reported at a size that it does not suit."""

import pytest

from tests.frameworks.onnx_files.models import faults_of, graph_of, model_of

IN_THE_CONV = "y = Conv<strides = [2, 2], pads = [0, 0, 1, 1]>(x, w)"
APART = "p = Pad(x, c)  y = Conv<strides = [2, 2]>(p, w)"
IN_A_POOL = "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [0, 0, 1, 1]>(x)"
CONSTANTS = {"w": (2, 3, 3, 3), "c": [0, 0, 0, 0, 0, 0, 1, 1]}


@pytest.mark.parametrize("sizes", ["8, 8", "h, w"])
@pytest.mark.parametrize("body", [IN_THE_CONV, APART, IN_A_POOL])
def test_same_padding_for_an_even_size(body, sizes, tmp_path):
    model = model_of(f"float[1, 3, {sizes}] x", body, **CONSTANTS)
    assert faults_of(graph_of(model, tmp_path, 12)) == []
    assert faults_of(graph_of(model, tmp_path, 13)) == [("warning", "fixed-size")]  # 6×6, where `same` gives 7×7
    assert faults_of(graph_of(model, tmp_path, (12, 13))) == [("warning", "fixed-size")]


@pytest.mark.parametrize(
    ("size", "settings"),
    [
        (8, "strides = [2, 2], pads = [1, 1, 1, 1]"),
        (8, "strides = [2, 2]"),
        (8, "pads = [0, 0, 1, 1]"),
        (9, "strides = [2, 2], pads = [0, 0, 1, 1]"),
    ],
)
def test_chosen_padding_is_left_alone(size, settings, tmp_path):
    model = model_of(f"float[1, 3, {size}, {size}] x", f"y = Conv<{settings}>(x, w)", **CONSTANTS)
    assert faults_of(graph_of(model, tmp_path, 13)) == []


def test_padding_up_to_a_skip_connection(tmp_path):
    body = """d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  u = Resize(d, , s)
        p = Pad(u, c)  y = Concat<axis = 1>(x, p)"""
    model = model_of("float[1, 3, 9, 9] x", body, s=[1.0, 1.0, 2.0, 2.0], **CONSTANTS)
    assert faults_of(graph_of(model, tmp_path, 11)) == []
    assert sorted(faults_of(graph_of(model, tmp_path, 12))) == [("error", "shape-mismatch"), ("warning", "fixed-size")]
