import json

import pytest

from cnncalc import layers
from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.keras.read.reader import read_json
from tests.formats.keras.configs import (
    build,
    called,
    conv,
    figures,
    functional,
    layer,
    operation,
    sequential,
    start,
    tensor,
    wrapped,
)

FIRST = {"data_format": "channels_first"}


@pytest.mark.parametrize(
    ("shape", "entry", "expected"),
    [
        ((8, 10, 3), conv("c", 4, 3), ([(4, 6, 8)], 112, 0, 108 * 48)),
        ((3, 8, 10), conv("c", 4, 3, **FIRST), ([(4, 6, 8)], 112, 0, 108 * 48)),
        (
            (9, 10, 4),
            conv("c", 6, [1, 3], strides=2, padding="same", groups=2, use_bias=False),
            ([(6, 5, 5)], 36, 0, 900),
        ),
        ((8, 10, 3), conv("c", 4.0, 3), ([(4, 6, 8)], 112, 0, 108 * 48)),
        (
            (20, 2),
            layer("Conv1D", "c", filters=3, kernel_size=[2], dilation_rate=[4], padding="causal"),
            ([(3, 20)], 15, 0, 240),
        ),
        ((5, 6, 2), layer("DepthwiseConv2D", "c", kernel_size=3, depth_multiplier=2), ([(4, 3, 4)], 40, 0, 36 * 12)),
        ((5, 6, 2), layer("Conv2DTranspose", "c", filters=1, kernel_size=2, strides=3), ([(1, 15, 18)], 9, 0, 240)),
        (
            (5, 6, 2),
            layer("Conv2DTranspose", "c", filters=1, kernel_size=3, strides=2, padding="same", output_padding=0),
            ([(1, 9, 11)], 19, 0, 540),
        ),
        ((5, 6, 2), layer("LocallyConnected2D", "c", filters=3, kernel_size=3), ([(3, 3, 4)], 12 * 57, 0, 12 * 54)),
        ((5, 6, 2), layer("Dense", "d", units=7), ([(7, 5, 6)], 21, 0, 420)),
        ((5, 6, 2), layer("BatchNormalization", "b", axis=[1], scale=False), ([(2, 5, 6)], 5, 10, 0)),
        ((5, 6, 2), layer("Normalization", "n", axis=[-1]), ([(2, 5, 6)], 0, 5, 0)),
        ((5, 6, 2), layer("Normalization", "n", axis=None), ([(2, 5, 6)], 0, 3, 0)),
        ((5, 6, 2), layer("Normalization", "n", axis=[-1], mean=[1, 2], variance=[3, 4]), ([(2, 5, 6)], 0, 0, 0)),
        ((5, 6, 2), layer("PReLU", "p"), ([(2, 5, 6)], 60, 0, 0)),
        ((5, 6, 2), layer("PReLU", "p", shared_axes=[1, 2]), ([(2, 5, 6)], 2, 0, 0)),
        ((5, 6, 2), layer("Permute", "p", dims=[3, 1, 2]), ([(6, 2, 5)], 0, 0, 0)),
        ((5, 6, 2), layer("Reshape", "r", target_shape=[-1, 4]), ([(4, 15)], 0, 0, 0)),
        ((5, 2), layer("ZeroPadding1D", "z", padding=[1, 2]), ([(2, 8)], 0, 0, 0)),
        ((5, 6, 2), layer("ZeroPadding2D", "z", padding=[1, 2]), ([(2, 7, 10)], 0, 0, 0)),
        ((7,), layer("Embedding", "e", input_dim=10, output_dim=3), ([(3, 7)], 30, 0, 0)),
        # Four projections of 6 × 8 × 8, and two products of 2 × 6 × 6 × 4.
        ((6, 8), layer("MultiHeadAttention", "a", num_heads=2, key_dim=4), ([(8, 6)], 288, 0, 1536 + 576)),
    ],
)
def test_one_layer(shape, entry, expected):
    arguments = [tensor("image")] * (2 if "Attention" in entry["class_name"] else 1)
    assert figures(functional([start(shape), called(entry, arguments)])) == expected


def test_an_activation_is_a_node_under_its_layer():
    leaky = layer("LeakyReLU", "any", alpha=0.10000000149011612)
    graph = build(
        sequential((9, 9, 1), conv("a", activation="relu"), conv("b", activation=leaky), conv("c", activation="linear"))
    )
    assert [node.name for node in graph.nodes] == ["a", "a.relu", "b", "b.leaky_relu", "c"]
    assert graph.nodes[3].layer == layers.LeakyRelu(slope=0.1)


@pytest.mark.parametrize(("key", "slope"), [("batch_input_shape", 0.2), ("batch_shape", 1 / 6)])
def test_hard_sigmoid_changed_in_keras_3(key, slope):
    entries = [start((4,), key=key), layer("Activation", "a", activation="hard_sigmoid")]
    assert build({"class_name": "Sequential", "config": {"layers": entries}}).nodes[0].layer.slope == slope


def test_softmax_acts_on_the_last_axis_even_with_channels_first():
    graph = build(sequential((3, 8, 10), conv("c", activation="softmax", **FIRST)))
    assert (graph.layout, graph.nodes[1].layer.axis) == ("channels_first", 2)


def test_a_sequential_of_early_keras_2_is_a_bare_list():
    entries = [conv("c", batch_input_shape=[None, 5, 5, 1]), layer("Flatten", "f")]
    assert figures({"class_name": "Sequential", "config": entries}) == ([(36,)], 40, 0, 324)


def test_a_shared_layer_waits_for_its_input_and_counts_once():
    twice = called(conv("a", 3, 1), [tensor("image")], [tensor("b")])
    config = functional([start((4, 5, 3)), twice, called(conv("b", 3, 1), [tensor("a")])], ["a", 1, 0])
    graph = build(config)
    assert [(node.name, (graph.owner(node) and graph.owner(node).name)) for node in graph.nodes] == [
        ("a", None),
        ("b", None),
        ("a_call2", "a"),
    ]
    assert figures(config) == ([(3, 4, 5)], 24, 0, 540)


def tower(name="tower", **entry):
    return functional([start((4, 5, 3)), called(conv("c", 3, 1) | entry, [tensor("image")])], name=name)


@pytest.mark.parametrize(
    "calls",
    [
        [{"args": [tensor("image")]}, {"args": [tensor("tower", 0)]}],
        [[["image", 0, 0, {}]], [["tower", 1, 0, {}]]],
    ],
    ids=["keras 3", "keras 2"],
)
def test_each_version_numbers_the_calls_of_a_nested_model_in_its_own_way(calls):
    graph = build(functional([start((4, 5, 3)), tower() | {"inbound_nodes": calls}], ["tower", 2, 0]))
    assert [(node.name, node.sources) for node in graph.nodes] == [
        ("tower.c", ("image",)),
        ("tower_call2.c", ("tower.c",)),
    ]
    assert list(graph.outputs) == ["tower_call2.c"]


@pytest.mark.parametrize(("first", "second", "params"), [(None, None, 24), (None, 7, 12), (7, 7, 12)])
def test_nested_models_share_a_layer_only_if_it_is_tagged(first, second, params):
    towers = tower("a", shared_object_id=first), tower("b", shared_object_id=second)
    assert figures(sequential((4, 5, 3), *towers))[1] == params


def test_operations_of_keras_3():
    whole = {"class_name": "__slice__", "config": {}}
    every_other = {"class_name": "__slice__", "config": {"step": 2}}
    means = {"class_name": "__numpy__", "config": {"value": [1.0, 2.0, 3.0]}}
    graph = build(
        functional(
            [
                start((4, 6, 3)),
                operation("Subtract", "centred", tensor("image"), means),
                operation("TrueDivide", "inverse", 2, tensor("centred")),
                operation("Mean", "grey", tensor("inverse"), axis=[-1]),
                operation("GetItem", "rows", tensor("grey"), [whole, every_other]),
            ]
        )
    )
    assert graph.outputs == {"rows": (6, 2)}
    assert next(node for node in graph.nodes if node.name == "inverse").sources == ("inverse.constant", "centred")


def test_an_image_operation_follows_the_models_data_format():
    resize = operation("Resize", "r", tensor("c"), size=[5, 7])
    config = functional([start((3, 8, 10)), called(conv("c", **FIRST), [tensor("image")]), resize])
    assert build(config).outputs == {"r": (4, 5, 7)}


def test_keras_2_shape_arithmetic_follows_the_input():
    config = functional(
        [
            start((8, 10, 3), key="batch_input_shape"),
            wrapped("compat.v1.shape", "tf.shape", ["image", 0, 0]),
            wrapped("__operators__.getitem", "sizes", ["tf.shape", 0, 0], slice_spec={"start": 1, "stop": 3}),
            wrapped("compat.v1.floor_div", "half", ["sizes", 0, 0], y=2),
            wrapped("image.resize", "small", ["image", 0, 0], size=["half", 0, 0]),
            wrapped("math.subtract", "tf.math.subtract", ["_CONSTANT_VALUE", -1, 1.0], y=["small", 0, 0]),
        ]
    )
    assert build(config).outputs == {"tf_math_subtract": (3, 4, 5)}
    assert figures(config, inputs={None: "20x30"})[0] == [(3, 10, 15)]


def test_an_operation_of_keras_2_3_keeps_its_constants_apart():
    entry = layer("TensorFlowOpLayer", "less", node_def={"op": "Sub"}, constants={"0": 3.0})
    graph = build(functional([start((4,)), entry | {"inbound_nodes": [[["image", 0, 0, {}]]]}]))
    assert (graph.nodes[0].layer.value, graph.nodes[1].sources) == (3, ("less.constant", "image"))


def test_the_lambda_of_inception_resnet_is_read():
    scale = layer("Lambda", "block", module="keras.applications.inception_resnet_v2", arguments={"scale": 0.17})
    graph = build(functional([start((4, 4, 2)), scale | {"inbound_nodes": [[["image", 0, 0, {}]] * 2]}]))
    assert [node.layer.type_name for node in graph.nodes] == ["constant", "multiply", "add"]


def test_an_open_size_needs_input():
    config = sequential((None, None, 3), conv("c"))
    with pytest.raises(UsageError, match="--input"):
        build(config)
    assert figures(config, inputs={None: "8x10"})[0] == [(4, 6, 8)]


@pytest.mark.parametrize(
    ("entry", "severity"),
    [
        (layer("Reshape", "frozen", target_shape=[64, 3]), "error"),
        (layer("Resizing", "frozen", height=4, width=4), "warning"),
    ],
)
def test_a_size_in_the_file_does_not_follow_input(entry, severity):
    config = sequential((8, 8, 3), entry)
    assert not build(config, inputs={None: "8"}).diagnostics
    (found,) = build(config, inputs={None: "12"}).diagnostics
    assert (found.rule, found.layer, found.severity) == ("fixed-size", "frozen", severity)


def test_frames_in_the_batch_are_spoken_of_as_a_multiple_of_it():
    config = sequential((3, 4, 2), layer("TimeDistributed", "t", layer=layer("Reshape", "r", target_shape=[8])))
    assert build(config, inputs={None: "3x5"}).diagnostics[0].message == "t can't reshape 3N×5×2 to 3N×8"


def test_a_build_does_not_depend_on_earlier_ones():
    gate = called(layer("AveragePooling2D", "p", pool_size=8), [tensor("c")])
    entries = [start((8, 8, 3)), called(conv("c", 3, 1, activation="relu"), [tensor("image")], [tensor("n")]), gate]
    entries.append(called(layer("Multiply", "m"), [[tensor("c"), tensor("p")]]))
    entries.append(called(layer("BatchNormalization", "n", axis=[1, 2]), [tensor("m")]))
    config = functional(entries, ["c", 1, 0])
    source = read_json(json.dumps(config).encode(), "net.json")
    for size in ("8", "12", "4", "16", "9x10", "8"):
        assert source.build(Overrides(inputs={None: size})) == build(config, inputs={None: size})


@pytest.mark.parametrize(
    "last",
    [
        called(layer("Add", "it"), [[tensor("c"), tensor("p")]]),
        operation("GetItem", "it", tensor("c"), [{"start": None}, {"stop": 8}]),
    ],
)
def test_layers_that_suit_one_size_are_not_reused_where_they_do_not_suit_another(last):
    pool = called(layer("MaxPooling2D", "p", pool_size=1, strides=8), [tensor("c")])
    for own, size in [(1, "8"), (8, "1"), (8, "16")]:
        config = functional([start((own, own, 3)), called(conv("c", 3, 1), [tensor("image")]), pool, last], "p", "it")
        declared = functional([start((int(size), int(size), 3)), *config["config"]["layers"][1:]], "p", "it")
        assert build(config, inputs={None: size}).nodes == build(declared).nodes


@pytest.mark.parametrize("shape", [(1, 1, 3), (4, 6, 3), (6, 4, 3), (5, 5, 1), (5, 5, 2)])
def test_a_resized_model_is_as_if_it_were_made_for_that_size(shape):
    def made_for(own):
        scaling = layer("Rescaling", "s", scale=[1, 2, 3]), layer("Normalization", "n", mean=[1, 2, 3], variance=1)
        gate = layer("GlobalMaxPooling2D", "g"), layer("Reshape", "r", target_shape=[1, 1, -1])
        gated = called(layer("Multiply", "m"), [[tensor("n"), tensor("r")]])
        head = called(layer("Flatten", "f"), [tensor("m")]), called(layer("Dense", "d", units=2), [tensor("f")])
        return functional([start(own), *on_image(*scaling[shape[2] < 3 :], *gate), gated, *head])

    resized, made = build(made_for((4, 6, 3)), inputs={None: "x".join(map(str, shape))}), build(made_for(shape))
    assert (resized.nodes, resized.complete) == (made.nodes, shape[2] == 3)


def test_a_later_build_keeps_what_is_frozen_and_how_wide_it_is():
    config = sequential((8, 8, 3), conv("a", activation="relu", trainable=False), conv("b", dtype="mixed_float16"))
    source = read_json(json.dumps(config).encode(), "net.json")
    for overrides in ({"dtype": "int8", "freeze": ("b",)}, {}, {"inputs": {None: "12"}}, {"inputs": {None: "4"}}):
        assert source.build(Overrides(**overrides)) == build(config, **overrides)
    assert Analysis(source.build(Overrides())).totals.trainable_params == 148


def test_a_failed_build_leaves_sharing_as_it_was():
    twice = called(conv("c"), [tensor("a")], [tensor("b")])
    config = functional([start((8, 8, 3), "a"), start((8, 8, 3), "b"), twice], "c", ["c", 1, 0])
    source = read_json(json.dumps(config).encode(), "net.json")
    for inputs in ({"a": "2"}, {}, {None: "2"}):
        assert source.build(Overrides(inputs=inputs)) == build(config, inputs=inputs)


def test_a_recorded_shape_is_only_cross_checked():
    stale = called(layer("Flatten", "f"), [tensor("c", shape=[None, 6, 6, 9])])
    graph = build(functional([start((8, 8, 3)), called(conv("c"), [tensor("image")]), stale]))
    assert graph.outputs == {"f": (144,)}
    assert [(each.severity, each.message) for each in graph.diagnostics] == [
        ("warning", "c gives N×6×6×4, but the file records ?×6×6×9")
    ]


def test_until_keeps_all_that_a_layer_stores_and_drops_later_faults():
    config = sequential((8, 8, 3), layer("Normalization", "n"), conv("c", activation="relu"), layer("LSTM", "l"))
    assert figures(config, until="c") == ([(4, 6, 6)], 112, 7, 108 * 36)


@pytest.mark.parametrize(
    ("policy", "computes", "stores"),
    [("float16", "float16", "float16"), ("mixed_bfloat16", "bfloat16", "float32"), (None, "float32", "float32")],
)
def test_a_policy_gives_the_width_of_the_values_and_of_the_weights(policy, computes, stores):
    graph = build(sequential((8, 8, 3), conv("c", activation="relu", dtype=policy and {"config": {"name": policy}})))
    assert [node.dtype for node in graph.nodes] == [computes] * 2
    assert {array.dtype for array in graph.nodes[0].arrays.values()} == {stores}


@pytest.mark.parametrize(
    ("written", "types"), [("int32", ["int32", "float32"]), ("mixed_float16", ["float32", "float16"])]
)
def test_a_first_layer_may_declare_the_input(written, types):
    first = layer("Embedding", "e", input_dim=5, output_dim=2, batch_input_shape=[None, 3], dtype=written)
    assert [value.dtype for value in build({"class_name": "Sequential", "config": [first]}).values.values()] == types


def test_an_input_of_an_unknown_type_is_an_error():
    config = sequential((4,), layer("Dense", "d", units=2))
    config["config"]["layers"][0]["config"]["dtype"] = "string"
    (found,) = build(config).diagnostics
    assert found.message.startswith("image has values of type string")


@pytest.mark.parametrize(("key", "trainable"), [("batch_input_shape", 15), ("batch_shape", 35)])
def test_a_layer_thawed_inside_a_frozen_model_trains_only_in_keras_3(key, trainable):
    base = {"class_name": "Sequential", "config": {"name": "base", "trainable": False}}
    base["config"]["layers"] = [layer("Dense", "a", units=4, trainable=False), layer("Dense", "b", units=4)]
    entries = [start((4,), key=key), base, layer("Dense", "head", units=3)]
    totals = Analysis(build({"class_name": "Sequential", "config": {"layers": entries}})).totals
    assert (totals.params, totals.trainable_params) == (55, trainable)


@pytest.mark.parametrize(("flags", "noted"), [((False, True), True), ((False, False), False), ((True, True), False)])
def test_a_keras_2_model_that_may_be_frozen_round_its_thawed_layers(flags, noted):
    inside = [layer("Dense", name, units=4, trainable=flag) for name, flag in zip("ab", flags, strict=True)]
    base = {"class_name": "Sequential", "config": {"name": "base", "layers": inside}}
    graph = build({"class_name": "Sequential", "config": {"layers": [start((4,), key="batch_input_shape"), base]}})
    assert [(each.rule, each.layer) for each in graph.diagnostics] == [("unrecorded-setting", "base")] * noted
    assert Analysis(graph).totals.trainable_params == 20 * sum(flags)


@pytest.mark.parametrize(
    ("function", "keywords", "shape", "macs"),
    [
        ("compat.v1.nn.conv2d", {"filters": [[[[1, 1]] * 3] * 2] * 2, "dilations": [1, 1, 1, 1]}, (2, 4, 4), 16 * 24),
        ("compat.v1.nn.depthwise_conv2d", {"filter": [[[[1]] * 3] * 2] * 2}, (3, 4, 4), 16 * 12),
        ("nn.max_pool2d", {"ksize": [1, 2, 2, 1]}, (3, 4, 4), 0),
        ("image.extract_patches", {"sizes": [1, 2, 2, 1], "rates": [1, 3, 3, 1]}, (12, 3, 3), 0),
    ],
)
def test_tensorflow_lists_a_window_for_every_axis(function, keywords, shape, macs):
    entry = wrapped(function, "it", ["image", 0, 0], strides=[1, 2, 2, 1], padding="VALID", **keywords)
    assert figures(functional([start((8, 8, 3), key="batch_input_shape"), entry])) == ([shape], 0, 0, macs)


def test_layers_written_by_hand_are_not_taken_for_operations_of_the_same_name():
    norm = called({"class_name": "LayerNormalization", "config": {"name": "n"}}, [tensor("image")])
    dot = called({"class_name": "Dot", "config": {"name": "d", "axes": 1}}, [[tensor("n"), tensor("n")]])
    assert figures(functional([start((4,)), norm, dot])) == ([(1,)], 8, 0, 4)


@pytest.mark.parametrize("activation", ["mine", {"class_name": "function", "module": "builtins", "config": "mine"}])
def test_the_table_goes_on_past_an_activation_that_is_code(activation):
    graph = build(sequential((8, 8, 3), conv("c", activation=activation), conv("next")))
    (found,) = graph.diagnostics
    assert (found.rule, found.layer) == ("unsupported-op", "c.activation")
    assert found.message.startswith("cnncalc can't read the activation mine")
    assert Analysis(graph).partial_totals.params == 112 + 148


@pytest.mark.parametrize("where", ["output_shape", "build_config", "call"])
def test_the_table_goes_on_past_a_lambda_whose_shape_is_recorded(where):
    code, after = layer("Lambda", "f", output_shape=[4, 4, 6] if where == "output_shape" else None), conv("c")
    config = sequential((8, 8, 3), code, after)
    if where == "build_config":
        after["build_config"] = {"input_shape": [None, 4, 4, 6]}
    elif where == "call":
        entries = called(code, [tensor("image")]), called(after, [tensor("f", shape=[None, 4, 4, 6])])
        config = functional([start((8, 8, 3)), *entries])
    graph = build(config)
    assert (graph.complete, graph.outputs) == (False, {"c": (4, 2, 2)})
    assert Analysis(graph).partial_totals.macs == 4 * 216
    assert not build(config, inputs={None: "12"}).outputs  # the record is for another size


def sliced(**bounds):
    key = [{"class_name": "__slice__", "config": each} for each in ({}, bounds)]
    return operation("GetItem", "it", tensor("image"), key)


def on_image(*entries):
    sources = ["image", *(each["config"]["name"] for each in entries)]
    return [
        each if "inbound_nodes" in each else called(each, [tensor(x)])
        for each, x in zip(entries, sources, strict=False)
    ]


POOLED = layer("GlobalAveragePooling2D", "g", keepdims=True)


@pytest.mark.parametrize(
    ("entries", "frozen"),
    [
        ([layer("AveragePooling2D", "it", pool_size=16)], True),
        ([layer("MaxPooling2D", "it", pool_size=[16, 1])], True),
        ([POOLED, layer("UpSampling2D", "it", size=16)], True),
        ([POOLED, layer("Resizing", "it", height=16, width=16)], True),
        ([layer("GlobalMaxPooling2D", "g"), layer("RepeatVector", "it", n=16)], True),
        ([POOLED, operation("Tile", "it", tensor("g"), repeats=[1, 16, 16, 1])], True),
        ([layer("Reshape", "it", target_shape=[16, -1])], True),
        ([operation("Reshape", "it", tensor("image"), newshape=[-1, 1024])], True),
        ([sliced(stop=8)], True),
        ([sliced(start=8)], True),
        ([sliced(start=-4)], True),
        ([layer("MaxPooling2D", name, pool_size=2) for name in ("a", "b", "c", "it")], False),
        ([layer("UpSampling2D", "it", size=16)], False),
        ([POOLED, layer("UpSampling2D", "it", size=3)], False),
        ([layer("Reshape", "it", target_shape=[-1, 4])], False),
        ([layer("TimeDistributed", "it", layer=layer("GRU", "inner", units=2))], False),
        ([sliced(start=1)], False),
        ([sliced(stop=1)], False),
        ([sliced(start=2, stop=-2)], False),
        ([sliced(step=2)], False),
    ],
)
def test_a_number_that_stands_for_a_size_of_the_input_is_reported_at_another(entries, frozen):
    config = functional([start((16, 16, 4)), *on_image(*entries)])
    assert not build(config).diagnostics
    found = [(each.rule, each.severity, each.layer) for each in build(config, inputs={None: "32"}).diagnostics]
    assert found == [("fixed-size", "warning", "it")] * frozen
