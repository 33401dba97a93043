import ast

import pytest

from cnncalc.core.diagnostics import ModelError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.keras.write.writer import write
from cnncalc.formats.loading import open_source
from cnncalc.graph import SpecDetails
from tests.formats.keras import configs
from tests.support import BUNDLED, build, spec


def body(*items, shape="8x8x3", top=""):
    source = write(build(spec(shape, *items, top=top)))
    return [line.strip() for line in source.split("def build_model():\n")[1].split("    return")[0].splitlines()[1:]]


def test_padding_is_a_word_only_where_that_holds_at_every_size():
    assert body(
        "conv: {filters: 4, kernel: 3, padding: 1}",
        "relu",
        "conv: {filters: 4, kernel: 3, padding: 1, stride: 2}",
        shape="9x9x3",
    ) == [
        'x = layers.Conv2D(4, 3, padding="same", activation="relu", name="conv1")(inputs)',
        'x = layers.ZeroPadding2D(1, name="conv2_pad")(x)',
        'outputs = layers.Conv2D(4, 3, strides=2, name="conv2")(x)',
    ]


def test_a_value_that_is_needed_later_has_its_own_variable():
    assert body("conv: {filters: 3, kernel: 1}", "residual: [relu]") == [
        'conv1 = layers.Conv2D(3, 1, name="conv1")(inputs)',
        'x = layers.ReLU(name="relu1")(conv1)',
        'outputs = layers.Add(name="add1")([x, conv1])',
    ]


def test_a_channels_first_flatten_keeps_its_order_unless_only_a_dense_layer_reads_it():
    assert "Permute((3, 1, 2)" in body("flatten", shape="3x8x8")[0]
    assert "Flatten" in body("flatten", "dropout", "dense: 2", shape="3x8x8")[0]


@pytest.mark.parametrize(
    ("items", "top", "what"),
    [
        (["conv: {name: it, filters: 4, kernel: 3, stride: 2, dilation: 2}"], "", "both a stride and a dilation"),
        (["maxpool: {name: it, kernel: 2, dilation: 2}"], "", "a dilated pool"),
        (["conv_transpose: {name: it, filters: 3, kernel: 2, groups: 3}"], "", "with groups"),
        (["upsample: {name: it, scale: 2, mode: linear, align_corners: true}"], "", "align_corners"),
        (
            ["avgpool: {name: it, kernel: 3, stride: 2, padding: 1, count_include_pad: false}"],
            "",
            "out of its averages",
        ),
        (["relu: {name: a}", "conv: {name: it, filters: 4, kernel: 1}"], "outputs: [a]", "leads to no output"),
        (
            ["conv: {name: a, filters: 3, kernel: 1}", "conv: {name: it, filters: 3, kernel: 1, stride: 2, share: a}"],
            "",
            "other settings",
        ),
    ],
)
def test_what_keras_cannot_express_names_the_layer(items, top, what):
    with pytest.raises(ModelError) as caught:
        body(*items, top=top)
    (found,) = caught.value.diagnostics
    assert (found.rule, found.layer, found.line) == ("cannot-convert", "it", 2 + len(items))
    assert what in found.message


def test_names_stay_text():
    names = ['")(x); evil("', "class", "layers", "x", "a\nevil()", "ops", "a/b", "a b"]
    entries = [configs.called(configs.layer("ReLU", name), [configs.tensor("image")]) for name in names]
    graph = configs.build(configs.functional([configs.start((4,)), *entries], *names))
    tree = ast.parse(write(graph._replace(name='"""\nevil()', spec=SpecDetails('\\"""\nevil()'))))
    stored = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    assert len(set(stored) - {"layers", "ops", "keras"}) == len(names) + 1
    assert not [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == "evil"]


@pytest.mark.parametrize("name", sorted(set(BUNDLED) - {"connect_local"}))
def test_the_source_of_a_bundled_spec_parses_and_fits_its_lines(name):
    source = write(open_source(name).build(Overrides()))
    ast.parse(source)
    assert max(map(len, source.splitlines())) <= 120
