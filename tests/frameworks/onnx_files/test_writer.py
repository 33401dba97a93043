"""Written files pass the checker, run in ONNX Runtime with the calculated figures, and read back."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings

from cnncalc import layers
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.onnx.write.writer import EMITTERS, write
from cnncalc.formats.spec import read_spec
from cnncalc.verification.backend import ForwardPass
from tests.frameworks.onnx_files.models import graph_of, session_of, stored_values, totals_of, types_of
from tests.networks import networks
from tests.support import BUNDLED, ROOT, build, run
from tests.verification.backend.samples import LAYER_CLASSES, RecordedWeights, random_inputs, run_layer, samples


def feed(session, arrays):
    types = {"tensor(float)": np.float32, "tensor(int64)": np.int64}
    return {each.name: arrays[each.name].astype(types[each.type]) for each in session.get_inputs()}


def assert_runs_and_reads_back(graph, folder, batch=2):
    data, totals = write(graph), totals_of(graph)
    onnx.checker.check_model(data, full_check=True)
    assert stored_values(onnx.load_from_string(data)) == totals.params + totals.buffers
    batch, session = batch if graph.batch == 1 else graph.batch, session_of(data)
    outputs = session.run(None, feed(session, {name: np.zeros((batch, *each)) for name, each in graph.inputs.items()}))
    assert [output.shape for output in outputs] == [(batch, *shape) for shape in graph.outputs.values()]
    again = graph_of(data, folder, batch=graph.batch)
    assert not again.diagnostics
    assert totals_of(again).macs == totals.macs
    assert totals_of(again).params + totals_of(again).buffers == totals.params + totals.buffers
    assert set(again.outputs.values()) == set(graph.outputs.values())
    return again


def session_with(graph, arrays):
    model = onnx.load_from_string(write(graph))
    onnx.checker.check_model(model, full_check=True)
    for tensor in model.graph.initializer:
        tensor.raw_data = np.ascontiguousarray(arrays[tensor.name.removeprefix("layer.")]).tobytes()
    return session_of(model)


def refusal_of(graph):
    try:
        write(graph)
    except ModelError as error:
        fault = error.diagnostics[0]
        assert fault.rule == "cannot-convert"
        assert fault.message.startswith(fault.layer)
        return fault.message
    return None


def test_every_layer_has_an_emitter():
    assert set(EMITTERS) == set(LAYER_CLASSES)


@pytest.mark.parametrize(
    "layer_class", [each for each in LAYER_CLASSES if each is not layers.Constant and not each.opaque]
)
def test_a_layer_computes_what_the_numpy_backend_does(layer_class, tmp_path):
    converted = 0
    for graph in samples(layer_class, 40):
        if refusal_of(graph):
            continue
        converted += 1
        assert_runs_and_reads_back(graph, tmp_path)
        node = graph.nodes[0]
        if getattr(node.layer, "kind", "") == "fixed":  # such filters are not initializers
            continue
        if layer_class is layers.Upsample and node.shape == node.input_shapes[0]:  # ONNX Runtime only copies then
            continue
        inputs = random_inputs(graph) | {"like": np.zeros((graph.batch, *graph.inputs.get("like", ())), "f")}
        expected, arrays = run_layer(graph, inputs)
        session = session_with(graph, arrays)
        (actual,) = session.run(None, feed(session, inputs))
        message = f"{graph.nodes[0].layer} on {graph.inputs}"
        np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=2e-3, err_msg=message)
    assert converted >= 15


@pytest.mark.parametrize("layer_class", [layers.Rnn, layers.Gru, layers.Lstm, layers.ConvLstm])
def test_last_states_are_those_of_the_numpy_backend(layer_class):
    compared = 0
    for graph in samples(layer_class, 30):
        if not graph.nodes[0].layer.return_state or refusal_of(graph):
            continue
        graph = graph._replace(output_names=[value.name for value in graph.nodes[0].outputs])
        inputs, weights = random_inputs(graph), RecordedWeights()
        forward = ForwardPass(graph, weights, inputs)
        list(forward)
        session = session_with(graph, weights.arrays)
        for name, actual in zip(graph.outputs, session.run(None, feed(session, inputs)), strict=True):
            np.testing.assert_allclose(actual, forward.outputs[name], rtol=2e-3, atol=2e-3)
            compared += 1
    assert compared >= 6


@given(text=networks())
@settings(max_examples=150)
def test_random_networks(text, tmp_path):
    graph = build(text)
    if "`lrn`" not in (refusal_of(graph) or ""):
        assert_runs_and_reads_back(graph, tmp_path)


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_spec(name, tmp_path):
    path = ROOT / "specs" / f"{name}.yaml"
    graph = read_spec(path.read_bytes(), str(path)).build(Overrides())
    assert totals_of(assert_runs_and_reads_back(graph, tmp_path, batch=1)).params == totals_of(graph).params
    (tmp_path / "net.onnx").unlink()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("input: {channels: 2, length: 8}\nlayers: [upsample: {scale: 2, mode: cubic}]", "cubic interpolation in 1-D"),
        ("input: {channels: 2, length: 8}\nlayers: [lstm: {units: 4, projection: 2}]", "`projection`"),
        ("input: 8x8x3\nlayers: [custom: {macs: 5}]", "custom1 is a layer that has figures"),
        ("input: 8x8x3\nlayers: [operator: gather]", "does not say what it computes"),
        ("input: 8x8x3\nlayers: [lrn: 4]", "even `size`"),
        ("input: 8x8x3\nlayers: [batchnorm: {track_running_stats: false}]", "running statistics"),
        ("input: 30000\nlayers: [dense: 30000, dense: 2]", "dense1 has the largest of weights"),
        ("input: {channels: 1, length: 5000}\nlayers: [adaptive_avgpool: 1999]", "1,024 slices"),
    ],
)
def test_what_onnx_lacks_is_refused(text, words):
    assert words in refusal_of(build(text))


SIAMESE = """
inputs: {left: 16x16x3, right: 16x16x3}
blocks:
  tower: [conv: {filters: 4, kernel: 3, activation: silu}, batchnorm]
layers:
  - tower: {name: first, from: left}
  - tower: {name: second, from: right, share: first}
  - subtract: {from: [first, second]}
"""


def test_shared_weights_are_stored_once_and_names_survive(tmp_path):
    graph = build(SIAMESE)
    again = assert_runs_and_reads_back(graph, tmp_path)
    assert len(onnx.load_from_string(write(graph)).graph.initializer) == 6
    assert [node[:3] + node[7:] for node in again.nodes] == [node[:3] + node[7:] for node in graph.nodes]


@pytest.mark.parametrize("kind", ["fixed", "param", "buffer"])
def test_constants_are_broadcast_over_the_batch(kind, tmp_path):
    graph = build(f"""
input: 4x4x3
layers:
  - constant: {{name: two, value: 2}}
  - multiply: {{name: doubled, from: [input, two]}}
  - constant: {{name: plane, shape: 4x4x1, kind: {kind}, value: 7}}
  - concat: {{name: joined, from: [plane, doubled]}}
  - conv: {{name: coded, from: plane, filters: 2, kernel: 3}}
  - dense: {{name: mixed, from: plane, units: 5, axis: channels}}
outputs: [joined, plane, coded, mixed]
""")
    assert "conv" in types_of(assert_runs_and_reads_back(graph, tmp_path))
    joined, *_ = session_of(write(graph)).run(None, {"input": np.ones((3, 3, 4, 4), np.float32)})
    assert joined[2, :, 0, 0].tolist() == [7, 2, 2, 2]


def test_a_wide_norm_without_weights_reads_back_without_them(tmp_path):
    assert_runs_and_reads_back(build("input: 2x2x2000\nlayers: [instancenorm, layernorm: {center: false}]"), tmp_path)


def test_the_same_spec_gives_the_same_finite_model():
    graph = build("input: 32x32x3\nlayers: [conv: {filters: 64, kernel: 3, padding: 1, activation: relu, repeat: 30}]")
    assert write(graph) == write(graph)
    (output,) = session_of(write(graph)).run(None, {"input": np.ones((1, 3, 32, 32), np.float32)})
    assert 1e-3 < output.std() < 1e3


def test_the_command_line_writes_a_file_and_reads_it(tmp_path):
    (tmp_path / "net.yaml").write_text("input: 8x8x3\nlayers: [conv: {filters: 2, kernel: 3}]")
    assert run("convert", tmp_path / "net.yaml", "--to", "onnx", "-o", tmp_path / "net.onnx").exit_code == 0
    assert "1,944" in run("summary", tmp_path / "net.onnx").stdout  # 3·3·3 × 2 × 6·6


def test_a_name_that_is_not_utf8_is_written_as_text():
    graph = build("input: 8x8x3\nlayers: [relu]")._replace(name="caf\udce9")
    assert onnx.load_from_string(write(graph)).graph.name == "caf?"


def test_sizes_past_64_bits_are_refused():
    graph = build("input: 2000000000x2000000000x3\nlayers: [relu, flatten]")
    assert "more values than ONNX can count" in refusal_of(graph)
