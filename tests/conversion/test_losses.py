import pytest

from cnncalc import layers
from cnncalc.analysis.resizing import Resizer
from cnncalc.conversion import converted
from cnncalc.conversion.losses import losses, writable
from cnncalc.core.overrides import Overrides
from cnncalc.formats.spec.writer import write
from cnncalc.graph import Array, Builder
from tests.formats.keras import configs
from tests.support import build, figures, source_of, spec


def convert(text, target="yaml", **overrides):
    source, overrides = source_of(text), Overrides(**overrides)
    return converted(Resizer(source, overrides, source.build(overrides)), target)


def messages(graph, target):
    return [each.message for each in losses(graph, [], target)]


class Computed:
    """A model whose layers are worked out from its input's size, as in code."""

    path = "net.py"

    def __init__(self, *makers):
        self.makers = makers

    def build(self, overrides):
        shape = overrides.inputs.get("x", (3, 16, 16))
        builder = Builder("net", self.path, "channels_first")
        last = builder.add("skip", layers.MaxPool(kernel=(2,), ceil_mode=True), (builder.add_input("x", shape),))
        for name, make in self.makers:
            if layer := make(shape[1]):
                last = builder.add(name, layer, (last,))
        return builder.finish([last])

    def convert(self):
        return converted(Resizer(self, Overrides(), self.build(Overrides())), "yaml")


POOL = ("pool", lambda size: layers.MaxPool(kernel=(2,)))


def test_a_size_that_follows_another_tensor_becomes_like():
    text, found = Computed(POOL, ("up", lambda size: layers.Upsample(size=((size + 1) // 2,)))).convert()
    assert "upsample: {name: up, like: skip}" in text
    assert not found
    assert build(text, inputs={None: "3x21x10"}).outputs == {"up": (3, 11, 5)}


def test_a_centred_crop_becomes_like():
    def crop(size):
        gap = size - (size + 1) // 2
        return layers.Crop(amount=((gap // 2, gap - gap // 2),))

    text, _ = Computed(("up", lambda size: layers.Upsample(size=(size,))), ("cut", crop)).convert()
    assert "upsample: {name: up, like: input}" in text
    assert "crop: {name: cut, like: skip}" in text


def test_a_reshape_keeps_its_open_size():
    text, found = Computed(("rows", lambda size: layers.Reshape(shape=(3, ((size + 1) // 2) ** 2)))).convert()
    assert (build(text, inputs={None: "3x10x10"}).outputs, found) == ({"rows": (3, 25)}, [])


def test_a_size_that_is_only_a_number_stays_one():
    text, found = Computed(("up", lambda size: layers.Upsample(size=(16,)))).convert()
    assert "size: 16" in text
    assert not found


@pytest.mark.parametrize(
    "make",
    [
        lambda size: layers.Upsample(size=(size // 2,)),  # as `skip` only where the size is even
        lambda size: layers.AvgPool(kernel=(size // 2,)),
        lambda size: size % 2 and layers.Pad(amount=((0, 1),)),
    ],
)
def test_any_other_size_that_follows_the_input_is_named(make):
    (found,) = Computed(("it", make)).convert().diagnostics
    assert (found.rule, found.severity) == ("lossy-conversion", "warning")
    assert found.message.startswith("the sizes of it follow the input")


@pytest.mark.parametrize(("target", "named"), [("yaml", None), ("pytorch", "pad1"), ("keras", "upsample1 and pad1")])
def test_like_where_a_target_lacks_it(target, named):
    found = convert(spec("8x8x3", "maxpool: 2", "upsample: {like: input}", "pad: {like: input}"), target).diagnostics
    assert [each.message.split(" follow")[0] for each in found] == [f"the sizes of {named}"] * bool(named)


def test_a_mixed_model_is_written_as_float32_without_its_scales():
    builder = Builder("net", "net")
    weight, scale = Array("w", (), "int8"), Array("s", (), "float32", "buffer")
    x = builder.add_input("x", (2,))
    builder.carry(builder.add("fc", layers.Dense(units=2), (x,), stored={"weight": weight}), [scale])
    graph = builder.finish(["fc"])
    assert "dtype" not in write(writable(graph))
    assert messages(graph, "yaml") == [
        "what is int8 in the original is float32 in the result",
        "the result leaves out the quantisation scales, or other buffers, that come with fc",
    ]


@pytest.mark.parametrize(("target", "kept"), [("yaml", True), ("keras", True), ("pytorch", False), ("onnx", False)])
def test_a_whole_models_dtype(target, kept):
    assert (not messages(build(spec("4", "dense: 2", top="dtype: float16")), target)) == kept


def test_frozen_weights():
    text = spec("4", "dense: 2", "dense: 3", "dense: 5")
    options = {"freeze": ("dense1", "dense2.bias")}
    written, (found,) = convert(text, **options)
    assert figures(written).totals.trainable_params == 9 + 20
    assert found.message == "the frozen weights of dense2 are not marked so in the result"
    assert "dense1 and dense2" in messages(build(text, **options), "onnx")[0]
    code, found = convert(text, "pytorch", **options)
    frozen = [line.strip().removesuffix(".requires_grad_(False)") for line in code.splitlines() if "grad" in line]
    assert (frozen, found) == (["self.dense1.weight", "self.dense1.bias", "self.dense2.bias"], [])


def test_checks_are_named_in_a_note_unless_the_rule_is_ignored():
    text = spec("4", "dense: {units: 2, expect: 2}", top="budget: {params: 10}")
    assert [(each.severity, each.message) for each in convert(text, "keras").diagnostics] == [
        ("note", "the result leaves out the spec's `expect` and `budget`")
    ]
    assert messages(build(text), "yaml") == ["the result leaves out the spec's `expect`"]
    assert not messages(build(text)._replace(spec=build(text).spec._replace(ignore={"lossy-conversion"})), "yaml")


def test_what_only_keras_loses():
    graph = configs.build(configs.sequential((4, 4, 3), configs.layer("Normalization", "n")))
    assert messages(graph, "keras") == ["the result leaves out the buffers of n.count, which no output needs"]
    recurrent = ["lstm: {units: 2, return_sequences: true}", "gru: 2"]
    assert [each[:20] for each in messages(build(spec("{length: 5, channels: 3}", *recurrent)), "keras")] == [
        "lstm1 will have Kera"
    ]


def test_padding_that_is_worked_out_for_one_size():
    graph = build(spec("8x8x3", "conv: {filters: 2, kernel: 3, stride: 2, padding: same}"))
    assert messages(graph, "pytorch") == ["the padding or the windows of conv1 are worked out for this input size"]
    assert not messages(graph, "keras")


def test_layers_that_are_read_only_for_their_figures_are_named():
    gated = configs.layer("GRU", "g", units=2, recurrent_activation="hard_sigmoid", return_sequences=True)
    config = configs.sequential((5, 3), configs.layer("LSTM", "l", units=2, return_sequences=True), gated)
    (found,) = messages(configs.build(config), "yaml")
    assert found.startswith("the result has the figures of g, but not")
    assert not messages(configs.build(config, until="l"), "yaml")


def test_the_type_of_an_input_is_a_loss_too():
    config = configs.sequential((4, 4, 3), configs.layer("Rescaling", "r", scale=0.5))
    config["config"]["layers"][0]["config"]["dtype"] = "uint8"
    assert messages(configs.build(config), "yaml") == ["what is uint8 in the original is float32 in the result"]
