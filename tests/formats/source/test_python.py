"""What is followed, what is unknown, and the limits."""

import pytest

from cnncalc.analysis import Analysis
from tests.source_support import NET, outcome, read

OPTION = "p = argparse.ArgumentParser()\np.add_argument('--w', default=6)\nw = p.parse_args().w"


@pytest.mark.parametrize(
    "code",
    [
        "w = int(2.5 * 2) + 2 ** 3 % 3 // 2",
        "w = len('a,b,c'.split(',')) * max([1, 2])",
        "a, *rest = range(7)\nw = rest[-1]",
        "w = sum(n for n in (1, 2, 3, 4) if n % 2 == 0)",
        "w = {'a': 6}.get('b', {k: v for k, v in zip('xy', (6, 7))}['x'])",
        "w = 0\nwhile True:\n    w += 2\n    if w > 5: break",
        "def f(a, *b, c=1, **d): return a + len(b) + c + d['e']\nw = f(1, 0, 0, e=2)",
        "def f():\n    global w\n    w = 6\nf()",
        "try:\n    w = {}['a']\nexcept KeyError:\n    w = 6",
        "match 'b':\n    case 'a': w = 1\n    case 'b' | 'c': w = 6\n    case _: w = 3",
        "steps = iter([5, 6])\nnext(steps)\nw = next(steps)",
        "class A:\n @property\n def w(self): return 3\nclass B(A):\n def f(self): return super().w * 2\nw = B().f()",
        "import enum\nclass Size(enum.Enum):\n    S = 6\nw = Size(6).value",
        "w = int((np.array([2, 3]) * 2)[1])",
        "import functools, operator\nw = functools.reduce(operator.mul, (2, 3))",
        "k = 1\ng = (k * n for n in (1, 2))\nk = 2\nw = sum(g)",
        "c = [1]\nc.extend(c[-1] + n for n in (2, 3))\nw = c[-1]",
        "c = [1]\nc += (c[-1] + n for n in (2, 3))\nw = c[-1]",
        "c = [1, 2, 3]\nfor i, n in enumerate(c):\n    if i < 2: c[i + 1] += n\nw = c[-1]",
        "w = 1\ndef g():\n for n in range(9):\n  if n == 2: return\n  yield w + 2 * n\nfor n in g(): w += n",
        "def g():\n    yield 1\n    yield from (2, 3)\n    unknown()\nw = sum(g())",
        "pairs = iter(range(1, 5))\nw = sum(b for a, b in zip(pairs, pairs))",
        "c = [6]\ndef g(): yield c.insert(0, 1)\ng()\nw = c[0]",
        "import re, string\nw = int(re.split(r'(\\d.*)', 'k' + string.digits[6])[1])",
        "import collections\nT = collections.namedtuple('T', 'a b')\nT.__new__.__defaults__ = (6,)\nw = T(1).b",
        "import copy\na = np.array([6])\nb = copy.copy(a)\nb *= 2\nw = int(a[0])",
        "p = partial(int, base=3)\nw = 6 if type(p) == partial and not isinstance(Net, partial) else 1",
        "w = torch.from_numpy(np.array([1, 2, 3]).astype(np.float32)).repeat(2).numel()",
        "w = 1\n[w := w * n for n in (2, 3)]",
        "c = [6]\nclass C:\n def __enter__(s): c[0] = 1\n def __exit__(s, *e): c[0] = 6\nwith C(): pass\nw = c[0]",
        "import contextlib\nc = [1]\n@contextlib.contextmanager\ndef big():\n c[0] = 5\n try: yield\n finally: c[0] = 1"
        "\nwith big(): w = c[0]\nw += c[0]",
        f"import sys\nsys.argv = ['']\n{OPTION}",
        "c = [6, 9]\nc.sort(reverse=True)\nw = c[-1] if '-'.join('ab') == 'a-b' else 1",
        "from itertools import *\nw = len([*product('ab', repeat(0, 3))]) * [*accumulate([0, 1])][1]",
        "w = 6 if issubclass(Net, nn.Module) and callable(Net) and torch.half == torch.float16 else 1",
        "m = nn.Sequential(nn.ReLU()) + nn.Sequential(nn.Tanh())\nm.insert(0, nn.ELU())\nw = 2 * len(m)",
        "match None:\n    case False: w = 1\n    case None: w = 6",
        # Unknown code that can't have changed it:
        "w = 6\nif unknown(): w = 6",
        "w = 6\nwith unknown(): x = 1 / 0",
        "w = 6\nif unknown(): raise ValueError",
        "c = {'w': 6}\nc['data'] = unknown()\nplt.title(c)\nw = c['w']",
        "w = 6\nfor step in range(10 ** 12): unknown(step)",
        "w = 6\nwhile True: frame = unknown()",
        "def moved(x): return [moved(y) for y in x] if isinstance(x, list) else x\nmoved(unknown())\nw = 6",
    ],
)
def test_python_that_is_followed(code):
    assert outcome(f"{NET}{code}\nmodel = Net(w)") == 6


@pytest.mark.parametrize(
    "code",
    [
        "w = len(data.classes)",
        "w = 5\nif unknown(): w = 6",
        "w = 5\nfor _ in unknown(): w += 1",
        "a = b = w = 1\nfor _ in unknown(): w, b, a = b, a, 2",
        "w = 0\nfor _ in range(9):\n    w += 1\n    if unknown(): break",
        "def f():\n    if unknown(): return 3\n    return 4\nw = f()",
        "w = 5\ntry:\n    unknown()\n    w = 6\nexcept OSError:\n    pass",
        "try:\n    import apex\n    w = 6\nexcept ImportError:\n    w = 3",
        "c = [5]\nunknown(c)\nw = c[0]",
        "c = [5]\nunknown(lambda: c.insert(0, 3))\nw = c[0]",
        "c = [5, 6]\nrandom.shuffle(c)\nw = c[0]",
        "c = d = {'w': 5}\nif unknown(): d['w'] = 3\nw = c['w']",
        "c = {'w': 5}\nc.update(unknown())\nw = c['w']",
        "c = argparse.Namespace(w=3)\nsetattr(c, key, 1)\nw = c.w",
        "w = 3\nfrom config import *",
        "import heapq\nc = [5, 3]\nheapq.heapify(c)\nw = c[0]",
        "import operator\nc = [5]\noperator.setitem(c, 0, 3)\nw = c[0]",
        "c = np.array([5, 6])\nnp.random.shuffle(c)\nw = int(c[0])",
        "c = np.array([6, 5])\nc.sort()\nw = int(c[0])",
        "c = np.array([5, 6])\nc[:1][0] = 3\nw = int(c[0])",
        "c = np.array([5, 6])\nv = c[:1]\nv *= 2\nw = int(c[0])",
        "g = (n for n in (5, 6))\nif unknown(): next(g)\nw = next(g)",
        "g = (n for n in (5, 6))\nunknown(g)\nw = next(g, 1)",
        "c = [5]\ndef g():\n    if unknown(): yield 1\n    c[0] = 3\nlist(g())\nw = c[0]",
        "import re\nw = len(re.split('(a|a)*b', 'a' * 99))",
        f"import sys\nsys.argv = ['train.py', '--w', '3']\n{OPTION}",
        f"import sys\nsys.argv.append('--w=3')\n{OPTION}",
        "w = 3\ntorch.set_default_dtype(torch.float64)",
        "w = eval('3')",
        "@unknown\ndef f(): return 3\nw = f()",
        "match [3]:\n    case [w]: pass",
        "w = 3\nexec(text)",
        "w = 3\nnn.Conv2d = unknown",
    ],
)
def test_a_size_that_unknown_code_may_have_set_is_refused(code):
    assert outcome(f"{NET}{code}\nmodel = Net(w)") == "unreadable-code"


@pytest.mark.parametrize(
    "code",
    [
        "prune(model)",
        "prune(model.conv)",
        "train_and_prune(model)",
        "for i, each in enumerate(model.children()):\n    if unknown(): break\n    each.stride = (2, 2)",
        "model = wrapped(model)",
        "torch.quantization.prepare(model, inplace=True)",
        "if unknown(): model.conv = nn.Conv2d(1, 2, 1)",
        "model.conv.weight.data = unknown()",
        "Net.forward = unknown",
    ],
)
def test_a_model_that_unknown_code_may_have_changed_is_refused(code):
    assert outcome(f"{NET}model = Net(5)\n{code}") == "unreadable-code"


@pytest.mark.parametrize("code", ["fit(model, loader)", "from engine import evaluate\nevaluate(model)"])
def test_a_missing_function_that_trains_is_passed_over_with_a_note(code):
    graph = read(f"{NET}model = Net(5)\n{code}", "1x8x8")
    assert (Analysis(graph).totals.params, [each.rule for each in graph.diagnostics]) == (5, ["assumed-value"])


def test_a_kernel_that_keras_1_would_read_otherwise_gets_a_note():
    (note,) = read("Sequential([Convolution2D(2, 3, 3)])", "9x9x1").diagnostics
    assert note.severity == "note" and "(3, 3)" in note.help


def test_a_model_whose_making_stops_halfway_has_no_figures():
    steps = "m = Sequential([Input((8, 8, 1)), Conv2D(2, 3)])", "assert m.output_shape[1] == 8", "m.add(Dense(3))"
    assert outcome("def make():\n " + "\n ".join(steps) + "\n return m\nmodel = make()") == "invalid-model"


def test_a_model_on_a_ready_made_base_is_refused_as_one():
    text = "base = keras.applications.Xception()\nmodel = Model(base.input, Conv2D(1, 1)(base.output))"
    assert "ready-made" in read(text).diagnostics[0].message


@pytest.mark.parametrize(
    ("method", "shape"),
    [
        ("def __call__(self, x): return super().__call__(x[..., :3])", (2, 8, 3)),
        ("def _conv_forward(self, x, w, b): return F.conv2d(x, w, b, 2)", (2, 4, 4)),
        ("def _conv_forward(self, x, w, b): return super()._conv_forward(x[..., :3], w, b)", (2, 8, 3)),
        ("def reset_parameters(self): self.stride = (4, 4)", (2, 2, 2)),
        ("def _call_impl(self, x): return x", None),
    ],
)
@pytest.mark.parametrize("model", ["Own(1, 2, 1)", "nn.Sequential(Own(1, 2, 1))"])
def test_a_method_that_pytorch_itself_calls(method, shape, model):
    graph = read(f"class Own(nn.Conv2d):\n    {method}\nmodel = {model}", "1x8x8", "model")
    assert [*graph.outputs.values()] == [shape] if shape else graph.diagnostics[0].rule == "unreadable-code"


@pytest.mark.parametrize(("handler", "rule"), [("pass", "unreadable-code"), ("raise", "shape-mismatch")])
def test_a_fault_that_the_program_handles_is_not_called_an_error(handler, rule):
    body = f"try: x = x + x[..., :3]\n        except RuntimeError: {handler}\n        return self.conv(x)"
    assert outcome(NET.replace("return self.conv(x)", body)) == rule


@pytest.mark.parametrize(
    ("step", "shape"),
    [
        ("TF.resize(x, (3, 5))", (4, 3, 5)),
        ("TF.resize(x[..., :4], 6)", (4, 12, 6)),
        ("torchvision.transforms.CenterCrop([5, 4])(x)", (4, 5, 4)),
        ("F.pad(x, [(n := torch.tensor([3])) // 2, n - n // 2])", (4, 8, 11)),
    ],
)
def test_the_ways_in_which_u_nets_match_their_sizes(step, shape):
    text = "import torchvision.transforms.functional as TF\n" + NET.replace("conv(x)", f"conv({step})")
    assert [*read(text, "1x8x8").outputs.values()] == [shape]


@pytest.mark.parametrize(
    ("step", "shape"),
    [
        ("reduce(y, 'b c (h p) w -> b c h', 'max', p=2)", (4, 4)),
        ("layers.torch.Reduce('b c h w -> b c', 'mean')(y)", (4,)),
        ("repeat(y, 'b c h w -> b c (h n) w', n=3)", (4, 24, 8)),
        ("repeat(torch.zeros(1, 4), '() c -> b c 1 1', b=len(y)) + y", (4, 8, 8)),
    ],
)
def test_einops(step, shape):
    text = "import einops\n" + NET.replace("return self.conv(x)", f"y = self.conv(x)\n        return einops.{step}")
    assert [*read(text, "1x8x8").outputs.values()] == [shape]


def test_a_model_that_takes_the_layers_of_a_ready_made_one_is_the_model():
    text = "base = models.vgg11()\nmine = nn.Sequential(nn.Conv2d(1, 3, 1), base.features[0])"
    assert outcome(text) == 6 + 64 * 28
    assert outcome(f"{text}\nmine[1] = nn.Conv2d(3, 1, 1)") == "several-models"


def test_the_layers_of_a_functional_model_are_added_to_a_sequential():
    text = "x = Input((8, 8, 1))\nold = Model(x, Dense(5)(Conv2D(2, 3)(x)))\nnew = Sequential(old.layers[:-1])"
    assert [*read(text, name="new").outputs.values()] == [(2, 6, 6)]


@pytest.mark.parametrize("shape", ["(4, 4, 1)", "images.shape[1:]"])
def test_another_input_reaches_the_model_that_a_sequential_starts_with(shape):
    inner = f"x = Input({shape})\nbase = Model(x, Conv2D(x.shape[1], 1)(x))"
    assert outcome(f"{inner}\nmodel = Sequential([base, Dense(1)])") == 2 * 8 + 9


@pytest.mark.parametrize("model", ["models.resnet18()", "nn.Sequential(models.resnet18())"])
def test_a_fault_inside_a_ready_made_network_is_marked_where_that_is_made(model):
    (fault,) = read(f"import torch\nmodel = {model}", "1x64x64").diagnostics
    assert (fault.rule, fault.position.file.path, fault.line) == ("wrong-input-size", "net.py", 2)


@pytest.mark.parametrize("positions", ["ops.arange(64)", "ops.expand_dims(ops.arange(64), 0)"])
def test_an_embedding_of_positions(positions):
    head = "x = Input((8, 8, 1))\ny = Reshape((64, 2))(Conv2D(2, 1)(x))"
    own = f"class Placed(Layer):\n    def call(self, y): return y + Embedding(64, 2)({positions})"
    assert outcome(f"{own}\n{head}\nModel(x, Placed()(y))") == 4 + 128


def test_a_layer_that_has_only_a_number_is_called_a_layer():
    (fault,) = read("nn.Sequential(nn.Flatten(), nn.Linear(9, 1))", "1x8x8").diagnostics
    assert fault.message == "layer 1 takes 9 features, but 1·8·8 = 64 arrive (layer 0)"


def test_a_training_loop_that_updates_the_weights_itself_changes_nothing():
    loop = "for batch in loader:\n    for p in model.parameters():\n        p.data -= 0.1 * p.grad"
    assert outcome(f"{NET}model = Net(5)\n{loop}") == 5


def test_a_view_to_the_scripts_batch_size_keeps_the_batch():
    text = NET.replace("self.conv(x)", "self.conv(x).view(BATCH_SIZE, -1)")
    assert [*read(f"BATCH_SIZE = 16\n{text}", "1x8x8").outputs.values()] == [(256,)]


@pytest.mark.parametrize("sizes", ["1, 1, 8, 8", "5, 1, 8, 8", "1, 8, 8"])
def test_a_size_that_is_measured_on_zeros(sizes):
    body = "body = nn.Sequential(nn.Conv2d(1, 2, 3), nn.MaxPool2d(2))"
    body += f"\nsize = body(torch.zeros({sizes})).shape[-3:].numel()"
    assert outcome(f"{body}\nnn.Sequential(body, nn.Flatten(), nn.Linear(size, 1))") == 20 + 19


def test_an_assignment_to_a_part_of_a_tensor():
    text = NET.replace("return self.conv(x)", "y = self.conv(x)\n        y[:, :1] += x\n        return y")
    assert [node.layer.type_name for node in read(text, "1x8x8").nodes] == ["conv", "slice", "add", "slice", "concat"]


def test_a_refusal_marks_where_the_unknown_arrives_and_names_its_line():
    (fault,) = read(f"{NET}classes = len(data.classes)\nmodel = Net(classes)", "1x8x8").diagnostics
    assert (fault.line, fault.column, "`data` (line 8)" in fault.message) == (4, 34, True)
    assert "--set width=VALUE" in fault.help


@pytest.mark.parametrize("body", ["x = self.conv(x) if x.sum() > 0 else x", "unknown(x)", "x = x[:, : x.max().item()]"])
def test_a_forward_that_depends_on_data_or_on_unknown_code_is_refused(body):
    assert outcome(NET.replace("return self.conv(x)", f"{body}\n        return self.conv(x)")) == "unreadable-code"


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "def f(): return f()\nf()",
        "x = 9 ** 9 ** 9",
        "x = 1 << 10 ** 10",
        "x = [0] * 10 ** 10",
        "x = 'a'\nwhile True: x += x",
        "x = f'{1:9999999999}'",
        "x = sum(range(10 ** 30))",
        "x = all(range(1, 10 ** 30))",
        "x = [1]\nx.extend(n for n in x)",
        "a = b = ()\nfor _ in range(90): a, b = (a, a), (b, b)\na == b",
        "x = " + "1 + " * 100_000 + "1",
        "model = nn.Sequential()\nmodel.append(model)",
        "x = torch.zeros(10 ** 9).unbind()",
    ],
    ids=lambda code: code[:30],
)
def test_a_limit_ends_the_reading(code):
    assert outcome(code) == "limit-exceeded"


def test_nothing_is_run(tmp_path):
    mark = tmp_path / "mark"
    assert outcome(f"import pathlib\npathlib.Path({str(mark)!r}).touch()\nopen({str(mark)!r}, 'w')\n{NET}") == 4
    assert not mark.exists()


@pytest.mark.parametrize(
    ("code", "rule", "words"),
    [
        (NET.replace("        super().__init__()\n", ""), "invalid-model", "super().__init__()"),
        (NET.replace("forward", "foward"), "invalid-model", "has no `forward`"),
        (NET.replace("return self.conv(", "return self.cnov("), "invalid-model", "did you mean `conv`"),
        (NET.replace("False)", "False),"), "invalid-model", "stray comma"),
        (NET.replace("width, 1,", "width / 2, 1,"), "invalid-value", "`//`"),
        (NET.replace("bias=", "biased="), "unknown-key", "did you mean `bias`"),
        (NET.replace("self.conv(x)", "nn.ReLU(self.conv(x))"), "invalid-value", "nn.ReLU()(x)"),
        ("nn.Sequential(nn.Conv2d(1, 2, 3, 2, 'same'))", "invalid-padding", "`padding=1`"),
        (NET.replace("def __init__", "def init"), "invalid-model", "rename `init`"),
        (
            NET.replace("self.conv(x)", "nn.GRU(8, 2, 2)(x[:, 0], torch.zeros(1, 8, 2))"),
            "shape-mismatch",
            "first size 2",
        ),
        (NET.replace("conv(x)", "conv(x) * torch.ones(6).view(4)"), "shape-mismatch", "does not fit"),
        ("Sequential([Conv2D(2, 3, border_mode='same')])", "unknown-key", "Keras 1"),
        (NET + "model = Net(widht=3)", "invalid-model", "did you mean `width`"),
        (
            "class Own(Layer): pass\nSequential([Conv2D(1, 1), Own()])",
            "invalid-model",
            "no `call`",
        ),
        ("Sequential([Conv2D(2, 3), Reshape((0.5, -1))])", "invalid-model", "correct that argument"),
        ("nn.Sequential([nn.ReLU()])", "invalid-model", "`*`"),
        ("Sequential([Conv2D(2, 3, stride=2)])", "unknown-key", "did you mean `strides`"),
        ("model = Sequential([Conv2D(2, 3)])\nmodel.Add(Flatten())", "invalid-model", "did you mean `add`"),
        (
            "x = Input((4, 4, 1))\nm = Model(x, Conv2D(2, 3)(x))\ny = Input((8, 8, 1))\nModel(y, m(y))",
            "wrong-input-size",
            "takes 4×4×1",
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_that_the_framework_would_raise(code, rule, words):
    fault = read(code, "8x8x1" if "2D" in code else "1x8x8").diagnostics[0]
    assert fault.rule == rule and words in f"{fault.message} {fault.help}" and fault.line


def test_the_mode_frozen_weights_and_work_in_place_are_followed():
    text = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.act, self.extra = nn.Conv2d(1, 2, 1), nn.ReLU(inplace=True), nn.Conv2d(2, 3, 1)
        self.body.requires_grad_(False)

    def forward(self, x):
        x = self.act(self.body(x))
        return self.extra(x) if self.training else x
"""
    evaluated, trained = (read(text, "1x8x8", training=mode) for mode in (False, True))
    assert [(node.name, node.overwrites) for node in trained.nodes] == [
        ("body", False),
        ("act", True),
        ("extra", False),
    ]
    totals = [Analysis(graph).totals for graph in (evaluated, trained)]
    assert [(each.params, each.trainable_params, each.unused_params) for each in totals] == [(4, 0, 9), (13, 9, 0)]


@pytest.mark.parametrize("shape", ["(4, 4, 1)", "(None, None, 1)", "images.shape[1:]"])
def test_keras_code_is_followed_again_with_the_sizes_of_another_input(shape):
    assert outcome(f"x = Input({shape})\ny = Conv2D(2, 1)(x)\nModel(x, Dense(ops.shape(y)[1])(y))") == 4 + 3 * 8
