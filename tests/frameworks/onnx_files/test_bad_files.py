"""Files that can't be read get a clear message, and never a partial total."""

import subprocess
import sys
import tracemalloc
from contextlib import suppress
from random import Random

import onnx
import pytest

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import CnncalcError, ModelError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.onnx.read.reader import read
from tests.frameworks.onnx_files.models import faults_of, graph_of, model_of, source_of, totals_of, types_of
from tests.support import run

IMAGE = "float[1, 4, 8, 8] x"
SOUND = model_of(
    IMAGE,
    """c = Conv<pads = [1, 1, 1, 1], group = 2>(x, w)  s = Sigmoid(c)  m = Mul(c, s)  d = Shape(m)
    n = BatchNormalization(m, b, b, b, b)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(n)
    u = Resize(p, "", "", d)  i, j = Split<axis = 1>(u)  k = Concat<axis = 1>(j, i)
    t = Transpose<perm = [0, 1, 3, 2]>(k)
    g = ReduceMean<axes = [2, 3]>(t)  f = Reshape(g, flat)  y = Gemm<transB = 1>(f, matrix)""",
    w=(4, 2, 1, 1),
    b=(4,),
    flat=[1, -1],
    matrix=(2, 4),
)
RECURSIVE = '<domain: "local", opset_import: ["" : 17]> F (a) => (b) { b = local.F(a) }'


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (b"", "no complete ONNX graph"),
        (b"\x89PNG\r\n\x1a\n" * 9, "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (SOUND.SerializeToString()[:300], "cut short"),
        (model_of(IMAGE, "y = Relu(x)", opset=6), "opset 6"),
        (model_of(IMAGE, "y = Relu(lost)"), "`lost`, which nothing gives"),
        (model_of(IMAGE, "y = Relu(x)  y = Tanh(x)"), "`y` twice"),
        (model_of(IMAGE, "a = Add(x, y)  y = Relu(a)"), "cycle"),
        (model_of(IMAGE, "y = local.F(x)", functions=RECURSIVE), "100 levels"),
    ],
    ids=range(9),
)
def test_unreadable_files(model, words, tmp_path):
    with pytest.raises(ModelError, match=words):
        source_of(model, tmp_path)
    result = run("summary", tmp_path / "net.onnx")
    assert result.exit_code == 1
    assert words in " ".join(result.stderr.split())


def test_one_error_lists_every_operator_without_a_translation(tmp_path):
    body = "a = Relu(x)  b = Det(a)  c = Tanh(b)  d = Det(c)  y = com.microsoft.Mystery(d)"
    model = model_of(IMAGE, body)
    graph = graph_of(model, tmp_path)
    (fault,) = graph.diagnostics
    assert (fault.rule, fault.layer, types_of(graph)) == ("unsupported-op", "det", ["relu"])
    assert "Det (det, det_2), com.microsoft.Mystery (mystery)" in fault.message
    with pytest.raises(ModelError):
        totals_of(graph)
    assert totals_of(graph_of(model, tmp_path, until="relu")).flops == 256
    assert faults_of(graph_of(model, tmp_path, until="tanh")) == [("error", "unsupported-op")]


def test_the_table_goes_on_past_an_operator_whose_shape_is_recorded(tmp_path):
    model = model_of("float[n, 4, 8, 8] x", "m = local.Mystery(x, v)  y = Conv(m, w)", w=(2, 3, 1, 1), v=(5,))
    assert types_of(graph_of(model, tmp_path)) == []
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("m", 1, ["n", 3, 4, 4]))
    graph = graph_of(model, tmp_path, batch=2)
    assert (faults_of(graph), graph.outputs) == ([("error", "unsupported-op")], {"conv": (2, 4, 4)})
    assert Analysis(graph).partial_totals[:3] == (6 + 5, 0, 2 * 6 * 16)
    assert "conv" not in types_of(graph_of(model, tmp_path, 9))  # the record is for another size


BRANCHES = "then_branch = one () => (a) { a = Relu(x) }, else_branch = two () => (b) { b = Tanh(x) }"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (f"t = IsNaN(x)  y = If<{BRANCHES}>(t)", "If, which is control flow"),
        ("y = Loop<body = inner (i, c) => (c, a) { a = Relu(x) }>(count, flag)", "Loop, which is control flow"),
        ("r = Relu(x)  y = Reshape(x, r)", "computes its shape from the input"),
        ("p, mask = Dropout(x)  y = Add(p, mask)", "output number 2 is needed"),
        ("y = Conv<strides = [0, 1]>(x, w)", "`strides` of [0, 1]"),
        ("y = Conv<strides = [1.5, 1.0]>(x, w)", "not whole numbers"),
        ("y = Conv<group = 2>(x, w)", "weights for 8 channels, but 4 arrive"),
        ("y = Conv(x)", "lacks its input number 2"),
        ("y = Softmax<axis = 7>(x)", "axis 7"),
        ("y = MaxPool<kernel_shape = [9, 9]>(x)", "does not fit"),
    ],
)
def test_faulty_nodes_are_named(body, words, tmp_path):
    graph = graph_of(model_of(IMAGE, body, flag=True, count=3, w=(4, 4, 1, 1)), tmp_path)
    (fault,) = graph.diagnostics
    assert words in fault.message
    assert fault.layer.removesuffix(".rest") in fault.message
    assert not graph.complete


def test_a_branch_on_a_size_is_followed(tmp_path):
    model = model_of(IMAGE, f"n = Size(x)  flag = Equal(n, count)  y = If<{BRANCHES}>(flag)", count=256)
    assert [types_of(graph_of(model, tmp_path, size)) for size in (8, 9)] == [["relu"], ["tanh"]]


def test_huge_constants_are_never_made(tmp_path):
    body = "r = Range(zero, huge, one)  big = ConstantOfShape(dims)  s = ReduceSum<keepdims = 0>(big)  y = Mul(x, s)"
    assert graph_of(model_of(IMAGE, body, zero=0, one=1, huge=10**15, dims=[10**6] * 3), tmp_path).complete


def test_a_constant_is_made_of_a_limited_number_of_weights(tmp_path):
    weights = {f"w{index}": (2,) for index in range(1025)}
    model = model_of(IMAGE, f"s = Sum({', '.join(weights)})  y = Relu(x)", **weights)
    assert faults_of(graph_of(model, tmp_path)) == [("error", "limit-exceeded")]


def test_external_data_is_optional_and_read_only_from_the_models_folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    path, data = folder / "net.onnx", folder / "net.data"
    model = model_of(IMAGE, "c = Conv(x, w)  y = Reshape(c, target)", w=(2, 4, 1, 1), target=[1, 16, 8])
    onnx.save(model, path, save_as_external_data=True, location=data.name, size_threshold=0)
    assert read(str(path)).build(Overrides()).outputs == {"reshape": (16, 8)}

    def assert_unread():
        assert faults_of(read(str(path)).build(Overrides())) == [("error", "invalid-model")]
        assert totals_of(read(str(path)).build(Overrides(until="conv"))).params == 8

    outside = data.rename(tmp_path / data.name)
    assert_unread()
    data.symlink_to(outside)
    assert_unread()
    for location in (f"../{data.name}", str(outside)):
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        assert_unread()


def test_damaged_files_raise_only_our_errors(tmp_path):
    random, sound, built = Random(0), SOUND.SerializeToString(), 0
    assert graph_of(sound, tmp_path).complete
    for _ in range(3000):
        data = bytearray(sound)
        for _ in range(random.randint(1, 2)):
            data[random.randrange(len(data))] = random.choice([0, 1, 2, 3, 127, 255, random.randrange(256)])
        with suppress(CnncalcError):
            source = source_of(bytes(data), tmp_path)
            for overrides in (Overrides(), Overrides({None: 11}, batch=2)):
                graph = source.build(overrides)
                assert len(Analysis(graph).layers) == len(graph.nodes)
                assert graph.outputs or not graph.complete
            built += 1
    assert built > 300


def test_reading_imports_neither_onnx_nor_numpy_and_leaves_onnx_usable(tmp_path):
    onnx.save(model_of(IMAGE, "y = Conv(x, w)", w=(2, 4, 1, 1)), tmp_path / "net.onnx")
    script = """
import sys
from cnncalc.formats.onnx.read.reader import read
from cnncalc.core.overrides import Overrides
assert read(sys.argv[1]).build(Overrides()).complete
assert not {"onnx", "numpy", "google.protobuf"} & sys.modules.keys()
import onnx
onnx.load(sys.argv[1])
assert onnx.onnx_ml_pb2.ModelProto is onnx.ModelProto
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "net.onnx"], check=True)


def with_attribute(value):
    model = model_of(IMAGE, "y = local.Engine(x)")
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("engine", value))
    return model.SerializeToString()


def sized(number, body):
    """A field that holds bytes."""
    return bytes([number << 3 | 2]) + onnx.TensorProto(raw_data=body).SerializeToString()[1:]


def test_a_compiled_model_in_an_attribute_is_not_loaded(tmp_path):
    data = with_attribute(b"a" * 40_000_000)
    tracemalloc.start()
    graph = graph_of(data, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (faults_of(graph), peak < len(data) // 4) == ([("error", "unsupported-op")], True)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: SOUND.SerializeToString() + b"\x08\x01" * 20_000, "not an ONNX model"),
        (lambda: SOUND.SerializeToString() + b"\x78\x01" * 20_000, "not an ONNX model"),
        (lambda: sized(7, sized(5, sized(1, b"\x01" * 5_000_000))), "over the limit"),
    ],
)
def test_endless_fields_are_refused(make, words, tmp_path):
    with pytest.raises(ModelError, match=words):
        source_of(make(), tmp_path)


def test_a_constants_size_stays_within_64_bits(tmp_path):
    model = model_of(IMAGE, "a = Tile(c, n)  b = Tile(a, n)  y = Relu(x)", c=[1], n=[2**62])
    assert "past 64 bits" in graph_of(model, tmp_path).diagnostics[0].message
