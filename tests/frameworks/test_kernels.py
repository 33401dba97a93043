"""Every kernel's values against PyTorch's, on the same inputs and weights."""

from functools import reduce
from math import ceil, prod

import numpy as np
import pytest
import torch
from torch.nn import functional

from cnncalc import layers
from cnncalc.verification.backend import ForwardPass
from tests.verification.backend.samples import (
    LAYER_CLASSES,
    RecordedWeights,
    graph_of,
    random_inputs,
    run_layer,
    samples,
    shrink_blocks,
)


def per_axis(values, x):
    return tuple(values) * (x.dim() - 2) if len(values) == 1 else tuple(values)


def ranked(name, x):
    return getattr(functional, f"{name}{x.dim() - 2}d")


def pad(x, pairs, mode="constant", value=None):
    return functional.pad(x, [amount for pair in reversed(pairs) for amount in pair], mode, value)


def padding_of(layer, x, stride, dilation):
    """Words as TensorFlow's documentation defines them."""
    if not isinstance(layer.padding, str):
        return per_axis(layer.padding, x)
    pairs = []
    for size, *steps in zip(
        x.shape[2:], *(per_axis(each, x) for each in (layer.kernel, stride, dilation)), strict=True
    ):
        kernel, step, gap = steps
        total = max((ceil(size / step) - 1) * step + (kernel - 1) * gap + 1 - size, 0)
        words = {"valid": (0, 0), "same": (total // 2, total - total // 2), "causal": ((kernel - 1) * gap, 0)}
        pairs.append(words[layer.padding])
    return pairs


def convolve(layer, x, weight, bias, groups):
    padded = pad(x, padding_of(layer, x, layer.stride, layer.dilation))
    return ranked("conv", x)(padded, weight, bias, per_axis(layer.stride, x), 0, per_axis(layer.dilation, x), groups)


def separable_conv(layer, x, depthwise, pointwise, bias=None):
    return ranked("conv", x)(convolve(layer, x, depthwise, None, x.shape[1]), pointwise, bias)


def locally_connected(layer, x, weight, bias=0):
    window = weight.shape[x.dim() - 1 :]
    picks = torch.eye(prod(window), dtype=x.dtype).reshape(-1, *window)
    patches = convolve(layer, x, picks, None, 1)
    return torch.einsum("nt...,k...t->nk...", patches, weight.flatten(x.dim() - 1)) + bias


def conv_transpose(layer, x, weight, bias=None):
    stride, dilation, extras = (per_axis(each, x) for each in (layer.stride, layer.dilation, layer.output_padding))
    if not isinstance(layer.padding, str) and all(before == after for before, after in layer.padding):
        padding = [before for before, _ in per_axis(layer.padding, x)]
        return ranked("conv_transpose", x)(x, weight, bias, stride, padding, extras, layer.groups, dilation)
    full = ranked("conv_transpose", x)(x, weight, None, stride, 0, 0, layer.groups, dilation)
    changes = []
    for axis, (size, step, extra) in enumerate(zip(x.shape[2:], stride, extras, strict=True)):
        surplus = full.shape[axis + 2] - size * step
        if layer.padding == "valid":
            changes.append((0, extra or max(-surplus, 0)))
        elif isinstance(layer.padding, str):
            before = max(surplus, 0) // 2 if layer.padding == "same" else 0
            changes.append((-before, before - surplus))
        else:
            before, after = per_axis(layer.padding, x)[axis]
            changes.append((-before, extra - after))
    result = pad(pad(full, [(0, max(after, 0)) for _, after in changes]), [(b, min(a, 0)) for b, a in changes])
    return result if bias is None else result + bias.reshape(-1, *[1] * len(stride))


def pool(layer, x, function, dilation, fill):
    """PyTorch pads evenly and by at most half the kernel; other padding is added beforehand."""
    kernel, stride = per_axis(layer.kernel, x), per_axis(layer.stride or layer.kernel, x)
    pairs = padding_of(layer, x, stride, dilation)
    fits = all(size >= taps for size, taps in zip(x.shape[2:], kernel, strict=True))
    if fits and all(before == after <= taps // 2 for (before, after), taps in zip(pairs, kernel, strict=True)):
        return function(x, kernel, stride, [before for before, _ in pairs], None)
    # Room for a last window that hangs over the end; those that start past the input are then dropped.
    spare = [(0, (step - 1) * layer.ceil_mode) for step in stride]
    real, padded = pad(pad(torch.ones_like(x), pairs), spare), pad(torch.ones_like(pad(x, pairs)), spare)
    result = function(pad(pad(x, pairs, value=fill), spare, value=fill), kernel, stride, 0, (real, padded))
    counts = [ceil((size + before) / step) for size, (before, _), step in zip(x.shape[2:], pairs, stride, strict=True)]
    return result[(..., *map(slice, counts))]


def maxpool(layer, x):
    def function(x, kernel, stride, padding, masks):
        return ranked("max_pool", x)(
            x, kernel, stride, padding, per_axis(layer.dilation, x), layer.ceil_mode and not masks
        )

    return pool(layer, x, function, layer.dilation, -torch.inf)


def avgpool(layer, x):
    def function(x, kernel, stride, padding, masks):
        average = ranked("avg_pool", x)
        if masks:
            return average(x, kernel, stride) / average(masks[layer.averages_padding], kernel, stride)
        return average(x, kernel, stride, padding, layer.ceil_mode, layer.averages_padding)

    return pool(layer, x, function, (1,), 0)


def batchnorm(layer, x, weight=None, bias=None, running_mean=None, running_var=None):
    return torch.batch_norm(x, weight, bias, running_mean, running_var, running_var is None, 0, layer.eps, False)


def instancenorm(layer, x, weight=None, bias=None, running_mean=None, running_var=None):
    return torch.instance_norm(x, weight, bias, running_mean, running_var, running_var is None, 0, layer.eps, False)


def layernorm(layer, x, weight=None, bias=None):
    axes, ends = sorted(axis + 1 for axis in layer.axes), list(range(-len(layer.axes), 0))
    moved = x.movedim(axes, ends)
    return functional.layer_norm(moved, moved.shape[ends[0] :], weight, bias, layer.eps).movedim(ends, axes)


def lrn(layer, x):
    flat = x.reshape(*x.shape[:2], -1)
    return functional.local_response_norm(flat, layer.size, layer.alpha, layer.beta, layer.offset).reshape(x.shape)


def factor(layer, x, weight):
    return weight.reshape([size if axis in layer.varies_along else 1 for axis, size in enumerate(x.shape[1:])])


def dense(layer, x, weight, bias=None):
    axis = (layer.axis or 0) + 1
    return functional.linear(x.movedim(axis, -1), weight, bias).movedim(-1, axis)


def in_layout(layer, function, *tensors):
    if layer.layout == "channels_first":
        return function(*tensors)
    return function(*(x.movedim(1, -1) for x in tensors)).movedim(-1, 1)


def reshape(layer, x):
    shape = layer.shape if layer.layout == "channels_first" else (*layer.shape[1:], layer.shape[0])
    return in_layout(layer, lambda x: x.reshape(len(x), *shape), x)


def matmul(layer, left, right):
    def each_sample(left, right):
        return torch.stack([torch.atleast_1d(a @ b) for a, b in zip(left, right, strict=True)])

    return in_layout(layer, each_sample, left, right)


def pixel_shuffle(layer, x):
    if x.dim() == 4:
        return functional.pixel_shuffle(x, layer.factor)
    picks, groups = shuffle_picks(layer, x), x.shape[1] // layer.factor ** (x.dim() - 2)
    return ranked("conv_transpose", x)(x, torch.cat([picks] * groups), stride=layer.factor, groups=groups)


def pixel_unshuffle(layer, x):
    if x.dim() == 4:
        return functional.pixel_unshuffle(x, layer.factor)
    return ranked("conv", x)(
        x, torch.cat([shuffle_picks(layer, x)] * x.shape[1]), stride=layer.factor, groups=x.shape[1]
    )


def shuffle_picks(layer, x):
    block = [layer.factor] * (x.dim() - 2)
    return torch.eye(prod(block), dtype=x.dtype).reshape(-1, 1, *block)


def border(layer, x, like=None):
    return layer.amounts(tuple(each.shape[1:] for each in (x, like) if each is not None))


def pad_layer(layer, x, like=None):
    mode = {"zeros": "constant", "edge": "replicate"}.get(layer.mode, layer.mode)
    for axis, pair in enumerate(border(layer, x, like), 1):
        moved = x.movedim(axis, -1)
        x = pad(moved.reshape(1, -1, moved.shape[-1]), [pair], mode).reshape(*moved.shape[:-1], -1).movedim(-1, axis)
    return x


def upsample(layer, x, like=None):
    rank = x.dim() - 2
    sizes = like.shape[2:] if like is not None else layer.size and per_axis(layer.size, x)
    scales = layer.scale and [float(each) for each in per_axis(layer.scale, x)]
    if layer.mode == "nearest":
        return functional.interpolate(x, sizes, scales)
    if (layer.mode == "linear" or rank == 2) and not layer.antialias:
        return functional.interpolate(x, sizes, scales, ("", "bi", "tri")[rank - 1] + layer.mode, layer.align_corners)
    for axis in range(rank):  # PyTorch is cubic, and antialiases, in two dimensions only
        moved = x.movedim(axis + 2, -1)
        rows = moved.reshape(1, -1, 1, moved.shape[-1])
        options = {"antialias": True} if layer.antialias else {"align_corners": layer.align_corners}
        rows = functional.interpolate(
            rows, sizes and (1, sizes[axis]), scales and (1.0, scales[axis]), f"bi{layer.mode}", **options
        )
        x = rows.reshape(*moved.shape[:-1], -1).movedim(-1, axis + 2)
    return x


def reduce_layer(layer, x):
    axes = [axis + 1 for axis in layer.axes]
    functions = {
        "max": torch.amax,
        "min": torch.amin,
        "prod": lambda x, axes, keep: reduce(lambda x, axis: x.prod(axis, keep), axes, x),
        "l1": lambda x, axes, keep: torch.linalg.vector_norm(x, 1, axes, keep),
        "l2": lambda x, axes, keep: torch.linalg.vector_norm(x, 2, axes, keep),
        "sum_square": lambda x, axes, keep: x.square().sum(axes, keep),
        "argmax": lambda x, axes, keep: x.argmax(axes[0], keep).float(),
        "argmin": lambda x, axes, keep: x.argmin(axes[0], keep).float(),
    }
    result = (functions.get(layer.op) or getattr(torch, layer.op))(x, axes, True)
    result = result if layer.keepdims else result.squeeze(axes)
    return result if result.dim() > 1 else result[:, None]


def elementwise(function):
    def apply(layer, *tensors):
        rank = max(x.dim() for x in tensors)
        return reduce(function, [x.reshape(*x.shape, *[1] * (rank - x.dim())) for x in tensors])

    return apply


def global_pool(name):
    return lambda layer, x: ranked(name, x)(x, 1) if layer.keepdims else ranked(name, x)(x, 1).flatten(1)


def recurrent(layer, x, *states, **weights):
    """Gives the output, then the last states."""
    sequence = x.movedim(2, 0) if x.ndim > 2 else x[None]
    states = [each.unflatten(1, (len(layer.cells), -1)).movedim(1, 0).contiguous() for each in states]
    is_pytorchs = not isinstance(layer, layers.ConvLstm) and getattr(layer, "reset_after", True)
    run = by_module if is_pytorchs and (layer.nonlinearity == "tanh" or layer.type_name == "rnn") else step_by_step
    outputs, last = run(layer, sequence, states, weights)
    whole = layer.return_sequences and x.ndim > 2
    result = outputs.movedim(0, 2) if whole else torch.cat(list(last[0][-layer.directions :]), 1)
    return result, *(torch.cat(list(each), 1) for each in last)


def by_module(layer, sequence, states, weights):
    options = {"rnn": {"nonlinearity": layer.nonlinearity}, "lstm": {"proj_size": getattr(layer, "projection", 0) or 0}}
    module = getattr(torch.nn, layer.type_name.upper())(
        sequence.shape[2],
        layer.units,
        layer.num_layers,
        bidirectional=layer.bidirectional,
        **options.get(layer.type_name, {}),
    ).requires_grad_(False)
    assert weights.keys() <= module.state_dict().keys()
    module.load_state_dict({name: weights.get(name, 0 * each) for name, each in module.state_dict().items()})
    if layer.type_name != "lstm":
        outputs, hidden = module(sequence, *states)
        return outputs, [hidden]
    states += [torch.zeros(*states[0].shape[:2], layer.units)] if len(states) == 1 else []
    return module(sequence, tuple(states) or None)


def step_by_step(layer, sequence, states, weights):
    """The variants that only Keras has, as its equations give them."""
    squash, last = getattr(torch, layer.nonlinearity), []

    def product(side, cell, x):
        weight, bias = weights[f"weight_{side}_{cell}"], weights.get(f"bias_{side}_{cell}")
        if weight.ndim == 2:
            return torch.nn.functional.linear(x, weight, bias)
        window = layer.convolution if side == "ih" else layers.Conv(filters=1, kernel=layer.kernel, padding="same")
        return convolve(window, x, weight, bias, 1)

    for level in range(layer.num_layers):
        ways = []
        for cell in layer.cells[level * layer.directions :][: layer.directions]:
            steps = [product("ih", cell, x) for x in (sequence.flip(0) if "reverse" in cell else sequence)]
            zeros = [torch.zeros_like(steps[0][:, :width]) for width in (layer.hidden_width, layer.width)]
            h, c = [each[len(last)] for each in states] + zeros[len(states) :]
            outputs = []
            for given in steps:
                if layer.type_name == "gru":
                    (r, z, n), (hr, hz, hn) = given.chunk(3, 1), product("hh", cell, h).chunk(3, 1)
                    r, z = (r + hr).sigmoid(), (z + hz).sigmoid()
                    n = n + (r * hn if layer.reset_after else product("hh", cell, r * h).chunk(3, 1)[2])
                    h = torch.lerp(squash(n), h, z)
                else:
                    i, f, g, o = (given + product("hh", cell, h)).chunk(4, 1)
                    c = f.sigmoid() * c + i.sigmoid() * squash(g)
                    h = o.sigmoid() * squash(c)
                    h = product("hr", cell, h) if f"weight_hr_{cell}" in weights else h
                outputs.append(h)
            ways.append(torch.stack(outputs[::-1] if "reverse" in cell else outputs))
            last.append((h, c))
        sequence = torch.cat(ways, 2)
    return sequence, list(zip(*last, strict=True))[: len(layer.states)]


def binary(layer, *tensors):
    name = f"logical_{layer.op}" if layer.op in ("and", "or", "xor") else "eq" if layer.op == "equal" else layer.op
    return elementwise(getattr(torch, name))(layer, *tensors).float()


def where(layer, *tensors):
    stretched = [elementwise(torch.add)(layer, each, *(0 * other for other in tensors)) for each in tensors]
    return torch.where(stretched[0] != 0, *stretched[1:])


PLAIN = ("relu", "relu6", "selu", "silu", "mish", "softplus", "sigmoid", "hardswish", "tanh")
MERGES = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
REFERENCES = {
    **dict.fromkeys(("rnn", "gru", "lstm", "conv_lstm"), lambda *given, **weights: recurrent(*given, **weights)[0]),
    "binary": binary,
    "where": where,
    **{name: lambda layer, x: getattr(functional, layer.type_name)(x) for name in PLAIN},
    **{name: elementwise(getattr(torch, name)) for name in MERGES},
    "power": elementwise(torch.pow),
    "conv": lambda layer, x, weight, bias=None: convolve(layer, x, weight, bias, layer.groups),
    "depthwise_conv": lambda layer, x, weight, bias=None: convolve(layer, x, weight, bias, x.shape[1]),
    "separable_conv": separable_conv,
    "locally_connected": locally_connected,
    "conv_transpose": conv_transpose,
    "dense": dense,
    "embedding": lambda layer, x, weight: functional.embedding(x.long(), weight).movedim(-1, 1),
    "maxpool": maxpool,
    "avgpool": avgpool,
    "global_avgpool": global_pool("adaptive_avg_pool"),
    "global_maxpool": global_pool("adaptive_max_pool"),
    "adaptive_avgpool": lambda layer, x: ranked("adaptive_avg_pool", x)(x, per_axis(layer.size, x)),
    "adaptive_maxpool": lambda layer, x: ranked("adaptive_max_pool", x)(x, per_axis(layer.size, x)),
    "batchnorm": batchnorm,
    "instancenorm": instancenorm,
    "layernorm": layernorm,
    "groupnorm": lambda layer, x, weight=None, bias=None: torch.group_norm(x, layer.groups, weight, bias, layer.eps),
    "lrn": lrn,
    "leaky_relu": lambda layer, x: functional.leaky_relu(x, layer.slope),
    "elu": lambda layer, x: functional.elu(x, layer.alpha),
    "gelu": lambda layer, x: functional.gelu(x, approximate=layer.approximate),
    "hardsigmoid": lambda layer, x: functional.hardsigmoid(x * 6 * layer.slope),
    "prelu": lambda layer, x, weight: torch.where(x > 0, x, x * factor(layer, x, weight)),
    "scale": lambda layer, x, weight: x * factor(layer, x, weight),
    "softmax": lambda layer, x: x.softmax(layer.axis + 1),
    "log_softmax": lambda layer, x: x.log_softmax(layer.axis + 1),
    "math": lambda layer, x: getattr(functional if layer.op == "softsign" else torch, layer.op)(x),
    "clip": lambda layer, x: x.clamp(layer.min, layer.max),
    "dropout": lambda layer, x: functional.dropout(x, layer.rate, training=False),
    "identity": lambda layer, x: x,
    "flatten": lambda layer, x: in_layout(layer, lambda x: x.flatten(1), x),
    "reshape": reshape,
    "permute": lambda layer, x: x.permute(0, *(axis + 1 for axis in layer.order)),
    "slice": lambda layer, x: x.index_select(layer.axis + 1, torch.tensor(layer.positions(x.shape[1:]))),
    "pixel_shuffle": pixel_shuffle,
    "pixel_unshuffle": pixel_unshuffle,
    "channel_shuffle": lambda layer, x: functional.channel_shuffle(x[..., None].flatten(2), layer.groups).view(x.shape),
    "pad": pad_layer,
    "crop": lambda layer, x, like=None: pad(x, [(-before, -after) for before, after in border(layer, x, like)]),
    "upsample": upsample,
    "concat": lambda layer, *tensors: torch.cat(tensors, layer.axis + 1),
    "matmul": matmul,
    "reduce": reduce_layer,
}


@pytest.mark.parametrize("small_blocks", [False, True])
@pytest.mark.parametrize(
    "layer_class",
    [each for each in LAYER_CLASSES if each is not layers.Constant and not each.opaque],
    ids=lambda each: each.type_name,
)
def test_values_are_pytorchs(layer_class, small_blocks, monkeypatch):
    if small_blocks:
        shrink_blocks(monkeypatch)
    for graph in samples(layer_class, 200):
        layer, inputs = graph.nodes[0].layer, random_inputs(graph)
        if layer_class is layers.Upsample and layer.scale:
            axes = zip(graph.inputs["x0"][1:], graph.nodes[0].shape[1:], layer.scale * 3, strict=False)
            if any(old == new and scale != 1 for old, new, scale in axes):
                continue  # PyTorch copies an axis that keeps its size, whatever the scale
        result, weights = run_layer(graph, inputs)
        # In float32, where PyTorch overflows and rounds as the backend does.
        tensors = [torch.tensor(each) for each in inputs.values()]
        stored = {name: torch.tensor(each.copy()) for name, each in weights.items()}
        expected = REFERENCES[layer.type_name](layer, *tensors, **stored).numpy()
        assert (result.shape, result.dtype) == (expected.shape, np.float32), graph.nodes
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4, err_msg=str(graph.nodes))


@pytest.mark.parametrize("layer_class", [layers.Rnn, layers.Gru, layers.Lstm, layers.ConvLstm])
def test_last_states_are_pytorchs(layer_class):
    for sample in samples(layer_class, 30):
        layer = sample.nodes[0].layer.replace(return_state=True)
        graph = graph_of(layer, *sample.inputs.values(), batch=sample.batch)
        graph = graph._replace(output_names=[value.name for value in graph.nodes[0].outputs])
        inputs, weights = random_inputs(graph), RecordedWeights()
        list(forward := ForwardPass(graph, weights, inputs))
        stored = {name: torch.tensor(each.copy()) for name, each in weights.arrays.items()}
        expected = recurrent(layer, *map(torch.tensor, inputs.values()), **stored)
        for result, wanted in zip(forward.outputs.values(), expected, strict=True):
            np.testing.assert_allclose(result, wanted.numpy(), rtol=1e-4, atol=1e-4)
