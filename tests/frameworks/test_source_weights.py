"""Widths, frozen and shared weights, and mistakes: a program's text against running it."""

import pytest
import torch

from cnncalc.analysis import Analysis
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_module
from tests.source_support import read, small_keras_net, small_net

SIZE = (3, 8, 8)


def model_of(text):
    exec(text, names := {})
    return names["model"]


def widths(graph):
    return [(node.dtype, [each[1:] for each in node.arrays.values()]) for node in graph.nodes]


def check_against_pytorch(text):
    graph, model = read(text, SIZE, "model"), model_of(text).eval()
    traced = open_module(model).build(Overrides({None: SIZE}))
    assert (widths(graph), Analysis(graph).totals) == (widths(traced), Analysis(traced).totals)
    output = model(torch.zeros(2, *SIZE, dtype=model.body[0].weight.dtype))
    assert graph.values[graph.output_names[0]].dtype == str(output.dtype).removeprefix("torch.")
    arrays = {each.key: each for node in graph.nodes for each in node.arrays.values()}.values()
    ours = [(each.size, each.dtype, each.trainable) for each in (*arrays, *graph.unused_arrays) if each.role == "param"]
    theirs = [(each.numel(), str(each.dtype)[6:], each.requires_grad) for each in model.parameters()]
    assert sorted(ours) == sorted(theirs)


@pytest.mark.parametrize(
    "script",
    [
        "model.half()",
        "model.to('cpu', torch.bfloat16)",
        "model.type(torch.DoubleTensor)",
        "model.type('torch.HalfTensor')",
        "model.half()\nfor m in model.modules():\n    if isinstance(m, nn.BatchNorm2d): m.float()",
        "for p in [*model.parameters(), *model.buffers()]: p.data = p.data.to(torch.bfloat16)",
        "model.half().requires_grad_(False)\nnn.utils.weight_norm(model.conv)",
        "for name, p in model.named_parameters(prefix='net'): p.requires_grad = name.startswith('net.fc')",
        "for child in list(model.children())[:-1]: child.requires_grad_(False)",
        "for p in list(model.parameters())[:-1]: p.requires_grad = False",
        "for p in itertools.islice(model.parameters(), 3): p.requires_grad = False",
        "for p in model.parameters(): p.data.requires_grad = False",
        "for p in model.conv.parameters(): p.detach_()",
        "model.get_parameter('fc.weight').requires_grad = False",
        "model.requires_grad = False",
        "copy.deepcopy(model).half().requires_grad_(False)",
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_script_that_converts_or_freezes(script):
    check_against_pytorch(small_net(script))


@pytest.mark.parametrize(
    "forward",
    [
        "y.type(torch.LongTensor)",
        "y.to(float)",
        "y.half() * torch.tensor(2.0)",
        "y.half() + y.bfloat16()",
        "y.half() + torch.eye(8, dtype=torch.half) + torch.linspace(0, 1, 8, dtype=torch.half)",
        "y.half() + torch.arange(8).half() * 2.0",
        "y.half().add_(y)",
        "y.half().softmax(1, torch.float32)",
        "y.byte() / 255",
        "(y > 0).sum(1)",
        "torch.where(y > 0, 1, 0)",
        "y + torch.from_numpy(np.arange(8) / 2)",
        "y + torch.from_numpy(np.arange(8).astype(np.float32))",
        "self.conv(y)",
        "y.permute(0, 2, 3, 1).view(len(y), 64, 4)",
        "y.permute(0, 2, 3, 1).contiguous().view(len(y), -1)",
        "y.transpose(1, 3).transpose(3, 1).view(len(y), -1)",
        "y.mean((2, 3), keepdim=True).transpose(1, 3).view(len(y), -1)",
        "F.relu(y.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).view(len(y), -1)",
    ],
)
def test_an_operation_that_changes_the_width_or_the_layout(forward):
    check_against_pytorch(small_net(forward=forward))


@pytest.mark.parametrize(
    ("init", "forward"),
    [
        ("self.b = copy.deepcopy(self.conv); self.b.weight = self.conv.weight", "self.b(y)"),
        ("self.b = nn.Conv2d(4, 4, 1, dtype=torch.bfloat16)", "self.b(y.to(self.b.weight.dtype))"),
        ("self.b = nn.LazyConv2d(4, 1); self.b.weight.requires_grad = False", "self.b(y)"),
        ("self.b = nn.Embedding.from_pretrained(torch.zeros(5, 2))", "self.b((y > 0).long())"),
        ("self.b = nn.ParameterList([torch.ones(1)])", "y * self.b[0]"),
        ("self.b = nn.Parameter(torch.ones(1)).half()", "y * self.b"),
        ("self.b = nn.Buffer(torch.ones(8)); self.register_buffer('c', self.b)", "(y - self.b) / self.c"),
        ("self.register_buffer('b', torch.tensor([True] * 8))", "y * self.b"),
        ("self.register_buffer('b', torch.sin(torch.arange(8)))", "y + self.b"),
        ("self.register_buffer('b', torch.full((8,), 1))", "y + self.b"),
        (
            "self.b = nn.MultiheadAttention(8, 2, dtype=torch.float64)",
            "self.b(*[y.double()[:, 0].transpose(0, 1)] * 3, None, False)[0]",
        ),
    ],
)
def test_arrays_that_are_tied_frozen_or_kept_as_buffers(init, forward):
    check_against_pytorch(small_net(forward=forward, init=init))


@pytest.mark.parametrize("context", ["torch.autocast('cpu')", "torch.autocast(x.device.type, torch.float16)"])
def test_autocast(context):
    block = f"with {context}: return self.fc(self.conv(self.body(x)).flatten(1))"
    check_against_pytorch(small_net().replace("y = self.conv(self.body(x))", block))


def test_a_layer_in_a_plain_list_counts_as_in_a_trace():
    text = small_net(forward="self.b[0](y)", init="self.b = [nn.Conv2d(4, 2, 1)]")
    traced = open_module(model_of(text)).build(Overrides({None: SIZE}))
    assert Analysis(read(text, SIZE)).totals == Analysis(traced).totals


@pytest.mark.parametrize(
    "forward",
    [
        "y.permute(0, 2, 3, 1).view(len(y), -1)",
        "y.transpose(2, 3).view(len(y), -1)",
        "y.view(len(y), 256 / 2, 2)",
        "F.interpolate(y, size=y.size(2) / 2)",
        "F.interpolate(y, scale_factor=2, align_corners=True)",
        "F.max_pool2d(y, 2.0)",
        "F.pad(y, (1.0, 1.0))",
        "F.pad(y, (1, 1), 'reflect')",
        "F.flatten(y, 1)",
        "torch.leaky_relu(y)",
        "y.interpolate(4)",
        "y.softmax()",
        "y[:, ::-1]",
        "y[:, :1].add_(y)",
        "y.repeat(2, 2)",
        "torch.bmm(y, y)",
        "F.affine_grid(y[:, 0, :2, :2], y.shape)",
        "self.conv(y.double())",
        "nn.Dropout(2)(y)",
        "nn.LeakyReLU(None)(y)",
        "nn.ConvTranspose2d(4, 4, 3, padding_mode='reflect')(y)",
        "nn.InstanceNorm2d(4)(y[..., :1, :1])",
    ],
)
def test_what_pytorch_rejects_gets_an_error_with_its_line(forward):
    text = small_net(forward=forward)
    with pytest.raises((RuntimeError, TypeError, ValueError, AttributeError)):
        model_of(text)(torch.zeros(2, *SIZE))
    fault = read(text, SIZE).diagnostics[0]
    assert (fault.severity, fault.line in (10, 14)) == ("error", True)


@pytest.mark.parametrize(
    "script",
    ["model.to(torch.int8)", "model.fc.bias = torch.ones(10)", "model.fc.bias = nn.Parameter(torch.arange(10))"],
)
def test_a_change_that_pytorch_rejects(script):
    with pytest.raises((RuntimeError, TypeError)):
        model_of(small_net(script))
    fault = read(small_net(script), SIZE).diagnostics[0]
    assert (fault.severity, fault.line) == ("error", 16)


@pytest.fixture
def keras():
    import keras

    keras.backend.clear_session()
    yield keras
    keras.config.set_floatx("float32")
    keras.backend.clear_session()


MIXED = "keras.mixed_precision.set_global_policy('mixed_float16')"
SCALE = """
class Scale(layers.Layer):
    def build(self, shape):
        self.gain, self.spare = self.add_weight(shape=shape[-1:]), self.add_weight(shape=(3,), dtype='float32')
    def call(self, x):
        return x * self.gain + ops.cast(x > 0, x.dtype)
"""


@pytest.mark.parametrize(
    "parts",
    [
        {"before": MIXED, "head": "layers.Dense(5, dtype='float32')(y)"},
        {"before": "keras.mixed_precision.set_dtype_policy(policy=keras.DTypePolicy('bfloat16'))"},
        {"before": "keras.backend.set_floatx('float16')"},
        {"before": "layers.Dense(1); keras.backend.set_floatx('float16')"},
        {"before": f"{MIXED}; keras.backend.set_floatx('float32')"},
        {"before": f"{MIXED}; keras.backend.clear_session()"},
        {"before": MIXED + SCALE, "head": "Scale()(y)"},
        {"before": SCALE, "head": "Scale(dtype='float16', trainable=False)(y)"},
        {"script": "base.trainable = False\nfor layer in base.layers[-1:]: layer.trainable = True"},
        {"script": "for layer in model.layers: layer.trainable = hasattr(layer, 'layers')"},
        {"script": "model = keras.Sequential([keras.Input((8, 8, 3)), model], False)"},
        {"head": "layers.TimeDistributed(layers.Dense(2), trainable=False)(y)"},
        {"head": "layers.TimeDistributed(layers.Dense(2, trainable=False))(y)", "script": "model.trainable = True"},
    ],
    ids=lambda parts: " ".join(parts.values())[-60:],
)
def test_keras_policies_and_freezing(parts, keras):
    text = small_keras_net(**parts)
    graph, model = read(text, name="model"), model_of(text)
    arrays = {each.key: each for node in graph.nodes for each in node.arrays.values()}.values()
    ours = [(each.size, each.dtype) for each in (*arrays, *graph.unused_arrays) if each.role != "fixed"]
    assert sorted(ours) == sorted((each.value.numel(), each.dtype) for each in model.weights)
    used = [each for each in model.trainable_weights if each.shape != (3,)]
    assert Analysis(graph).totals.trainable_params == sum(each.value.numel() for each in used)
    output = model(torch.zeros(2, 8, 8, 3))
    assert (graph.input_values[0].dtype, graph.nodes[-1].dtype) == (model.inputs[0].dtype, str(output.dtype)[6:])


def test_a_built_keras_model_that_is_never_called_is_unused(keras):
    own = """
class Pair(keras.Model):
    def __init__(self):
        super().__init__()
        self.base, self.critic = base, keras.Sequential([keras.Input((3,)), layers.Dense(9), layers.Dense(1)])
    def call(self, x):
        return self.base(x)
model = Pair()"""
    text = small_keras_net(script=own)
    totals = Analysis(read(text, "8x8x3", "model")).totals
    assert totals.unused_params == model_of(text).critic.count_params()


def test_an_activation_that_is_set_on_a_built_keras_layer(keras):
    text = small_keras_net(script="model.layers[-1].activation = keras.activations.softmax")
    assert Analysis(read(text, name="model")).totals == Analysis(open_module(model_of(text)).build(Overrides())).totals


@pytest.mark.parametrize(
    "head",
    [
        "layers.Concatenate()(y, y)",
        "layers.Conv2D(2, 3, strides=2, dilation_rate=2)(y)",
        "layers.Conv2D(2, 3, padding='causal')(y)",
        "layers.Conv2D(2, (3, 3, 3))(y)",
        "layers.Dropout(2)(y)",
        "layers.Dense(None)(y)",
        "layers.MultiHeadAttention(2, 2, dropout=2)(y, y)",
    ],
)
def test_what_keras_rejects_gets_an_error_with_its_line(head, keras):
    with pytest.raises((TypeError, ValueError)):
        model_of(small_keras_net(head=head))
    fault = read(small_keras_net(head=head), name="model").diagnostics[0]
    assert (fault.severity, fault.line) == ("error", 7)
