import copy
import json
import zipfile
from collections import Counter
from itertools import product
from random import Random

import pytest

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import ModelError, UsageError
from cnncalc.core.limits import MAX_FILE_BYTES
from cnncalc.formats.keras.read.reader import read, read_json
from cnncalc.formats.keras.read.table import LAYERS, OPERATIONS
from tests.formats.keras.configs import build, called, conv, functional, layer, sequential, start, tensor, wrapped
from tests.support import run

SMALL = json.dumps(sequential((8, 8, 3), conv("c")))


def refusal(reading, *arguments):
    with pytest.raises(ModelError) as caught:
        reading(*arguments)
    (found,) = caught.value.diagnostics
    return f"{found.rule}: {found.message}"


def archive(path, text, member="config.json"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(member, text)
    return path


def test_an_archive_needs_only_its_config(tmp_path):
    result = run("summary", archive(tmp_path / "net.keras", SMALL), "--json")
    assert json.loads(result.stdout)["totals"]["params"] == 112


def test_files_that_are_no_model(tmp_path):
    path = tmp_path / "net.keras"
    assert "no config.json" in refusal(read, str(archive(path, SMALL, "other.json")))
    assert "limit-exceeded: the model is over the limit of 10 MB" in refusal(
        read, str(archive(path, " " * MAX_FILE_BYTES + SMALL))
    )
    assert "not valid JSON" in refusal(read, str(archive(path, SMALL[:50])))
    whole = archive(path, SMALL).read_bytes()
    for data in (b"", b"hello", whole[:-30], whole[:45] + bytes(10) + whole[55:]):
        path.write_bytes(data)
        assert refusal(read, str(path)).startswith("invalid-model: this is not a whole `.keras` archive")


def test_hdf5_says_how_to_install_h5py(tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda package: None)
    (tmp_path / "net.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    with pytest.raises(UsageError, match="pip install h5py"):
        read(str(tmp_path / "net.h5"))


def doubling(levels):
    model = conv("inner", 3, 1)
    for _ in range(levels):
        model = functional([start((4, 4, 3)), called(model, [tensor("image")], [tensor("inner")])], name="inner")
    return model


def nested(levels):
    model = conv("c")
    for _ in range(levels):
        model = sequential((8, 8, 3), model)
    return model


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"class_name": "Mine", "config": {}}, "a subclassed model keeps its layers in Python code"),
        (functional([start((4,)), called(conv("c"), [tensor("c")])]), "c depends on its own output"),
        (functional([start((4,)), called(conv("c"), [tensor("gone")])]), "an output of gone that it never makes"),
        (functional([start((4,)), conv("c"), conv("c")]), "two layers named c"),
        (sequential((0, 4)), "`batch_shape` of net is not made of sizes from 1"),
        (sequential((4,), conv("c" * 3000)), "limit of 2,000 characters"),
        (
            functional([start((4,)), conv("c") | {"inbound_nodes": [{"args": 1}]}]),
            "`args` of a call of c is not a list",
        ),
        (doubling(40), "limit of 200,000 layer calls"),
        (nested(101), "limit of 100 levels"),
    ],
)
def test_a_config_that_is_no_model(config, message):
    assert message in refusal(read_json, json.dumps(config).encode(), "net.json")


def test_the_deepest_model_allowed_builds():
    assert build(nested(99)).complete


def test_a_keyword_named_like_a_tag_is_only_a_keyword():
    node = {"args": [tensor("image")], "kwargs": {"class_name": "__tuple__"}}
    assert build(functional([start((8, 8, 3)), conv("c") | {"inbound_nodes": [node]}])).complete


def test_json_too_deep_to_parse():
    assert refusal(read_json, b"[" * 100_000, "net.json").startswith("limit-exceeded")


def test_append_without_an_axis_is_not_taken_for_a_stack_of_batches():
    both = called({"module": "keras.ops", "class_name": "Append", "config": {"name": "a"}}, [tensor("image")] * 2)
    (found,) = build(functional([start((4,)), both])).diagnostics
    assert found.message == "a flattens the whole batch, as it has no `axis`"


def test_one_error_lists_every_layer_without_a_translation():
    mine = conv("mine") | {"module": None}
    entries = [conv("c"), layer("Lambda", "f", function=["4wEA"]), mine, layer("Hashing", "a"), layer("Hashing", "b")]
    graph = build(sequential((8, 8, 3), *entries, layer("Sigmoid", "own")))
    (found,) = graph.diagnostics
    assert (found.rule, found.layer) == ("unsupported-op", "f")
    assert (
        found.message == "cnncalc can't read Lambda (f), the custom layer Conv2D (mine), Hashing (a, b), Sigmoid (own)"
    )
    assert "never run" in found.help
    assert [node.name for node in graph.nodes] == ["c"]


@pytest.mark.parametrize(
    ("entry", "rule", "message"),
    [
        (conv("c", None), "invalid-model", "c has no `filters`"),
        (conv("c", "4"), "invalid-model", "`filters` of c is not a whole number"),
        (conv("c", 0), "invalid-value", "`filters` of c must be at least 1"),
        (conv("c", 4, 9), "kernel-too-large", "a 9×9 kernel does not fit"),
        (
            layer("Conv1D", "c", filters=1, kernel_size=1),
            "wrong-rank",
            "c is a Conv1D, which needs channels and 1 spatial axis",
        ),
        (conv("c", dtype={"class_name": "DTypePolicyMap", "config": {}}), "unsupported-op", "map of dtype policies"),
        (conv("c", dtype="float12"), "unsupported-op", "c has values of type float12"),
        (layer("Dense", "c", units=1, dtype="int4_from_float32"), "unsupported-op", "quantised to int4"),
        (layer("Softmax", "c", axis=0), "unsupported-op", "across the samples of a batch"),
        (layer("LayerScale", "c"), "unsupported-op", "other than ConvNeXt's"),
        (
            layer("TimeDistributed", "c", layer=layer("Conv1D", "inner", filters=1, kernel_size=[1, 2])),
            "unsupported-op",
            "as a batch of 8 parts",
        ),
        (layer("TimeDistributed", "c", layer=layer("GRU", "inner")), "invalid-model", "has no `units`"),
    ],
)
def test_a_fault_names_its_layer_and_later_layers_stay_quiet(entry, rule, message):
    (found,) = build(sequential((8, 8, 3), entry, conv("next"))).diagnostics
    assert (found.rule, found.layer) == (rule, "c")
    assert message in found.message


def test_an_image_without_channels_is_told_to_have_one():
    (found,) = build(sequential((28, 28), conv("c"))).diagnostics
    assert found.help == "add an axis for the channels, as in the shape (28, 28, 1)"


def test_a_reshape_that_does_not_fit_stays_in_the_graph_to_be_fixed():
    graph = build(sequential((4, 4, 3), layer("Reshape", "r", target_shape=[7, 7])))
    assert [(each.rule, each.layer) for each in graph.diagnostics] == [("shape-mismatch", graph.failed[0].name)]


TRIES = 6
ODD = [
    *(None, True, 0, -1, 1, 2, 3, 2**31, 10**40, 0.5, float("nan"), float("inf"), "", "same", "channels_first", "{x}"),
    *(
        [],
        [0],
        [1],
        [-1],
        [1, 2],
        [2, 2, 2],
        [-1, 4],
        [0, 2, 1, 3],
        [[1, 2], [0]],
        [[0, 0], [1, 1], [1, 1], [0, 0]],
        [None],
        ["a"],
    ),
    *({}, {"class_name": 1}, {"class_name": "__tuple__"}, {"step": 0}, tensor("image"), ["image", 0, 0], conv("inner")),
]
SETTINGS = {
    "filters": 4,
    "kernel_size": 3,
    "strides": 1,
    "dilation_rate": 1,
    "padding": "same",
    "output_padding": None,
    "data_format": "channels_last",
    "groups": 1,
    "units": 3,
    "axis": -1,
    "axes": -1,
    "size": 2,
    "height": 4,
    "width": 4,
    "activation": "relu",
    "cropping": 1,
    "output_size": 2,
    "target_shape": [-1],
    "newshape": [-1, 192],
    "dims": [2, 1, 3],
    "scale": 1,
    "offset": 1,
    "mean": None,
    "variance": 1,
    "num_heads": 2,
    "key_dim": 2,
    "n": 2,
    "repeats": 2,
    "input_dim": 5,
    "output_dim": 2,
    "equation": "abcd,de->abce",
    "output_shape": [2],
    "shared_axes": None,
    "indices_or_sections": 3,
    "pad_width": [[0, 0]] * 4,
    "block_size": 2,
    "axis1": 1,
    "axis2": 2,
    "x_min": 0,
    "layer": layer("Dense", "inner", units=2),
    "keepdims": False,
    "projection_dim": 3,
    "attention_axes": None,
    **dict.fromkeys(("num_query_heads", "num_key_value_heads", "head_dim", "num_tokens", "num_classes", "k"), 2),
    **dict.fromkeys(("sequence_length", "sequence_stride", "fft_length", "frame_length", "pool_size"), 2),
    "cell": layer("GRUCell", "cell", units=2),
    "dtype": "float32",
    "source": 1,
    "destination": 2,
    "bias": [1, 2, 3],
    "x2": [[[[1, 2, 3]] * 8] * 8],
    "key": [{}, 0],
    "indices": [0, 1],
    "subscripts": "abcd->abdc",
    "start_indices": [0, 1, 1, 1],
    "shape": [None, 2, 2, 1],
    "kernel": [[[[1]] * 3]],
}


# Where `SETTINGS` don't suit.
OWN_SETTINGS = {
    **{kind: {"padding": 1} for kind in LAYERS if kind.startswith("ZeroPadding")},
    **{kind: {"axis": 1, "x2": None} for kind in ("append", "squeeze")},
    "Bidirectional": {"layer": layer("GRU", "inner", units=2)},
    **{kind: {"x2": [1, 2, 3], "axes": 1} for kind in ("dot", "inner", "tensordot")},
    "Discretization": {"bin_boundaries": [0, 1]},
    "rot90": {"axes": [1, 2]},
    "transpose": {"axes": [0, 2, 1, 3]},
    "resize": {"size": [4, 4]},
    "Resizing": {"size": None},
    "broadcast_to": {"shape": [None, 8, 8, 3]},
    "take_along_axis": {"indices": [[[[0]]]]},
    **{kind: {"block_size": 1} for kind in ("depth_to_space", "space_to_depth")},
}
X = tensor("image")
ARGUMENTS = [[X], [[X, X]], [X, X], [X, X, X]]
SHAPES = [(8, 8, 3), (6, 4), (4, 4), (3,), (), (3, 4, 4, 3), (2, 3, 3, 3, 2), (1, 4), (8, 1)]


def outcome(config):
    """`figures` or `message`; any exception but the two for users fails the test."""
    try:
        graph = build(config)
        assert all(each.message and each.help and "{name}" not in each.message for each in graph.diagnostics)
        assert Analysis(graph).totals.flops >= 0
    except (ModelError, UsageError):
        return "message"
    assert graph.outputs
    return "figures"


def one_call(kind, shape, arguments, changes):
    entry = layer(kind, "it", **SETTINGS | OWN_SETTINGS.get(kind, {}) | changes)
    return functional([start(shape), called(entry | ({} if kind in LAYERS else {"module": "keras.ops"}), arguments)])


@pytest.mark.parametrize("kind", [*LAYERS, *OPERATIONS])
def test_each_row_gives_figures_for_sound_settings_and_never_crashes_on_others(kind):
    sound = next((each for each in product(SHAPES, ARGUMENTS) if outcome(one_call(kind, *each, {})) == "figures"), None)
    assert sound
    random = Random(kind)
    for _ in range(TRIES):
        changes = {key: random.choice(ODD) for key in random.sample(list(SETTINGS), random.randint(0, 12))}
        odd = random.choice([*ARGUMENTS, [X, random.choice(ODD)], [random.choice(ODD), X], []])
        outcome(one_call(kind, *random.choice([sound, (random.choice(SHAPES), odd)]), changes))


def places(value):
    for key, entry in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(entry)


MODELS = [
    doubling(2),
    sequential(
        (2, 8, 8, 3), layer("TimeDistributed", "t", layer=nested(1)), layer("ConvLSTM2D", "l", filters=1, kernel_size=1)
    ),
    sequential((8, 8, 3), nested(1), layer("SpectralNormalization", "s", layer=conv("c"))),
    functional(
        [
            start((8, 8, 3), key="batch_input_shape"),
            nested(1) | {"inbound_nodes": [[["image", 0, 0, {}]]], "module": "keras", "shared_object_id": 1},
            wrapped("shape", "shape", ["image", 0, 0]),
            wrapped("__operators__.getitem", "sizes", ["shape", 0, 0], slice_spec={"start": 1, "stop": 3}),
            wrapped("math.multiply", "double", ["sizes", 0, 0], y=2),
            wrapped("image.resize", "large", ["net", 1, 0], size=["double", 0, 0]),
        ]
    ),
]


@pytest.mark.parametrize("model", MODELS)
def test_a_damaged_config_gives_figures_or_a_message(model):
    assert outcome(model) == "figures"
    random, outcomes = Random(0), Counter()
    for _ in range(20 * TRIES):
        config = copy.deepcopy(model)
        for _ in range(random.randint(1, 2)):
            holder, key = random.choice(list(places(config)))
            if random.random() < 0.3:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(random.choice(ODD))
        outcomes[outcome(config)] += 1
    # Some damage is to what no figure needs, and most is not.
    assert 0 < outcomes["figures"] < outcomes["message"]


@pytest.mark.parametrize("model", MODELS)
def test_damage_to_what_no_figure_needs_changes_none(model):
    config = copy.deepcopy(model)
    for holder, key in list(places(config)):
        if key == "config":
            holder[key]["kernel_initializer"] = holder["compile_config"] = ODD[-6:]
    assert Analysis(build(config)).totals == Analysis(build(model)).totals
