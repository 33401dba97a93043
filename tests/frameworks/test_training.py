"""Training memory, against what autograd saves and what PyTorch's `MemTracker` finds."""

import ast
import weakref
from itertools import islice
from unittest.mock import patch

import pytest
import torch
from torch import nn
from torch.distributed._tools.mem_tracker import MemTracker
from torch.nn import functional

import cnncalc
from cnncalc import layers
from cnncalc.analysis.memory.training import measure
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.memory_settings import MemorySettings
from cnncalc.formats.pytorch.write.writer import write
from cnncalc.graph import Builder
from tests.frameworks import trained_modules
from tests.frameworks.trained_modules import MODULES, Checkpointed, Detached, double_conv
from tests.support import spec
from tests.verification.backend.samples import LAYER_CLASSES, samples


def as_on_a_gpu(function):
    """The CPU's dropout keeps a mask of floats."""
    plain = functional.dropout

    def dropout(x, p=0.5, training=True, inplace=False):
        return torch.native_dropout(x, p, True)[0] if p and training and not inplace else plain(x, p, training, inplace)

    return patch.object(functional, "dropout", dropout)(function)


def loss_of(outputs):
    return sum(each.sum() for each in (outputs if isinstance(outputs, tuple) else [outputs]) if each.requires_grad)


class Saved:
    def __init__(self, tensor):
        self.tensor = tensor.detach()


@as_on_a_gpu
def saved_bytes(module, inputs):
    """What autograd still holds after the forward pass."""
    alive = weakref.WeakSet()

    def pack(tensor):
        alive.add(saved := Saved(tensor))
        return saved

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda saved: saved.tensor):
        _outputs = module(*inputs)
    held = {each.untyped_storage().data_ptr() for each in (*module.parameters(), *module.buffers())}
    sizes = {each.tensor.untyped_storage().data_ptr(): each.tensor.untyped_storage().nbytes() for each in alive}
    return sum(size for address, size in sizes.items() if address not in held)


class Tracker(MemTracker):
    def _track_module_params_and_buffers(self, module, install_grad_hooks=True):
        """It would put a hook on frozen parameters too, which is an error."""
        is_trained = all(each.requires_grad for each in module.parameters())
        return super()._track_module_params_and_buffers(module, install_grad_hooks and is_trained)


@as_on_a_gpu
def peak_bytes(module, inputs, optimizer):
    """Of the second step."""

    def step():
        loss_of(module(*inputs)).backward()
        optimizer.step()
        optimizer.zero_grad()

    step()
    tracker = Tracker()
    tracker.track_external(module, optimizer, *inputs)
    with tracker:
        step()
    return sum(each["Total"] for each in tracker.get_tracker_snapshot("peak").values())


def between_scales(graph):
    """The graph's one layer, with something to train on each side of it. Codes need no gradient."""
    node, builder = graph.nodes[0], Builder("net", "net")
    sources = [builder.add_input(name, graph.inputs[name]) for name in node.sources]
    for place, source in enumerate(() if node.layer.type_name == "embedding" else sources):
        builder.add(f"before{place}", layers.Scale(per_channel=False), (source,))
        sources[place] = f"before{place}"
    like = node.like and builder.add_input(node.like, graph.inputs[node.like])
    builder.add("layer", node.layer, tuple(sources), like=like)
    builder.add("after", layers.Scale(per_channel=False), ("layer",))
    return builder.finish(["after"], 3)


def is_comparable(node):
    """Not where PyTorch lacks the operation, and the figure depends on how one spells it."""
    layer, given = node.layer, node.layer.given()
    is_uneven = any(axis.before != axis.after for shape in node.input_shapes[:1] for axis in layer.windows(shape))
    return not (
        (is_uneven and layer.type_name in ("avgpool", "conv_transpose"))
        or given.get("step", 1) < 0
        or (given.get("op") == "prod" and layer.axes[1:])
        or (layer.type_name == "constant" and layer.kind == "fixed")
        or (layer.type_name == "groupnorm" and layer.shifts and not layer.scales)  # its backward pass fails
    )


def sequences(kind, **arguments):
    recurrent = kind(6, 10, batch_first=True, **arguments)
    return lambda x: recurrent(x.transpose(1, 2))[0].transpose(1, 2), [recurrent]


def conv_lstm():
    from_input, from_state = nn.Conv1d(6, 12, 3, padding=1), nn.Conv1d(3, 12, 3, padding=1, bias=False)

    def forward(x):
        hidden = cell = torch.zeros(len(x), 3, x.shape[-1])
        for frame in x.unbind(2):
            new, keep, value, give = (from_input(frame) + from_state(hidden)).chunk(4, 1)
            cell = keep.sigmoid() * cell + new.sigmoid() * value.tanh()
            hidden = give.sigmoid() * cell.tanh()
        return hidden

    return forward, [from_input, from_state]


PAIR = "from: [scale1, scale1]"
# For the layers that no generated code stands for: an input, spec items, and the same as a function and its modules.
BY_HAND = {
    "rnn": ("6x20", ["rnn: {units: 10, return_sequences: true}"], lambda: sequences(nn.RNN)),
    "gru": (
        "6x20",
        ["gru: {units: 10, return_sequences: true, num_layers: 2}"],
        lambda: sequences(nn.GRU, num_layers=2),
    ),
    "lstm": (
        "6x20",
        ["lstm: {units: 10, return_sequences: true, bidirectional: true}"],
        lambda: sequences(nn.LSTM, bidirectional=True),
    ),
    "conv_lstm": ("6x8x20", ["conv_lstm: {filters: 3, kernel: 3, padding: 1}"], conv_lstm),
    "binary": ("6x20", [f"binary: {{op: atan2, {PAIR}}}"], lambda: (lambda x: torch.atan2(x, x), [])),
    "where": (
        "6x20",
        [f"binary: {{op: less, {PAIR}}}", "where: [previous, scale1, scale1]"],
        lambda: (lambda x: torch.where(x.lt(x), x, x), []),
    ),
    "operator": ("6x20", ["operator: {op: sort, length: 20}"], lambda: (lambda x: x.sort().values, [])),
}
GENERATED = [each for each in LAYER_CLASSES if each.type_name not in (*BY_HAND, "custom")]


def assert_agrees(graph, module, inputs):
    """A peak that is too low would say "fits" wrongly, so it has less room than one that is too high."""
    totals, node = measure(graph, MemorySettings("sgd")).totals, graph.nodes[-2]
    saved, peak = saved_bytes(module, inputs), peak_bytes(module, inputs, torch.optim.SGD(module.parameters(), 0))
    is_estimate = node.layer.backward(node.input_shapes, node.shape).estimated
    assert saved <= totals["saved_bytes"] <= saved * (2.5 if is_estimate else 1), (node.layer, node.input_shapes)
    assert 0.97 * peak - 100 <= totals["peak_bytes"] <= (2.5 if is_estimate else 1.35) * peak + 100, node.layer


@pytest.mark.parametrize("layer_class", GENERATED, ids=lambda each: each.type_name)
def test_a_layer_keeps_what_autograd_does(layer_class):
    compared = 0
    comparable = (each for each in samples(layer_class, 200, longest=12) if is_comparable(each.nodes[0]))
    for graph in map(between_scales, islice(comparable, 50 if "op" in layer_class.arguments else 8)):
        try:
            source, namespace = write(graph), {}
        except ModelError:
            continue
        exec(source, namespace)
        module = namespace[ast.parse(source).body[-1].name]()
        inputs = [torch.rand(graph.batch, *shape) + 0.5 for shape in graph.inputs.values()]
        assert_agrees(
            graph, module, [each.mul(0).long() for each in inputs] if layer_class is layers.Embedding else inputs
        )
        compared += 1
    assert compared >= 4


class BetweenScales(nn.Module):
    def __init__(self, function, modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)
        self.before, self.after = nn.Parameter(torch.ones(1)), nn.Parameter(torch.ones(1))

    def forward(self, x):
        return self.function(x * self.before) * self.after


@pytest.mark.parametrize("name", BY_HAND)
def test_a_layer_without_generated_code_keeps_what_autograd_does(name):
    (shape, items, make), scale = BY_HAND[name], "scale: {per_channel: false}"
    model = cnncalc.loads(spec(shape, scale, *items, scale, top="layout: channels_first\nbatch: 3"))
    module = BetweenScales(*make())
    # Only a module says that its mask is of single bytes.
    graph = (cnncalc.analyze(module, input=(6, 20), batch=3) if name == "where" else cnncalc.analyze(model)).graph
    with torch.backends.mkldnn.flags(enabled=False):  # its kernels keep a workspace of their own
        assert_agrees(graph, module, [torch.rand(3, *shape) for shape in graph.inputs.values()])


@pytest.mark.parametrize("make", MODULES, ids=lambda each: each.__name__)
def test_a_modules_peak_is_the_trackers(make):
    module, inputs = make().eval(), [torch.rand(4, *MODULES[make])]
    totals = cnncalc.memory(module, "training", input=MODULES[make], batch=4).totals
    optimizer = torch.optim.Adam(module.train().parameters(), foreach=True)  # as on a GPU
    assert totals["saved_bytes"] == pytest.approx(saved_bytes(module, inputs), rel=0.005)
    assert totals["peak_bytes"] == pytest.approx(peak_bytes(module, inputs, optimizer), rel=0.03)


@pytest.mark.parametrize("name", ["WaveNet", "ListOfFeatures", "KeepsItsFeatures", "SpectralCritic"])
def test_source_text_has_the_peak_of_a_run(name, capsys):
    make = getattr(trained_modules, name)
    text = f"{trained_modules.__file__}:{name}"
    read, run = (cnncalc.memory(each, "training", input=MODULES[make], batch=4).totals for each in (text, make()))
    assert read["peak_bytes"] == pytest.approx(run["peak_bytes"], rel=0.03)
    assert "is run" not in capsys.readouterr().err


def test_explain_names_a_computed_weight():
    module = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 8, 3)))
    explained = " ".join(str(cnncalc.explain(module, input=(4, 16))).split())
    assert "It keeps its input and what it computes from its weights." in explained


def test_what_autocast_keeps():
    """For these layers, the CPU's rules are the GPU's."""
    module = nn.Sequential(
        double_conv(3, 8), nn.MaxPool2d(2), nn.Conv2d(8, 4, 3), nn.GELU(), nn.Flatten(), nn.Linear(400, 9)
    )
    totals = cnncalc.memory(module, "training", input=(3, 24, 24), batch=4, amp=True).totals
    with torch.autocast("cpu", torch.bfloat16):
        assert totals["saved_bytes"] == saved_bytes(module, [torch.rand(4, 3, 24, 24)])


def test_what_is_detached_keeps_nothing_for_long():
    totals = cnncalc.memory(Detached(), "training", input=(3, 48, 48), batch=4).totals
    assert totals["saved_bytes"] == saved_bytes(Detached(), [torch.rand(4, 3, 48, 48)])
    assert totals["gradient_bytes"] == 4 * sum(each.numel() for each in Detached().head.parameters())


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_is_not_taken_for_a_part_without_gradients(reentrant):
    module = Checkpointed()
    module.reentrant = reentrant
    totals = cnncalc.memory(module, "training", input=(3, 48, 48)).totals
    assert totals["gradient_bytes"] == 4 * sum(each.numel() for each in module.parameters())
    assert torch.is_grad_enabled()
