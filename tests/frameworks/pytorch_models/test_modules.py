"""Modules as they come: their modes, types and example arguments, and that reading one changes nothing."""

import copy
import dataclasses
import functools
import pickle
import random

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import cnncalc
from cnncalc.analysis.figures import Analysis
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.pytorch.read.reader import read_module
from tests.frameworks.pytorch_models.test_reader import IMAGE, Net, fault_of, graph_of, parameter

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning", "ignore::FutureWarning")


def totals_of(module, shape=IMAGE, **overrides):
    return Analysis(graph_of(module, shape, **overrides)).totals


def test_each_array_and_value_has_its_own_type():
    module = Net(lambda net, x: net.head(net.conv(x).float()), conv=nn.Conv2d(4, 2, 1).half(), head=nn.Linear(12, 3))
    graph = graph_of(module)
    assert [(node.name, node.dtype) for node in graph.nodes] == [
        ("conv", "float16"),
        ("identity", "float32"),
        ("head", "float32"),
    ]
    assert Analysis(graph).totals.weight_bytes == 10 * 2 + 39 * 4
    assert Analysis(pickle.loads(pickle.dumps(graph))).totals == Analysis(graph).totals


def test_frozen_and_unused_parameters_are_told_apart():
    module = Net(lambda net, x: net.b(net.a(x)), a=nn.Linear(12, 3), b=nn.Linear(3, 2), spare=nn.Linear(2, 2))
    module.a.weight.requires_grad_(False)
    totals = totals_of(module)
    assert (totals.params, totals.trainable_params, totals.unused_params) == (39 + 8, 3 + 8, 6)


def with_auxiliary_head(net, x):
    x = net.relu(net.norm(net.conv(x)))
    y = x.clone()
    y += x
    return (y, net.aux(x)) if net.training else y


def test_training_mode_has_auxiliary_heads_and_works_in_place():
    parts = {"conv": nn.Conv2d(4, 2, 1), "norm": nn.BatchNorm2d(2, momentum=None), "relu": nn.ReLU(inplace=True)}
    module = Net(with_auxiliary_head, **parts, aux=nn.Linear(12, 5)).eval()
    graph = graph_of(module, training=True)
    assert [(node.name, node.overwrites) for node in graph.nodes] == [
        ("conv", False),
        ("norm", False),
        ("relu", True),
        ("copy", False),
        ("add", True),
        ("aux", False),
    ]
    assert "aux" not in graph_of(module).needs
    assert (module.training, int(module.norm.num_batches_tracked)) == (False, 0)


@pytest.mark.parametrize("reentrant", [False, True])
def test_no_grad_stops_gradients_and_a_checkpoint_does_not(reentrant):
    def forward(net, x):
        with torch.no_grad():
            x = net.shared(net.teacher(x))
        return checkpoint(net.head, net.shared(x), use_reentrant=reentrant)

    module = Net(forward, teacher=nn.Linear(12, 3), shared=nn.Linear(3, 3), head=nn.Linear(3, 2))
    assert [node.detached for node in graph_of(module, training=True).nodes] == [True, True, False, False]


def test_a_layer_that_is_seldom_dropped_counts():
    module = Net(lambda net, x: x if torch.rand([]) < 0.1 else net.fc(x), fc=nn.Linear(12, 2))
    assert totals_of(module, (12,), training=True).macs == 24
    assert "random" in fault_of(Net(lambda _, x: x if torch.randn(3).sum() > 0 else -x)).message


class Merging(nn.Linear):
    def __init__(self):
        super().__init__(12, 6)
        self.down, self.up, self.merged = parameter(2, 12), parameter(6, 2), False

    def train(self, mode=True):
        if self.merged == mode:
            self.weight.data += (-1 if mode else 1) * (self.up @ self.down)
            self.merged = not mode
        self.up.requires_grad_(mode)
        return super().train(mode)

    def forward(self, x):
        return super().forward(x) if self.merged else super().forward(x) + x @ self.down.T @ self.up.T


def test_evaluation_mode_is_the_modules_own_and_is_undone_exactly():
    module = nn.Sequential(Merging())
    state = copy.deepcopy(module.state_dict())
    graph = graph_of(module, (12,))
    assert (graph.diagnostics, Analysis(graph).totals.macs) == ([], 72)
    assert totals_of(module, (12,), training=True).macs == 72 + 24 + 12
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    assert (module.training, module[0].merged, module[0].up.requires_grad) == (True, False, True)


@functools.lru_cache
def ramp(size):
    return torch.linspace(0, 1, size)


LAST_GRID = None
SEEN = []


def by_global(x):
    global LAST_GRID
    if LAST_GRID is None:
        LAST_GRID = torch.ones(x.shape)
    SEEN.append(x)
    return LAST_GRID


def with_closure():
    kept = None

    def get(x):
        nonlocal kept
        kept = torch.ones_like(x) if kept is None else kept
        return kept

    return get


class Cache:
    shared = None

    def __init__(self):
        self.own = {"grids": {}}

    def __call__(self, x):
        Cache.shared = torch.ones(x.shape) if Cache.shared is None else Cache.shared
        return self.own["grids"].setdefault("first", Cache.shared * random.random())


@pytest.mark.parametrize("cached", [lambda x: ramp(x.size(-1)), by_global, with_closure(), Cache()])
def test_nothing_is_left_in_the_users_caches(cached):
    module = Net(lambda net, x: net.conv(x * cached(x)) * cached(x), conv=nn.Conv2d(4, 4, 1))
    before = len(SEEN), ramp.cache_info().currsize, random.getstate()
    assert cnncalc.analyze(module, input="300").totals.macs == 16 * 300 * 300
    assert before[::2] == (len(SEEN), random.getstate())
    assert ramp.cache_info().currsize <= before[1]
    module(torch.rand(2, 4, 5, 5)).sum().backward()
    assert module.conv.weight.grad.shape == (4, 4, 1, 1)


def test_what_is_meant_for_a_gpu_needs_none():
    def forward(net, x):
        x = x.type(torch.cuda.FloatTensor) + torch.cuda.FloatTensor(12).fill_(1)
        return net.conv(x.cuda() + torch.ones(12, device="cuda:0") + torch.ones(12).to(torch.device("cuda")))

    assert totals_of(Net(forward, conv=nn.Conv2d(4, 2, 1))).macs == 8 * 120


def small():
    return nn.Sequential(nn.Conv2d(4, 2, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(40, 3))


SMALL = (72 + 2 + 120 + 3, 72 * 80 + 120)


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
def test_a_frozen_script_keeps_its_parameters():
    totals = totals_of(torch.jit.freeze(torch.jit.script(small().eval())))
    assert (totals.params, totals.macs, totals.trainable_params) == (*SMALL, 0)


@pytest.mark.parametrize("version", [0, 1])
def test_quantisation_aware_and_int8_modules(version):
    quantization = pytest.importorskip("torch.ao.quantization")
    module = nn.Sequential(quantization.QuantStub(), *small(), quantization.DeQuantStub())
    module.qconfig = quantization.get_default_qat_qconfig(torch.backends.quantized.engine, version)
    prepared = quantization.prepare_qat(quantization.fuse_modules_qat(module, [["1", "2"]]))
    assert totals_of(prepared)[:3:2] == totals_of(prepared, training=True)[:3:2] == SMALL
    prepared(torch.rand(1, *IMAGE))
    graph = graph_of(quantization.convert(prepared.eval()))
    assert Analysis(graph).totals[:3:2] == SMALL
    conv = graph.node("1")
    assert (conv.dtype, conv.arrays["weight"].dtype, conv.arrays["bias"].dtype) == ("uint8", "int8", "float32")


@dataclasses.dataclass
class Batch:
    images: list
    extra: dict


class Conditioned(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.time, self.deep = nn.Conv2d(3, 4, 1), nn.Embedding(10, 4), nn.Conv2d(4, 2, 1)

    def forward(self, batch, step, *, deep=False):
        x = self.conv(batch.images[0] - batch.images[1]) * batch.extra["mask"] + self.time(step)[:, :, None, None]
        return self.deep(x) if deep else x


@pytest.mark.parametrize("rows", [1, 8])
def test_example_arguments(rows):
    batch = Batch([torch.rand(rows, 3, 6, 6)] * 2, {"mask": torch.ones(rows, 1, 6, 6, dtype=torch.bool)})
    model = (Conditioned(), (batch, torch.ones(rows, dtype=torch.long)), {"deep": True})
    graph = read_module(model).build(Overrides())
    assert [tuple(value) for value in graph.input_values] == [
        ("batch_images_0", (3, 6, 6), "float32"),
        ("batch_images_1", (3, 6, 6), "float32"),
        ("batch_extra_mask", (1, 6, 6), "bool"),
        ("step", (1,), "int64"),
    ]
    assert cnncalc.analyze(model).totals.macs == 36 * (12 + 8)
    assert cnncalc.analyze(model[:2], input=10).totals.macs == 100 * 12
    assert batch.images[0].sum() > 0


def test_an_image_of_bytes_is_not_taken_for_a_quantised_one():
    model = Net(lambda _, x: x * 0.5), (torch.zeros(1, 3, 4, 4, dtype=torch.uint8),)
    assert read_module(model).build(Overrides()).nodes[-1].dtype == "float32"


def test_an_example_with_its_steps_first_is_read_as_given():
    module = nn.Transformer(8, 2, 1, 1, 16)
    mask = nn.Transformer.generate_square_subsequent_mask(3)
    totals = cnncalc.analyze((module, (torch.rand(5, 1, 8), torch.rand(3, 1, 8)), {"tgt_mask": mask})).totals
    encoder, decoder = 5 * (4 * 64 + 256) + 2 * 25 * 8, 3 * (6 * 64 + 256) + 5 * 2 * 64 + 2 * (9 + 15) * 8
    assert totals.macs == encoder + decoder


def test_a_tuple_that_is_no_example_is_refused():
    with pytest.raises(UsageError, match=r"\(module, args, kwargs\)"):
        cnncalc.analyze((small(), (), 3))


def detect(net, images):
    batch = images[0].new_zeros(len(images), 4, 12, 12)
    for slot, image in zip(batch, images, strict=True):
        slot[:, :10].copy_(image)
    scores, boxes = net.head(net.body(batch))
    return [each[score[0] > 0] for each, score in zip(boxes.movedim(1, -1), scores, strict=True)]


def test_a_detector_is_read_up_to_both_branches_of_its_head():
    head = Net(lambda net, x: (net.scores(x), net.boxes(x)), scores=nn.Conv2d(2, 1, 1), boxes=nn.Conv2d(2, 4, 1))
    module = Net(detect, body=nn.Conv2d(4, 2, 1), head=head)
    assert "`--until head`" in fault_of(module).help
    graph = graph_of(module, until="head")
    assert graph.outputs == {"head.scores": (1, 12, 12), "head.boxes": (4, 12, 12)}
    assert Analysis(graph).totals.macs == 144 * (8 + 2 + 8)


def test_an_old_pytorch_gets_a_message(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.5.1+cpu")
    with pytest.raises(UsageError, match=r"needs PyTorch 2\.6 or later, and this is 2\.5\.1"):
        graph_of(small())
