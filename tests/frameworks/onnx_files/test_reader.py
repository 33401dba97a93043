"""What files mean: weights, fused layers, names, and sizes other than the file's own."""

import numpy as np
import onnx
import pytest

from cnncalc import layers
from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.onnx.read.reader import read
from tests.frameworks.onnx_files.models import (
    faults_of,
    graph_of,
    model_of,
    runtime_shape,
    session_of,
    source_of,
    totals_of,
    types_of,
)
from tests.support import run

IMAGE = "float[1, 4, 8, 8] x"
CENTRED = "m = ReduceMean<axes = [1]>(x)  d = Sub(x, m)  s = Pow(d, two)  v = ReduceMean<axes = [1]>(s)"
NORMALISED = f"{CENTRED}  e = Add(v, eps)  r = Sqrt(e)  n = Div(d, r)"
SETTINGS = {"two": 2.0, "eps": 1e-6, "one": 1.0, "half": 0.5, "root": 2**0.5, "three": 3.0, "six": 6.0, "zero": 0.0}


@pytest.mark.parametrize(
    ("body", "layer"),
    [
        ("s = Sigmoid(x)  y = Mul(s, x)", layers.Silu()),
        ("s = HardSigmoid<alpha = 0.16666667>(x)  y = Mul(x, s)", layers.HardSwish()),
        ("s = Softplus(x)  t = Tanh(s)  y = Mul(x, t)", layers.Mish()),
        ("d = Div(x, root)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  y = Mul(m, half)", layers.Gelu()),
        ("a = Add(x, three)  c = Clip(a, zero, six)  d = Div(c, six)  y = Mul(x, d)", layers.HardSwish()),
        ("y = Clip(x, zero, six)", layers.Relu6()),
        ("y = ReduceMean<axes = [-1, 2], keepdims = 0>(x)", layers.GlobalAvgPool()),
        (f"{NORMALISED}  g = Mul(gain, n)  y = Add(g, shift)", layers.LayerNorm(eps=1e-6, affine=True)),
        (f"{NORMALISED}  y = Add(n, shift)", layers.LayerNorm(eps=1e-6, scale=False, center=True)),
        ("c = Conv(x, w)  y = Add(c, shift)", layers.Conv(filters=4, kernel=(3,))),
        ("m = MatMul(x, matrix)  y = Add(bias, m)", layers.Dense(units=5, axis=2)),
        ("y = Mul(x, gain)", layers.Scale()),
    ],
)
def test_decomposed_layers_become_one(body, layer, tmp_path):
    weights = {"gain": (4, 1, 1), "shift": (4, 1, 1), "w": (4, 4, 3, 3), "matrix": (8, 5), "bias": (5,)}
    graph = graph_of(model_of(IMAGE, body, **SETTINGS, **weights), tmp_path)
    assert [node.layer for node in graph.nodes] == [layer]


@pytest.mark.parametrize(
    ("body", "types"),
    [
        ("s = Sigmoid(x)  m = Mul(s, x)  y = Add(m, s)", ["sigmoid", "multiply", "add"]),
        ("s = HardSigmoid(x)  y = Mul(x, s)", ["hardsigmoid", "multiply"]),
        ("c = Conv(x, w)  y = Add(c, position)", ["conv", "constant", "add"]),
    ],
)
def test_look_alikes_stay_apart(body, types, tmp_path):
    assert types_of(graph_of(model_of(IMAGE, body, w=(4, 4, 3, 3), position=(6, 6)), tmp_path)) == types


@pytest.mark.parametrize(
    ("body", "params", "macs"),
    [
        ("a = Conv(x, w, b)  y = Conv(a, w, b)", 16 + 4, 2 * 16 * 64),
        ("a = Conv(x, w, b)  v = Identity(w)  y = Conv(a, v, other)", 16 + 4 + 4, 2 * 16 * 64),
        ("a = Conv(x, w)  y = ConvTranspose(a, w)", 16, 2 * 16 * 64),
        ("a = MatMul(x, matrix)  t = Transpose(matrix)  y = MatMul(a, t)", 40, 2 * 40 * 32),
        ("g = Unsqueeze(b, axes)  v = Mul(w, g)  y = Conv(x, v)", 16 + 4, 16 * 64),
        ("v = ConstantOfShape(dims)  y = Conv(x, v)", 16, 16 * 64),
        ("y = Mul(x, half)", 0, 0),
        ("a = Relu(x)  grid = Conv(position, w)  y = Add(a, grid)", 16 + 256, 16 * 64),
    ],
)
def test_each_weight_counts_once(body, params, macs, tmp_path):
    weights = {"w": (4, 4, 1, 1), "b": (4,), "other": (4,), "matrix": (8, 5), "position": (1, 4, 8, 8)}
    model = model_of(IMAGE, body, **weights, axes=[1, 2, 3], dims=[4, 4, 1, 1], half=0.5)
    totals = totals_of(graph_of(model, tmp_path))
    assert (totals.params, totals.macs) == (params, macs)


def test_weights_may_be_inputs(tmp_path):
    model = model_of(f"{IMAGE}, float[2, 4, 3, 3] w, float[2, 1, 1] gain", "c = Conv(x, w)  y = Mul(c, gain)")
    graph = graph_of(model, tmp_path)
    assert (list(graph.inputs), totals_of(graph).params) == (["x"], 72 + 2)


def test_local_functions_are_inlined(tmp_path):
    block = """<domain: "local", opset_import: ["" : 17]> Block <step> (a, w) => (b) {
        c = Conv<strides: ints = @step>(a, w)  b = Relu(c) }"""
    body = "h = local.Block<step = [2, 2]>(x, w)  y = local.Block<step = [1, 1]>(h, w)"
    graph = graph_of(model_of(IMAGE, body, functions=block, w=(4, 4, 2, 2)), tmp_path)
    assert [node.shape for node in graph.nodes] == [(4, 4, 4), (4, 4, 4), (4, 3, 3), (4, 3, 3)]
    assert totals_of(graph).params == 64


def test_nodes_need_not_be_in_order(tmp_path):
    assert types_of(graph_of(model_of(IMAGE, "y = Tanh(b)  b = Relu(a)  a = Elu(x)"), tmp_path)) == [
        "elu",
        "relu",
        "tanh",
    ]


@pytest.mark.parametrize(
    ("written", "names"),
    [
        (["/a/a.0/conv/Conv", "/a/a.0/Relu", "/a/a.0/Relu_1"], ["a.0.conv", "a.0.relu", "a.0.relu_2"]),
        (["node_Conv_7", "n0_2", ""], ["body.conv", "relu", "relu_2"]),
        (["x", "model/act/Relu", "model/act/Relu"], ["x_2", "model.act.Relu", "model.act.Relu_2"]),
    ],
)
def test_names(written, names, tmp_path):
    model = model_of(
        IMAGE, 'a = Conv(x, "body.conv.weight")  b = Relu(a)  y = Relu(b)', **{"body.conv.weight": (4, 4, 1, 1)}
    )
    for node, name in zip(model.graph.node, written, strict=True):
        node.name = name
    assert [node.name for node in graph_of(model, tmp_path).nodes] == names


@pytest.mark.parametrize("scaled", ["s = Identity(x)", "s = Mul(x, half)"])
def test_a_channels_last_input_is_shown_channels_first(scaled, tmp_path):
    body = f"{scaled}  t = Transpose<perm = [0, 3, 1, 2]>(s)  y = Conv<strides = [2, 2]>(t, w)"
    model = model_of("float[n, 20, 30, 3] x", body, w=(8, 3, 5, 3), half=0.5)
    assert graph_of(model, tmp_path).inputs == {"x": (3, 20, 30)}
    last = Analysis(graph_of(model, tmp_path, "41x61")).layers[-1]
    assert (last.shape, last.receptive_field) == ((8, 19, 30), (5, 3))


def test_a_sequence_from_tensorflow_and_a_stray_input(tmp_path):
    body = "u = Unsqueeze(x, axes)  t = Transpose<perm = [0, 3, 1, 2]>(u)  c = Conv(t, w)  y = Erfc(c)"
    graph = graph_of(
        model_of("float[n, 100, 6] x, float[1, 1, 3] stray", body, axes=[-3], w=(8, 6, 1, 5)), tmp_path, 50
    )
    assert (graph.inputs, graph.outputs) == ({"x": (6, 50)}, {"erfc": (8, 1, 46)})


def test_names_from_the_dynamo_exporters_metadata(tmp_path):
    model = model_of(IMAGE, 'a = Conv(x, "body.conv.weight")  y = Relu(a)', **{"body.conv.weight": (4, 4, 1, 1)})
    for node, name, module in zip(model.graph.node, ("node_Conv_3", "node_relu"), ("bn", "act"), strict=True):
        node.name = name
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(["", "body", f"body.{module}", "call"]))
    assert [node.name for node in graph_of(model, tmp_path).nodes] == ["body.conv", "body.act"]


def test_open_sizes_must_be_given(tmp_path):
    source = source_of(model_of("float[n, 4, h, w] x", "y = Relu(x)"), tmp_path)
    with pytest.raises(UsageError, match="--input"):
        source.build(Overrides())
    assert source.build(Overrides({None: "5x7"})).outputs == {"relu": (4, 5, 7)}


def test_shape_arithmetic_follows_each_build(tmp_path):
    body = """s = Shape(x)  hw = Slice(s, start, stop)  odd = Mod(hw, start)  pads = Concat<axis = 0>(none, odd)
        p = Pad(x, pads)  m = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(p)
        u = Resize(m, "", "", s)  y = Concat<axis = 1>(u, x)"""
    model = model_of("float[n, 4, h, w] x", body, start=[2], stop=[4], none=[0] * 6)
    source = source_of(model, tmp_path)
    for size in (8, 9, 9, 8, 13):
        graph = source.build(Overrides({None: size}))
        assert graph == source_of(model, tmp_path).build(Overrides({None: size}))
        assert not graph.diagnostics
        assert [(1, *shape) for shape in graph.outputs.values()] == [runtime_shape(model, 1, 4, size, size)]


@pytest.mark.parametrize(
    ("body", "constant", "faults", "shape"),
    [
        ("y = Reshape(x, c)", [1, 256], [], (1024,)),
        ("y = Reshape(x, c)", [-1, 256], [], (1024,)),
        ("y = Reshape(x, c)", [1, 2, 2, -1], [], (2, 2, 256)),
        ("p = GlobalAveragePool(x)  y = Reshape(p, c)", [1, 2, 2], [], (2, 2)),
        ("y = Reshape(x, c)", [1, 2, 2, 8, 8], [("error", "fixed-size")], None),
        ("y = Reshape(x, c)", [1, -1, 8, 8], [("warning", "fixed-size")], (16, 8, 8)),
        ('y = Resize(x, "", "", c)', [1, 4, 20, 20], [("warning", "fixed-size")], (4, 20, 20)),
        ('y = Resize(x, "", c)', [1.0, 1.0, 2.0, 2.0], [], (4, 32, 32)),
        ("y = AveragePool<kernel_shape = [8, 8]>(x)", 0, [("warning", "fixed-size")], (4, 9, 9)),
        ("y = AveragePool<kernel_shape = [1, 8]>(x)", 0, [("warning", "fixed-size")], (4, 16, 9)),
        ("p = GlobalAveragePool(x)  y = Expand(p, c)", [1, 4, 8, 8], [("warning", "fixed-size")], (4, 8, 8)),
        ("p = GlobalAveragePool(x)  y = Tile(p, c)", [1, 1, 8, 8], [("warning", "fixed-size")], (4, 8, 8)),
        ("p = GlobalAveragePool(x)  s = Shape(x)  y = Expand(p, s)", 0, [], (4, 16, 16)),
        ("a, b, d = Split(c)  y = Slice(x, a, b, d)", [1, 7, 2], [("warning", "fixed-size")], (4, 6, 16)),
        ("a, b, d = Split(c)  y = Slice(x, a, b, d)", [0, 8, 2], [("warning", "fixed-size")], (4, 8, 16)),
        ("a, b, d = Split(c)  y = Slice(x, a, b, d)", [1, -1, 2], [], (4, 14, 16)),
        ("a, b, d = Split(c)  y = Slice(x, a, b, d)", [0, 2, 1], [], (2, 16, 16)),
        ("y = Gather<axis = 2>(x, c)", [0, 2, 4, 6], [("warning", "fixed-size")], (4, 4, 16)),
        ("y = GridSample(x, c)", (1, 8, 8, 2), [("warning", "fixed-size")], (4, 8, 8)),
        (
            's = Shape<end = 2>(x)  t = Concat<axis = 0>(s, c)  y = Resize(x, "", "", t)',
            [20, 20],
            [("warning", "fixed-size")],
            (4, 20, 20),
        ),
        ("f = Flatten(x)  y = Gemm(f, c)", (256, 10), [("error", "fixed-size")], None),
        ("y = Add(x, c)", (4, 8, 8), [("error", "fixed-size")], None),
        ("y, z = Split<axis = 2>(x, c)", [3, 5], [("error", "fixed-size")], None),
    ],
)
def test_sizes_that_the_file_fixes(body, constant, faults, shape, tmp_path):
    model = model_of(IMAGE, body, c=constant)
    assert not graph_of(model, tmp_path).diagnostics
    graph = graph_of(model, tmp_path, 16)
    assert (faults_of(graph), next(iter(graph.outputs.values()), None)) == (faults, shape)
    assert all(each.layer for each in graph.diagnostics)


def test_stored_shapes_are_only_checked(tmp_path):
    graph = graph_of(model_of(IMAGE, "y = Relu(x)", outputs="float[1, 4, 9, 9] y"), tmp_path)
    assert (faults_of(graph), graph.outputs) == ([("warning", "shape-mismatch")], {"relu": (4, 8, 8)})


@pytest.mark.parametrize(
    "body",
    [
        'y = Conv<auto_pad = "SAME_LOWER", strides = [2, 3]>(x, w)',
        'y = ConvTranspose<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, w)',
        "y = MaxPool<kernel_shape = [3, 3], pads = [2, 0, 2, 2], strides = [2, 2], ceil_mode = 1>(x)",
        'y = AveragePool<kernel_shape = [3, 3], auto_pad = "VALID", strides = [3, 2]>(x)',
        'y = MaxPool<kernel_shape = [3, 3], auto_pad = "VALID", strides = [2, 2], ceil_mode = 1>(x)',
        'y = ConvTranspose<auto_pad = "SAME_UPPER", strides = [5, 4]>(x, w)',
        'y = ConvTranspose<auto_pad = "SAME_LOWER", strides = [6, 2], output_padding = [1, 1]>(x, w)',
        'y = Resize(x, "", scales)',
        "y = LpPool<kernel_shape = [3, 2], strides = [2, 3], pads = [1, 0, 1, 1], p = 3>(x)",
        "y = AveragePool<kernel_shape = [3, 2], strides = [2, 3], dilations = [2, 3], pads = [1, 0, 1, 1]>(x)",
    ],
)
def test_windows_agree_with_onnx_runtime(body, tmp_path):
    model = model_of("float[1, 4, h, w] x", body, 19, w=(4, 4, 4, 3), scales=[1.0, 1.0, 0.7, 1 / 3])
    for size in (*range(6, 31), 90):
        (shape,) = graph_of(model, tmp_path, size).outputs.values()
        assert (1, *shape) == runtime_shape(model, 1, 4, size, size)


@pytest.mark.parametrize(
    ("name", "params", "macs"),
    [
        ("vgg19", 143_667_240, 19_632_062_464),  # torchvision's figures
        ("densenet121", 7_978_856, 2_834_161_664),
    ],
)
def test_files_from_caffe2(name, params, macs):
    graph = read(f"{onnx.__path__[0]}/backend/test/data/light/light_{name}.onnx").build(Overrides())
    totals = totals_of(graph)
    # Caffe's batch norm is followed by a scale and a bias of their own, so those count twice.
    assert (totals.params - totals.buffers, totals.macs) == (params, macs)


@pytest.mark.parametrize(("name", "params"), [("gamma", 1), ("onnx::Mul_7", 0)])
def test_a_lone_parameter_of_the_outermost_module_counts(name, params, tmp_path):
    model = model_of("float[1, 3] x", "y = Mul(x, g)", g=(1,))
    model.producer_name, model.graph.node[0].name = "pytorch", "/Mul"
    model.graph.node[0].input[1] = model.graph.initializer[0].name = name
    assert totals_of(graph_of(model, tmp_path)).params == params


def test_a_size_that_is_measured_may_happen_not_to_change(tmp_path):
    body = 'p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  s = Shape(p)  y = Resize(x, "", "", s)'
    assert faults_of(graph_of(model_of(IMAGE, body), tmp_path, 9)) == []


@pytest.mark.parametrize(("mode", "antialias", "field"), [("linear", 0, 2), ("linear", 1, 8), ("cubic", 1, 16)])
def test_antialiasing_widens_the_field(mode, antialias, field, tmp_path):
    body = f'y = Resize<mode = "{mode}", antialias = {antialias}>(x, "", c)'
    model = model_of("float[1, 1, 32, 32] x", body, opset=18, c=[1.0, 1.0, 0.25, 0.25])
    assert Analysis(graph_of(model, tmp_path)).layers[0].receptive_field == (field, field)
    rows = [np.eye(32, dtype="f")[row].reshape(1, 1, 32, 1).repeat(32, 3) for row in range(32)]
    assert sum(abs(session_of(model).run(None, {"x": x})[0][0, 0, 4, 4]) > 1e-6 for x in rows) == field


def test_tensorflows_layer_norm(tmp_path):
    body = """r = Reshape(x, rows)  m = ReduceMean<axes = [0, 2, 3]>(r)  d = Sub(r, m)  u = Squeeze(m, axes)
        s = ReduceSumSquare<axes = [0, 2, 3], keepdims = 0>(d)  v = Div(s, count)  ones = Expand(one, size)
        zeros = Expand(zero, size)  n = BatchNormalization(r, ones, zeros, u, v)  t = Shape(x)  b = Reshape(n, t)
        y = Mul(b, gain)"""
    constants = {"rows": [1, -1, 8, 1], "axes": [0, 2, 3], "count": 8.0, "size": [32], "gain": (8,)}
    graph = graph_of(model_of(IMAGE, body, **constants, one=1.0, zero=0.0), tmp_path)
    assert types_of(graph) == ["reshape", "layernorm", "reshape", "scale"]
    assert totals_of(graph)[:2] == (8, 0)


@pytest.mark.parametrize(
    ("body", "types"),
    [
        ('y = com.microsoft.FusedConv<activation = "Relu">(x, w)', ["conv", "relu"]),
        (
            'y = com.microsoft.FusedConv<activation = "Clip", activation_params = [0.0, 6.0]>(x, w, "", x)',
            ["conv", "add", "relu6"],
        ),
        ("y = com.microsoft.FusedMatMul<transB = 1, alpha = 0.5>(x, x)", ["permute", "constant", "multiply", "matmul"]),
        ("y = com.microsoft.FastGelu(x)", ["gelu"]),
        ("y = com.microsoft.SkipLayerNormalization(x, x, gain, gain)", ["add", "layernorm"]),
    ],
)
def test_fused_operators_are_their_parts(body, types, tmp_path):
    assert types_of(graph_of(model_of(IMAGE, body, w=(4, 4, 1, 1), gain=(8,)), tmp_path)) == types


@pytest.mark.parametrize(
    "body",
    [
        "s = SplitToSequence<axis = 2>(x, three)  y = SequenceAt(s, last)",
        "s = SplitToSequence<axis = 3>(x, sizes)  y = SequenceAt(s, last)",
        "s = SplitToSequence<axis = 1, keepdims = 0>(x)  y = SequenceAt(s, three)",
        "s = SequenceConstruct(x, x, x)  y = ConcatFromSequence<axis = -1, new_axis = 1>(s)",
        "s = SequenceConstruct(x, x)  y = ConcatFromSequence<axis = 2>(s)",
        'y = Einsum<equation = "...ij,...kj->...ik">(x, x)',
        'y = Einsum<equation = "bcij,bcjk,bdkl->bil">(x, x, x)',
        'y = Einsum<equation = "bcij->bj">(x)',
        """t = Transpose<perm = [2, 0, 1, 3]>(x)  u = Concat<axis = 0>(t, t)
            y = com.microsoft.FusedMatMul<transBatchA = 1, transBatchB = 1, transB = 1>(t, u)""",
    ],
)
def test_lists_and_einsums_agree_with_onnx_runtime(body, tmp_path):
    model = model_of("float[n, 4, 8, 8] x", body, three=3, last=-1, sizes=[3, 5])
    (shape,) = graph_of(model, tmp_path, batch=2).outputs.values()
    assert (2, *shape) == runtime_shape(model, 2, 4, 8, 8)


def test_a_conversion_keeps_a_size_that_follows_another_tensor(tmp_path):
    body = """r = Relu(x)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)  s = Shape(r)
        u = Resize<mode = "linear">(p, "", "", s)  y = Add(u, r)"""
    onnx.save(model_of(IMAGE, body), tmp_path / "net.onnx")
    result = run("convert", tmp_path / "net.onnx", "--to", "yaml")
    assert ("like: relu" in result.stdout, result.stderr) == (True, "")


@pytest.mark.parametrize(
    ("body", "is_named"),
    [
        ("y = DepthToSpace<blocksize = 2>(x)", True),
        ('y = DepthToSpace<blocksize = 2, mode = "CRD">(x)', False),
        ("y = Pad(x, pads, half)", True),
        ("y = Pad(x, pads)", False),
        ("y = HardSigmoid<beta = 0.6>(x)", True),
    ],
)
def test_a_conversion_names_the_settings_that_it_drops(body, is_named, tmp_path):
    onnx.save(model_of(IMAGE, body, pads=[0, 0, 1, 1] * 2, half=0.5), tmp_path / "net.onnx")
    assert ("lossy-conversion" in run("convert", tmp_path / "net.onnx", "--to", "yaml").stderr) == is_named


@pytest.mark.parametrize(("last", "is_unused"), [("y = Reshape(x, s)", False), ("y = Relu(x)", True)])
def test_a_layer_that_only_gives_a_shape_is_not_unused(last, is_unused, tmp_path):
    onnx.save(model_of(IMAGE, f"t = Transpose<perm = [0, 2, 1, 3]>(x)  s = Shape(t)  {last}"), tmp_path / "net.onnx")
    assert ("unused-layer" in run("lint", tmp_path / "net.onnx").output) == is_unused


def test_padding_up_to_another_tensor_is_converted_to_like(tmp_path):
    body = """m = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  u = Resize(m, "", scales)  a = Shape(x)
        b = Shape(u)  gap = Sub(a, b)  pads = Concat<axis = 0>(none, gap)  p = Pad(u, pads)  y = Add(p, x)"""
    onnx.save(model_of("float[1, 4, h, w] x", body, scales=[1.0, 1.0, 2.0, 2.0], none=[0] * 4), tmp_path / "net.onnx")
    odd, even = (run("convert", tmp_path / "net.onnx", "--to", "yaml", "--input", size) for size in (9, 8))
    assert ("pad: {name: pad, like: input}" in odd.stdout, odd.stderr) == (True, "")
    assert "the sizes of pad" in even.stderr  # there it has no layer to keep


@pytest.mark.parametrize("power", [1, 2, 3])
def test_an_lp_pools_layers_give_its_values(power, tmp_path):
    model = model_of(IMAGE, f"y = LpPool<kernel_shape = [3, 2], pads = [1, 0, 1, 1], p = {power}>(x)")
    onnx.save(model, tmp_path / "net.onnx")
    assert run("convert", tmp_path / "net.onnx", "--to", "onnx", "-o", tmp_path / "again.onnx").exit_code == 0
    x = np.random.default_rng(0).normal(size=(1, 4, 8, 8)).astype("f")
    sessions = session_of(model), session_of((tmp_path / "again.onnx").read_bytes())
    np.testing.assert_allclose(*(each.run(None, {each.get_inputs()[0].name: x})[0] for each in sessions), rtol=1e-4)


@pytest.mark.parametrize(("groups", "more"), [(1, ""), (2, ", b"), (1, ", b, mask")])
def test_a_deformable_convolution_has_a_convolutions_macs(groups, more, tmp_path):
    body = f"""offsets = Conv<strides = [2, 2]>(x, u)  mask = Conv<strides = [2, 2]>(x, v)
        y = DeformConv<group = {groups}, strides = [2, 2]>(x, w, offsets{more})"""
    model = model_of("float[n, 4, 9, 9] x", body, 19, u=(18, 4, 3, 3), v=(9, 4, 3, 3), w=(6, 4 // groups, 3, 3), b=(6,))
    graph, filters = graph_of(model, tmp_path, batch=2), 6 * 4 // groups * 9
    assert list(graph.outputs.values()) == [(6, 4, 4)]
    assert totals_of(graph)[:3] == (27 * 36 + filters + 6 * bool(more), 0, 2 * 16 * (27 * 36 + filters))


def test_a_detector_has_figures_up_to_its_suppression(tmp_path):
    body = """c = Conv(x, w)  r = Reshape(c, rows)  b, scores = Split<axis = 1>(r, parts)
        boxes = Transpose<perm = [0, 2, 1]>(b)  kept = NonMaxSuppression(boxes, scores, most)
        at = Gather<axis = 1>(kept, last)  n = Shape(at)  g = Gather<axis = 1>(boxes, at)  y = Reshape(g, n)"""
    model = model_of(IMAGE, body, w=(6, 4, 3, 3), rows=[1, 6, -1], parts=[4, 2], most=[10], last=2)
    graph = graph_of(model, tmp_path)
    assert faults_of(graph) == [("error", "unsupported-op")]
    assert (
        Analysis(graph).partial_totals[:3]
        == totals_of(graph_of(model, tmp_path, until="transpose"))[:3]
        == (216, 0, 216 * 36)
    )


def test_a_build_does_not_depend_on_those_before_it(tmp_path):
    body = """a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w, b)  n = BatchNormalization(a, b, b, b, b)
        r = Relu(n)
        c = Conv<strides = [2, 2], auto_pad = "SAME_LOWER">(r, w)  p = Pad(c, pads)  d = Conv<strides = [2, 2]>(p, w)
        e = Conv<strides = [2, 2], pads = [0, 0, 1, 1]>(d, w)  f = MaxPool<kernel_shape = [2, 2]>(e)
        y = MaxPool<kernel_shape = [3, 3], strides = [4, 4], pads = [0, 0, 2, 2]>(x)"""
    model = model_of("float[n, 4, h, w] x", body, w=(4, 4, 3, 3), b=(4,), pads=[0] * 6 + [1, 1])
    source = source_of(model, tmp_path)
    for size in (63, 64, 65, 3, 33, 33, 20, 128, 47, 1, 96):
        overrides = Overrides({None: size}, batch=1 + (size == 47))
        assert source.build(overrides) == source_of(model, tmp_path).build(overrides)


def test_until_keeps_every_branch_of_a_module(tmp_path):
    model = model_of(
        IMAGE, "a = Conv(x, w)  b = Conv(x, v)  y = Concat<axis = 1>(a, b)", w=(2, 4, 1, 1), v=(3, 4, 1, 1)
    )
    for node, name in zip(model.graph.node, ("/head/boxes/Conv", "/head/scores/Conv", "/Concat"), strict=True):
        node.name = name
    graph = graph_of(model, tmp_path, until="head")
    assert (graph.outputs, totals_of(graph).params) == ({"head.boxes": (2, 8, 8), "head.scores": (3, 8, 8)}, 20)


@pytest.mark.parametrize(("start", "is_centred"), [("Div(gap, two)", True), ("Sub(gap, gap)", False)])
@pytest.mark.parametrize(
    "crop",
    [
        "c = Slice(x, start, stop, axes)",
        "t, l = Split(start)  b, r = Split(stop)  h, w = Split(axes)  p = Slice(x, t, b, h)  c = Slice(p, l, r, w)",
    ],
)
def test_slices_to_another_tensors_size_are_converted_to_like(start, is_centred, crop, tmp_path):
    body = f"""m = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  old = Shape<start = 2>(x)
        new = Shape<start = 2>(m)  gap = Sub(old, new)  start = {start}  stop = Add(start, new)
        {crop}  y = Add(c, m)"""
    onnx.save(model_of(IMAGE, body, two=2, axes=[2, 3]), tmp_path / "net.onnx")
    result = run("convert", tmp_path / "net.onnx", "--to", "yaml")
    assert ("like: maxpool" in result.stdout, "slice:" in result.stdout) == (is_centred, not is_centred)
    assert ("the sizes of slice" in result.stderr) != is_centred


def test_layers_that_are_kept_between_builds_still_check_their_sizes(tmp_path):
    body = """t = Transpose<perm = [0, 1, 3, 2]>(x)  n = LayerNormalization(t, gain)  m = MatMul(n, matrix)
        s = Mul(gain, m)  y = Add(s, x)"""
    model = model_of("float[n, 4, h, w] x", body, gain=(8,), matrix=(8, 8))
    source = source_of(model, tmp_path)
    for size, fits in (("8x8", True), ("8x9", False), ("8x1", True), ("9x8", False), ("8x8", True)):
        graph = source.build(Overrides({None: size}))
        assert (graph.complete, graph) == (fits, source_of(model, tmp_path).build(Overrides({None: size})))
