import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnncalc import layers
from cnncalc.analysis.figures import Analysis
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.spec import read_spec
from cnncalc.formats.spec.writer import write
from cnncalc.graph import Array, Builder, SpecDetails
from tests.networks import networks
from tests.support import BUNDLED, ROOT, build
from tests.verification.backend.samples import LAYER_CLASSES, samples


def figures(graph):
    analysis = Analysis(graph)
    return (
        analysis.totals,
        [row._replace(name="", node=None, groups=()) for row in analysis.layers],
        list(graph.outputs.values()),
    )


def assert_round_trips(graph):
    text = write(graph)
    again = build(text)
    assert figures(again) == figures(graph), text
    assert write(again) == text
    return again


def test_a_spec_is_written_as_a_person_would():
    text = """\
name: tiny
description: A small one.
layout: channels_last
input: 28x28x1
budget: {params: 5000}
layers:
  - conv: {filters: 8, kernel: 3, padding: same, activation: relu}
  - maxpool: {name: skip, kernel: 2}
  - conv: {filters: 8, kernel: [1, 3], padding: [0, 1], bias: false}
  - batchnorm
  - add: {from: [previous, skip]}
  - avgpool: 2
  - upsample: 1.5
  - flatten
  - dense: 10
"""
    assert write(build(text)) == text


def test_defaults_are_left_out():
    text = "input: 8x8x3\nlayers: [Conv2d: {out_channels: 4, kernel_size: [3, 3], stride: [1, 1], padding: [0, 0]}]"
    assert write(build(text)).endswith("  - conv: {filters: 4, kernel: 3}\n")


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_spec_keeps_its_figures_and_names(name):
    path = ROOT / "specs" / f"{name}.yaml"
    graph = read_spec(path.read_bytes(), str(path)).build(Overrides())
    again = build(write(graph))
    assert figures(again) == figures(graph)
    assert [node.name for node in again.nodes] == [node.name for node in graph.nodes]


@given(networks())
@settings(max_examples=40)
def test_random_networks(text):
    graph = build(text)
    assert [node.name for node in assert_round_trips(graph).nodes] == [node.name for node in graph.nodes]


@pytest.mark.parametrize("layer_class", LAYER_CLASSES)
def test_every_argument_of_every_layer(layer_class):
    for place, graph in enumerate(samples(layer_class, 8)):
        if graph.inputs:
            again = assert_round_trips(graph._replace(layout=("channels_first", "channels_last")[place % 2]))
            kept = {
                name
                for name, declared in layer_class.arguments.items()
                if declared.kind not in ("sizes", "offsets", "ratios", "padding")
            }
            assert all(getattr(again.nodes[0].layer, name) == getattr(graph.nodes[0].layer, name) for name in kept)


def test_five_axes_are_numbered_in_the_files_order():
    builder = Builder("net", "net")
    builder.add("moved", layers.Permute(order=(1, 0, 4, 2, 3)), (builder.add_input("x", (2, 3, 4, 5, 6)),))
    builder.add("summed", layers.Reduce(op="sum", axes=(0, 2)), ("moved",))
    assert list(assert_round_trips(builder.finish(["summed"])).outputs.values()) == [(2, 4, 5)]


awkward = ["input", "previous", "null", "~", "None", "true", "010", "1e3", "3x3", "a, b", "f(", "h", "height", "<<"]
names = st.sampled_from([*awkward, "dense1", "dense2", "add1", "in_channels", "a" * 5000]) | st.text(max_size=5)


@given(st.lists(names, min_size=7, max_size=7, unique=True), st.text(max_size=20), st.booleans())
@settings(max_examples=150)
def test_any_names(names, description, two_inputs):
    title, first, second, a, b, c, d = names
    builder = Builder(title, "net")
    builder.add_input(first, (2,))
    builder.add_input(second, (2,)) if two_inputs else builder.add(second, layers.Relu(), (first,))
    builder.add(a, layers.Dense(units=2), (first,))
    builder.add(b, layers.Dense(units=2), (second,), share=a)
    builder.add(c, layers.Add(), (a, b, first))
    builder.add(d, layers.Dense(units=3), (a,))
    graph = builder.finish([c, d])._replace(spec=SpecDetails(description))
    assert figures(build(write(graph))) == figures(graph)


def test_partly_tied_weights_are_refused():
    builder = Builder("net", "net")
    builder.add(
        "a", layers.Dense(units=2), (builder.add_input("x", (2,)),), stored={"weight": Array("w", (), "float32")}
    )
    builder.add("b", layers.Dense(units=2), ("a",), stored={"weight": Array("w", (), "float32")})
    with pytest.raises(ModelError, match=r"error\[cannot-convert\]: b is a layer that has its weight in common with a"):
        write(builder.finish(["b"]))


def test_a_number_that_a_spec_has_no_word_for_is_refused():
    builder = Builder("net", "net")
    builder.add("mask", layers.Constant(value=float("nan")), ())
    builder.add("masked", layers.Multiply(), (builder.add_input("x", (2,)), "mask"))
    with pytest.raises(ModelError, match=r"error\[cannot-convert\]: mask can't be written in a spec"):
        write(builder.finish(["masked"]))


def test_frozen_layers_and_further_outputs_are_kept():
    text = """\
name: net
layout: channels_last
input: 9x3
layers:
  - lstm: {name: encoder, units: 4, return_state: true, trainable: false}
  - add: {from: ["encoder:hidden", "encoder:cell"]}
  - dense: 2
"""
    assert write(build(text.replace("9x3", "{length: 9, channels: 3}"))) == text
