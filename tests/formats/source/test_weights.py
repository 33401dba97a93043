"""Widths, frozen weights and the batch, where the text does not settle them. The frameworks' tests have the rest."""

import pytest

from cnncalc.analysis import Analysis
from tests.source_support import read, small_keras_net, small_net

PARAMS = (3 * 9 + 1) * 4 + 2 * 4 + (4 * 9 + 1) * 4 + 257 * 10


def findings(text, size="3x8x8", **overrides):
    found = read(text, size, "model", **overrides).diagnostics
    return [(each.rule, each.severity, each.line) for each in found if each.rule != "unused-layer"]


@pytest.mark.parametrize(
    "script",
    [
        "model.to(torch.bfloat16 if torch.cuda.is_available() else torch.float16)",
        "model.to(dtype=getattr(torch, settings.precision))",
        "model.to(settings.dtype)",
        "model.to(device, chosen())",
        "model.type(chosen())",
        "model.to(torch.float8_e4m3fn)",
        "torch.set_default_tensor_type(torch.DoubleTensor)",
        "for p in torch.optim.SGD(model.parameters()).param_groups[0]['params']: p.requires_grad = False",
        "for p in tqdm.tqdm(model.fc.parameters()): p.requires_grad_(False)",
        "for p in model.state_dict(keep_vars=True).values(): p.requires_grad = False",
        "freeze(model.body.parameters())",
    ],
)
def test_a_width_or_a_freezing_that_only_a_run_would_show_is_refused(script):
    assert findings(small_net(script)) == [("unreadable-code", "error", 16)]


@pytest.mark.parametrize(
    "script",
    [
        "model.to(settings.device)",
        "model.to(torch.device('cuda' if torch.cuda.is_available() else 'cpu'), non_blocking=True)",
        "torch.set_default_tensor_type('torch.cuda.FloatTensor')",
        "optimizer = Lion(model.parameters())",
        "for x, y in torch.utils.data.DataLoader(data):\n    x.requires_grad = True\n    model(x)",
        "for p in model.parameters(): p.data -= 0.1 * p.grad",
        "with torch.autocast('cpu'): model(torch.zeros(1, 3, 8, 8))",
    ],
)
def test_what_training_scripts_do_leaves_the_weights_as_they_are(script):
    graph = read(small_net(script), "3x8x8")
    totals = Analysis(graph).totals
    assert (graph.diagnostics, totals.trainable_params, totals.weight_bytes) == ([], PARAMS, 4 * (PARAMS + 8))


@pytest.mark.parametrize(
    "script",
    [
        "for weight in base.weights: weight.trainable = False",
        "base.layers[1].kernel.trainable = False",
        "base.layers[1].dtype_policy = 'float16'",
        "base.layers[1].strides = (2, 2)",
        "base.layers[1].enable_lora(2)",
        "model.quantize('int8')",
    ],
)
def test_a_change_to_a_built_keras_layer_is_refused(script):
    assert findings(small_keras_net(script=script), None) == [("unreadable-code", "error", 8)]


@pytest.mark.parametrize("method", ["__repr__", "__str__", "extra_repr"])
@pytest.mark.parametrize("use", ["print(model)", "text = f'{model}'", "import logging; logging.info([model])"])
@pytest.mark.parametrize(("body", "expected"), [("pass", []), ("self.fc = nn.Linear(256, 2)", ["unreadable-code"])])
def test_what_printing_a_model_changes(method, use, body, expected):
    printer = f"    def {method}(self):\n        {body}\n        return str(self.conv)\n"
    text = small_net(use).replace("    def forward", f"{printer}    def forward")
    assert [rule for rule, *_ in findings(text)] == expected


@pytest.mark.parametrize(
    ("forward", "for_one", "for_four"),
    [
        ("torch.cat([y, torch.zeros(1, 4, 8, 8)], 1)", [("assumed-value", "note", 14)], [("fixed-size", "error", 14)]),
        ("self.fc(y.view(1, -1))", [("assumed-value", "note", 10)], [("fixed-size", "warning", 10)]),
        ("y - y.mean(0)", [("assumed-value", "note", 14)], [("fixed-size", "warning", 14)]),
        ("self.rnn(y[:, 0], torch.zeros(1, 1, 2))[0]", *[[("assumed-value", "note", 14)]] * 2),
        ("self.rnn(y[:, 0], torch.zeros(1, len(y), 2))[0]", [], []),
        ("y.transpose(0, 1).flatten(1)", [], []),
        ("torch.stack([each for each in y])", [], [("fixed-size", "warning", 14)]),
    ],
)
def test_code_that_fixes_or_mixes_the_batch(forward, for_one, for_four):
    text = small_net(forward=forward, init="self.rnn = nn.GRU(8, 2, batch_first=True)")
    assert (findings(text), findings(text, batch=4)) == (for_one, for_four)


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ("torch.cuda.amp.autocast()", [("assumed-value", "note", 12)]),
        ("torch.autocast('cuda', enabled=False)", []),
        ("torch.autocast('cpu', enabled=settings.amp)", [("unreadable-code", "error", 12)]),
    ],
)
def test_autocast_that_is_not_followed(context, expected):
    assert findings(small_net().replace("    def forward", f"    @{context}\n    def forward")) == expected
