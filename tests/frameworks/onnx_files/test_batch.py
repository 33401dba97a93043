"""A shape never includes the batch, wherever a file moves it."""

from math import prod
from random import Random

import pytest

from tests.frameworks.onnx_files.models import faults_of, graph_of, model_of, per_sample, runtime_shape, totals_of


def random_step(random, dims):
    """An operator with `{x}` and `{c}` for its inputs, its constant, and the MACs for each output value."""
    rank, axis = len(dims), random.randrange(len(dims))
    factors = [
        prime for size in dims for prime in (2, 3, 5) for power in (1, 2, 3, 4, 5, 6) if size % prime**power == 0
    ]
    factors.append(prod(dims) // prod(factors))
    cuts = sorted(random.choices(range(len(factors) + 1), k=random.randint(1, 3)))
    target = [prod(factors[start:stop]) for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    stretched = tuple(random.choice([1, size]) for size in dims[axis:])
    return random.choice(
        [
            ("Reshape({x}, {c})", target, 0),
            (f"Transpose<perm = {random.sample(range(rank), rank)}>({{x}})", 0, 0),
            ("Unsqueeze({x}, {c})", [axis], 0),
            (f"Flatten<axis = {axis}>({{x}})", 0, 0),
            ("MatMul({x}, {c})", (dims[-1], 4), dims[-1]),
            (
                "MatMul({x}, {c})",
                (*stretched[:-2], dims[-1], 2),
                dims[-1],
            ),
            (f"Softmax<axis = {axis}>({{x}})", 0, 0),
            (f"ReduceSum<keepdims = {int(rank == 1 or random.random() < 0.5)}>({{x}}, {{c}})", [axis], 0),
            (f"Concat<axis = {axis}>({{x}}, {{x}})", 0, 0),
            (f"Gather<axis = {axis}>({{x}}, {{c}})", [-1, 0, 0], 0),
            ("Tile({x}, {c})", [1 + (each == axis) for each in range(rank)], 0),
            ("Add({x}, {c})", stretched, 0),
            ("Mul({x}, {c})", stretched, 0),
        ]
    )


@pytest.mark.parametrize("batch", [1, 2, 3])
def test_random_chains_count_the_whole_batch(batch, tmp_path):
    random, with_batch = Random(batch), 0
    for _ in range(150):
        start = dims = (batch, *random.choices([1, 2, 3, 4], k=random.randint(1, 3)))
        lines, constants, macs = [], {}, 0
        for index in range(5):
            op, constants[f"c{index}"], cost = random_step(random, dims)
            lines.append(f"x{index + 1} = " + op.format(x=f"x{index}", c=f"c{index}"))
            model = model_of(f"float{list(start)} x0", "\n".join(lines), outputs=f"x{index + 1}", **constants)
            dims = runtime_shape(model, *start)
            macs += cost * prod(dims)
            graph = graph_of(model, tmp_path)
            if graph.inputs["x0"] != start:  # else it works across the first axis, and the whole input is one sample
                graph = graph_of(model, tmp_path, batch=batch)
            assert graph.complete, (graph.diagnostics, start, lines, constants)
            (shape,) = graph.outputs.values()
            assert shape in per_sample(dims, graph.batch), (start, lines, constants)
            assert totals_of(graph).macs == macs, (start, lines, constants)
        with_batch += graph.batch == batch
    assert with_batch > 10


def test_figures_are_for_one_sample_whatever_batch_the_file_fixes(tmp_path):
    model = model_of("float[8, 4, 3] x", "r = Reshape(x, c)  y = Gemm(r, w)", c=[32, 3], w=(3, 5))
    graph = graph_of(model, tmp_path)
    assert (graph.batch, graph.outputs, totals_of(graph).macs) == (1, {"gemm": (4, 5)}, 4 * 15)
    assert totals_of(graph_of(model, tmp_path, batch=2)).macs == 8 * 15


def test_a_file_without_a_batch(tmp_path):
    graph = graph_of(
        model_of("float[3, 8, 8] x", "u = Unsqueeze(x, c)  y = Conv(u, w)", c=[0], w=(2, 3, 3, 3)), tmp_path
    )
    assert (graph.batch, graph.inputs, graph.outputs) == (1, {"x": (3, 8, 8)}, {"conv": (2, 6, 6)})


def test_work_across_samples_does_not_scale_with_the_batch(tmp_path):
    model = model_of("float[n, 6] x", "t = Transpose(x)  y = MatMul(x, t)")
    assert totals_of(graph_of(model, tmp_path)).macs == 6
    assert faults_of(graph_of(model, tmp_path, batch=4)) == [("error", "unsupported-op")]


@pytest.mark.parametrize("batch", [1, 5])
def test_frames_folded_into_the_batch_all_count(batch, tmp_path):
    body = """r = Reshape(x, frames)  c = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(r, w)
        n = BatchNormalization(c, b, b, b, b)  m = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(n)
        p = GlobalAveragePool(m)  y = Reshape(p, clips)"""
    model = model_of("float[n, 6, 8, 8] x", body, frames=[-1, 3, 8, 8], clips=[-1, 2, 7], w=(7, 3, 3, 3), b=(7,))
    graph = graph_of(model, tmp_path, batch=batch)
    assert [(batch, *shape) for shape in graph.outputs.values()] == [runtime_shape(model, batch, 6, 8, 8)]
    assert totals_of(graph).macs == batch * 2 * 189 * 16
    assert next(node.shape for node in graph.nodes if node.name == "maxpool") == (7, 2, 2, 2)


def test_frames_of_one_channel(tmp_path):
    body = "r = Reshape(x, c)  v = Conv(r, w)  y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(v)"
    model = model_of("float[1, 5, 8, 8] x", body, c=[-1, 1, 8, 8], w=(4, 1, 3, 3))
    graph = graph_of(model, tmp_path)
    assert list(graph.outputs.values()) == [runtime_shape(model, 1, 5, 8, 8)]
    assert totals_of(graph).macs == 5 * 36 * 36


def test_noise_is_a_constant_for_each_sample(tmp_path):
    model = model_of("float[n, 6] x", "e = RandomNormalLike(x)  s = Mul(e, x)  y = MatMul(s, w)", w=(6, 2))
    graph = graph_of(model, tmp_path, batch=3)
    assert [node.shape for node in graph.nodes] == [(6,), (6,), (2,)]
    assert totals_of(graph)[:3] == (12, 0, 36)


def test_a_layer_that_can_not_keep_frames_apart_is_refused(tmp_path):
    body = "r = Reshape(x, c)  l = LRN<size = 3>(r)  y = InstanceNormalization(l, s, b)"
    graph = graph_of(model_of("float[n, 6, 8, 8] x", body, c=[-1, 3, 8, 8], s=(3,), b=(3,)), tmp_path)
    assert [(fault.rule, fault.layer) for fault in graph.diagnostics] == [("unsupported-op", "instancenormalization")]
    assert graph.node("lrn").shape == (3, 2, 8, 8)  # it mixes only channels


def test_a_position_encoding_that_is_tiled_over_the_batch(tmp_path):
    body = """c = Conv(grid, w)  n = Shape<end = 1>(x)  counts = Concat<axis = 0>(n, ones)  t = Tile(c, counts)
        y = Add(x, t)"""
    model = model_of("float[n, 4, 8, 8] x", body, grid=(1, 2, 8, 8), w=(4, 2, 1, 1), ones=[1, 1, 1])
    assert graph_of(model, tmp_path, batch=3).outputs == {"add": (4, 8, 8)}
    model.graph.node[0].input[0], model.graph.initializer[1].dims[:] = "x", (2, 4, 1, 1)  # now it repeats each sample
    assert faults_of(graph_of(model, tmp_path, batch=3)) == [("error", "unsupported-op")]
