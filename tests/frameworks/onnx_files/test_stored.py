"""Each array counts once at its own width, and activations are as wide as they are computed."""

import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto
from onnxruntime import quantization

from cnncalc.core.diagnostics import ModelError
from tests.frameworks.onnx_files.models import faults_of, graph_of, model_of, source_of, totals_of, types_of
from tests.support import run

IMAGE = "float[1, 4, 8, 8] x"
NETWORK = "a = Conv(x, w, b)  r = Relu(a)  c = Conv(r, v, d)  f = Flatten(c)  m = MatMul(f, u)  y = Add(m, e)"
WEIGHTS = {"w": (16, 4, 1, 1), "b": (16,), "v": (16, 16, 1, 1), "d": (16,), "u": (1024, 3), "e": (3,)}
PARAMS, MACS, MAP = 64 + 16 + 256 + 16 + 3072 + 3, (64 + 256) * 64 + 3072, 16 * 64


def with_tensor(model, name, dims, data_type):
    model.graph.initializer.add(name=name, dims=dims, data_type=data_type)
    return model


def in_nodes(model, *names):
    for tensor in [each for each in model.graph.initializer if each.name in names]:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [tensor.name], value=tensor))
        model.graph.initializer.remove(tensor)
    return model


class OneSample(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [{"x": np.random.default_rng(0).normal(size=(1, 4, 8, 8)).astype("f")}]

    def get_next(self):
        return self.left.pop() if self.left else None


def quantised(folder, static=True, model=None, **options):
    onnx.save(model or model_of(IMAGE, NETWORK, outputs="float[1, 3] y", **WEIGHTS), folder / "float.onnx")
    paths = folder / "float.onnx", folder / "small.onnx"
    if static:
        quantization.quantize_static(*paths, OneSample(), **options)
    else:
        quantization.quantize_dynamic(*paths, **options)
    return onnx.load(paths[1])


def stored_bytes(model):
    arrays = map(onnx.numpy_helper.to_array, model.graph.initializer)
    return sum(array.nbytes for array in arrays if array.dtype != np.int64)


@pytest.mark.parametrize(
    ("options", "width"),
    [
        ({}, 1),
        ({"per_channel": True}, 1),
        ({"quant_format": quantization.QuantFormat.QOperator, "activation_type": quantization.QuantType.QUInt8}, 1),
        ({"op_types_to_quantize": ["MatMul"]}, 4),
        ({"static": False}, 4),
        ({"static": False, "op_types_to_quantize": ["MatMul"]}, 4),
    ],
)
def test_what_onnx_runtimes_quantiser_writes(options, width, tmp_path):
    model = quantised(tmp_path, **options)
    graph = graph_of(model, tmp_path)
    totals = totals_of(graph)
    assert (totals.params, totals.macs, totals.unused_params) == (PARAMS, MACS, 0)
    assert totals.weight_bytes == stored_bytes(model)
    assert totals.peak_bytes == 2 * MAP * width
    assert graph.dtype == ("int8" if width == 1 else "mixed")
    assert not graph.diagnostics
    assert "missing-activation" not in run("lint", tmp_path / "net.onnx").output


def test_an_operator_left_in_floating_point_gets_casts(tmp_path):
    body = """q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)  v = DequantizeLinear(w, s)  c = Conv(d, v)
        p = QuantizeLinear(c, s)  e = DequantizeLinear(p, s)  t = Tanh(e)  y = Sigmoid(t)"""
    graph = graph_of(with_tensor(model_of(IMAGE, body, s=0.1), "w", (2, 4, 1, 1), TensorProto.INT8), tmp_path)
    assert types_of(graph) == ["conv", "identity", "tanh", "sigmoid"]
    assert [node.dtype for node in graph.nodes] == ["uint8", "float32", "float32", "float32"]
    assert totals_of(graph)[:2] == (8, 1)


@pytest.mark.parametrize(
    ("data_type", "bits"),
    [(TensorProto.INT4, 4), (TensorProto.FLOAT8E4M3FN, 8), (TensorProto.INT16, 16), (TensorProto.UINT8, 8)],
)
def test_quantised_weights_alone_leave_the_activations_wide(data_type, bits, tmp_path):
    model = model_of(IMAGE, "v = DequantizeLinear<axis = 0>(w, s)  y = Conv(x, v)", opset=21, s=(6,))
    totals = totals_of(graph_of(with_tensor(model, "w", (6, 4, 1, 1), data_type), tmp_path))
    assert (totals.params, totals.buffers, totals.weight_bytes) == (24, 6, 24 * bits // 8 + 6 * 4)
    assert totals.peak_bytes == (4 + 6) * 64 * 4


def test_packed_weights_count_as_their_values(tmp_path):
    body = "y = com.microsoft.MatMulNBits<K = 32, N = 5, bits = 4, block_size = 16>(x, w, s)"
    model = with_tensor(model_of("float[1, 32] x", body, s=(10,)), "w", (5, 2, 8), TensorProto.UINT8)
    totals = totals_of(graph_of(model, tmp_path))
    assert (totals.params, totals.buffers, totals.macs, totals.weight_bytes) == (160, 10, 160, 80 + 40)


def test_half_precision_between_casts(tmp_path):
    model = model_of(IMAGE, "h = Cast<to = 10>(x)  c = Conv(h, w)  s = Cast<to = 10>(c)  y = Cast<to = 1>(s)")
    graph = graph_of(with_tensor(model, "w", (2, 4, 1, 1), TensorProto.FLOAT16), tmp_path)
    assert [node.dtype for node in graph.nodes] == ["float16", "float16", "float32"]
    assert totals_of(graph).weight_bytes == 16
    assert totals_of(graph_of(model, tmp_path, dtype="int8")).weight_bytes == 8


def test_an_unknown_type_is_named(tmp_path):
    with pytest.raises(ModelError, match="type number 99"):
        source_of(with_tensor(model_of(IMAGE, "y = Conv(x, w)"), "w", (2, 4, 1, 1), 99), tmp_path)
    with pytest.raises(ModelError, match="type string"):
        source_of(model_of("string[1, 4] x", "y = Identity(x)"), tmp_path)
    graph = graph_of(model_of(IMAGE, "y = Cast<to = 8>(x)"), tmp_path)
    assert (faults_of(graph), "string" in graph.diagnostics[0].message) == ([("error", "unsupported-op")], True)


@pytest.mark.parametrize(
    ("body", "params"),
    [
        ("a = Conv(x, w, b)  v = Identity(w)  c = Identity(b)  y = Conv(a, v, c)", 16 + 4),
        ("a = Conv(x, w, b)  c = Identity(b)  y = Conv(a, other, c)", 16 + 16 + 4 + 4),
        ("a = Conv(x, w, b)  c = Identity(b)  d = Identity(b)  g = Conv(a, other, c)  y = Conv(g, other, d)", 40),
        ("m = MatMul(x, u)  a = Add(m, e)  v = Identity(u)  c = Identity(e)  n = MatMul(a, v)  y = Add(c, n)", 64 + 8),
        ("a = PRelu(x, slope)  s = Identity(slope)  y = PRelu(a, s)", 4 + 4),
    ],
)
def test_the_torchscript_exporters_copies(body, params, tmp_path):
    weights = {"w": (4, 4, 1, 1), "other": (4, 4, 1, 1), "b": (4,), "u": (8, 8), "e": (8,), "slope": (4, 1, 1)}
    model = model_of(IMAGE, body, **weights)
    model.producer_name = "pytorch"
    assert totals_of(graph_of(model, tmp_path)).params == params


@pytest.mark.parametrize("producer", ["", "pytorch", "tf2onnx"])
@pytest.mark.parametrize("moved", [(), ("u",), ("u", "e", "w", "b")])
def test_lone_biases_and_weights_in_nodes_count(producer, moved, tmp_path):
    body = "c = Conv(x, w, b)  f = Flatten(c)  m = MatMul(f, u)  a = Add(m, e)  y = Mul(a, half)"
    model = in_nodes(model_of(IMAGE, body, w=(1, 4, 1, 1), b=(1,), u=(64, 1), e=(1,), half=0.5), *moved)
    model.producer_name = producer
    graph = graph_of(model, tmp_path)
    assert totals_of(graph).params == 4 + 1 + 64 + 1
    assert types_of(graph)[:3] == ["conv", "flatten", "dense"]


def test_parts_of_one_array_count_once(tmp_path):
    body = "u, v = Split<axis = 1>(w)  a, b = Split(e)  m = MatMul(x, u)  n = Add(m, a)  y = Gemm(n, v, b)"
    totals = totals_of(graph_of(model_of("float[1, 4] x", body, w=(4, 8), e=(8,)), tmp_path))
    assert (totals.params, totals.unused_params) == (32 + 8, 0)


def test_settings_are_no_weights_and_spare_weights_are_unused(tmp_path):
    body = 'r = Resize(x, "", scales)  c = Conv(r, w)  y = Conv(c, v)'
    model = model_of(IMAGE, body, scales=[1.0, 1.0, 2.0, 2.0], w=(2, 4, 1, 1), v=(3, 2, 1, 1), spare=(5, 5))
    whole, part = (totals_of(graph_of(model, tmp_path, until=until)) for until in (None, "conv"))
    assert [(each.params, each.unused_params) for each in (whole, part)] == [(14, 25), (8, 31)]


@pytest.mark.parametrize("field", ["raw_data", "float_data", "node"])
def test_weights_are_never_loaded(field, tmp_path):
    model = model_of("float[1, 2000] x", "y = MatMul(x, w)", w=(2000, 1000))
    if field == "float_data":
        model.graph.initializer[0].ClearField("raw_data")
        model.graph.initializer[0].float_data.extend(np.ones(2_000_000, "f"))
    data = in_nodes(model, "w" * (field == "node")).SerializeToString()
    tracemalloc.start()
    graph = graph_of(data, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert totals_of(graph).weight_bytes == 8_000_000 > 20 * peak


@pytest.mark.parametrize("quantising", [None, {"static": False}, {"activation_type": quantization.QuantType.QUInt8}])
def test_what_onnx_runtimes_optimiser_writes(quantising, tmp_path):
    model = quantised(tmp_path, **quantising) if quantising else model_of(IMAGE, NETWORK, **WEIGHTS)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    optimised = onnx.load(options.optimized_model_filepath)
    assert any(node.domain == "com.microsoft" for node in optimised.graph.node)
    totals = totals_of(graph_of(optimised, tmp_path))
    assert (totals.params, totals.macs) == (PARAMS, MACS)


@pytest.mark.parametrize(
    ("body", "params"),
    [
        ("u, v = Split<axis = 1>(w)  y = MatMul(x, u)", 32),
        ("u, v = Split<axis = 1>(w)  a = MatMul(x, u)  b = MatMul(a, v)  y = MatMul(b, w)", 32),
        (
            "u, v = Split<axis = 1>(w)  p, q = Split<axis = 1>(w)  a = MatMul(x, u)  b = Gemm(a, p)  y = Gemm(b, q)",
            32,
        ),
        ("u = Concat<axis = 1>(w, w)  y = MatMul(x, u)", 32),
        ("a, b = Split(e)  n = LayerNormalization(x, a)  m = MatMul(n, w)  y = Add(m, e)", 32 + 8),
        ("t = Mul(low, taps)  f = Sin(t)  i = Unsqueeze(x, one)  y = Conv(i, f, e)", 8 + 3 + 8),
    ],
)
def test_weights_that_are_made_of_others_count_as_what_is_stored(body, params, tmp_path):
    model = model_of("float[1, 4] x", body, w=(4, 8), e=(8,), low=(8, 1, 1), taps=(3,), one=[1])
    totals = totals_of(graph_of(model, tmp_path))
    assert (totals.params, totals.weight_bytes, totals.params + totals.unused_params) == (params, 4 * params, 51)


def test_products_of_constants_are_not_left_out_in_silence(tmp_path):
    body = "d = Gemm<transA = 1>(a, b)  u = Add(w, d)  y = MatMul(x, u)"
    graph = graph_of(model_of("float[1, 4] x", body, w=(4, 8), a=(2, 4), b=(2, 8)), tmp_path)
    assert (faults_of(graph), totals_of(graph)[:3]) == ([("note", "uncounted-macs")], (32 + 8 + 16, 0, 32))
    assert "leave out 64 MACs" in graph.diagnostics[0].message


@pytest.mark.parametrize("static", [False, True])
def test_a_quantised_file_keeps_what_pytorchs_exporter_said(static, tmp_path):
    body = """[ "/a/Conv" ] a = Conv(x, w, b)  c = Identity(b)  [ "/b/Conv" ] d = Conv(a, other, c)
        [ "/Mul" ] m = Mul(d, mask)  [ "/Add" ] y = Add(m, "/Constant_output_0")"""
    sizes = {"w": (4, 4, 1, 1), "other": (4, 4, 1, 1), "b": (4,), "mask": (8, 8), "/Constant_output_0": (8,)}
    model = in_nodes(model_of(IMAGE, body, outputs="float[1, 4, 8, 8] y", **sizes), "/Constant_output_0")
    model.producer_name = "pytorch"
    model.graph.metadata_props.add(key="pkg.torch.export.ExportedProgram.graph_signature", value="BUFFER target='mask'")
    assert totals_of(graph_of(quantised(tmp_path, static, model), tmp_path)).params == 2 * (16 + 4)


@pytest.mark.parametrize("form", list(quantization.QuantFormat))
def test_an_excluded_layer_between_quantised_ones_is_wide(form, tmp_path):
    body = "[first] a = Conv(x, w)  [middle] c = Conv(a, v)  [last] y = Conv(c, u)"
    model = model_of(IMAGE, body, outputs="float[1, 2, 8, 8] y", w=(4, 4, 1, 1), v=(16, 4, 1, 1), u=(2, 16, 1, 1))
    graph = graph_of(quantised(tmp_path, model=model, quant_format=form, nodes_to_exclude=["middle"]), tmp_path)
    assert [node.dtype for node in graph.nodes if node.layer.type_name == "conv"] == ["int8", "float32", "int8"]
    assert totals_of(graph).peak_bytes == 4 * (4 + 16) * 64


def test_beside_qlinear_operators_the_plain_ones_compute_in_floats(tmp_path):
    body = "a = Conv(x, w)  [act] e = Elu(a)  [pool] p = MaxPool<kernel_shape = [1, 1]>(e)  y = Conv(p, v)"
    model = model_of(IMAGE, body, outputs="float[1, 16, 8, 8] y", w=WEIGHTS["w"], v=WEIGHTS["v"])
    graph = graph_of(quantised(tmp_path, model=model, quant_format=quantization.QuantFormat.QOperator), tmp_path)
    assert (graph.node("act").dtype, totals_of(graph).peak_bytes) == ("float32", 2 * 4 * MAP)


@pytest.mark.parametrize("options", [{}, {"extra_options": {"QuantizeBias": False}}, {"nodes_to_exclude": ["again"]}])
def test_a_layer_that_is_called_again_is_quantised_into_buffers(options, tmp_path):
    body = "a = Conv(x, w, b)  [again] c = Conv(a, w, b)  y = Conv(c, w, b)"
    model = model_of(IMAGE, body, outputs="float[1, 4, 8, 8] y", w=(4, 4, 1, 1), b=(4,))
    model = quantised(tmp_path, model=model, **options)
    totals = totals_of(graph_of(model, tmp_path))
    assert (totals.params, totals.trainable_params, totals.unused_params) == (20, 20, 0)
    assert stored_bytes(model) - totals.weight_bytes in (0, 16 + 8)  # it may leave a bias that no layer reads


def test_numbered_biases_of_different_layers_are_no_copies(tmp_path):
    sizes = {"w": (4, 4, 1, 1), "v": (4, 4, 1, 1), "b1": (4,), "b10": (4,)}
    model = model_of(IMAGE, "a = Conv(x, w, b1)  y = Conv(a, v, b10)", outputs="float[1, 4, 8, 8] y", **sizes)
    assert totals_of(graph_of(quantised(tmp_path, model=model), tmp_path)).params == 2 * (16 + 4)


@pytest.mark.parametrize(
    ("body", "width"),
    [
        ("t = DequantizeLinear(w, s)  g = Gather(t, x)  q = QuantizeLinear(g, s)  y = DequantizeLinear(q, s)", 1),
        ("y = com.microsoft.GatherBlockQuantized<bits = 8, block_size = 16>(w, x, s)", 4),
    ],
)
def test_a_quantised_table(body, width, tmp_path):
    model = with_tensor(model_of("int64[1, 5] x", body, s=0.1), "w", (10, 16), TensorProto.UINT8)
    graph = graph_of(model, tmp_path)
    assert (totals_of(graph)[:2], graph.nodes[0].outputs[0].bytes(1)) == ((160, 1), 5 * 16 * width)


@pytest.mark.parametrize(
    ("body", "buffers", "stored"),
    [
        ("u = Cast<to = 1>(w)  v = Mul(u, each)  y = MatMul(x, v)", 6, 24 + 24),
        ("u = Cast<to = 1>(w)  k = Cast<to = 1>(z)  t = Sub(u, k)  v = Mul(s, t)  y = MatMul(x, v)", 2, 24 + 1 + 4),
        (
            "i = Cast<to = 2>(x)  p = MatMulInteger(i, w, z)  c = Cast<to = 1>(p)  t = Mul(s, each)  y = Mul(c, t)",
            8,
            24 + 1 + 4 + 24,
        ),
        ("v = DequantizeLinear(w, s, z)  f = Flatten<axis = 0>(v)  y = Concat<axis = 1>(x, f)", 2, 24 + 1 + 4),
    ],
)
def test_scales_are_buffers_however_they_are_applied(body, buffers, stored, tmp_path):
    model = with_tensor(model_of("float[1, 4] x", body, s=0.1, each=(6,)), "w", (4, 6), TensorProto.UINT8)
    totals = totals_of(graph_of(with_tensor(model, "z", (), TensorProto.UINT8), tmp_path))
    assert (totals.params, totals.buffers, totals.weight_bytes) == (24, buffers, stored)


@pytest.mark.parametrize(("op", "dims"), [("MatMulNBits", (5, 2, 8)), ("MatMulBnb4", (80,))])
def test_the_bytes_that_fill_a_last_block_are_stored_too(op, dims, tmp_path):
    body = f"y = com.microsoft.{op}<K = 20, N = 5, block_size = 16>(x, w, s)"
    totals = totals_of(graph_of(with_tensor(model_of("float[1, 20] x", body, s=(10,)), "w", dims, 2), tmp_path))
    assert (totals.params, totals.weight_bytes) == (100, 80 + 40)


@pytest.mark.parametrize(("value", "params"), [("= float[4, 1, 1] {1, 2, 3, 4}", 4), (": tensor = @slope", 8)])
def test_a_weight_in_a_function_counts_once_unless_each_call_gives_it(value, params, tmp_path):
    header = '<domain: "local", opset_import: ["": 17]> f <slope> (a) => (b)'
    body = "h = local.f<slope = float[4, 1, 1] {1, 2, 3, 4}>(x)  y = local.f<slope = float[4, 1, 1] {5, 6, 7, 8}>(h)"
    model = model_of(IMAGE, body, functions=f"{header} {{ w = Constant<value {value}>()  b = PRelu(a, w) }}")
    assert totals_of(graph_of(model, tmp_path)).params == params


def test_stored_indices_and_masks_are_buffers(tmp_path):
    body = "g = Gather<axis = 1>(x, order)  r = Reshape(g, target)  y = Where(mask, r, r)"
    model = model_of("float[1, 100] x", body, order=np.arange(100) * 37 % 100, target=[1, 100], mask=np.ones(100, bool))
    assert totals_of(graph_of(model, tmp_path)).weight_bytes == 800 + 100


def test_a_weight_that_only_decides_indices_counts(tmp_path):
    body = "d = Sub(x, centres)  i = ArgMin<axis = 1>(d)  y = Gather(table, i)"
    graph = graph_of(model_of("float[1, 6] x", body, centres=(6,), table=(6, 2)), tmp_path)
    assert totals_of(graph).params == 6 + 12
