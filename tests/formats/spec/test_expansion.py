import pytest

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.spec import read_spec
from tests.support import build, figures, source_of, spec

UNIT = """
blocks:
  unit:
    args: {filters: required, kernel: 3, act: relu}
    layers:
      - conv: {filters: filters, kernel: kernel, padding: same}
      - activation: act
"""


def names(text, **overrides):
    return [layer.name for layer in figures(text, **overrides).layers]


def sources(text):
    return {layer.name: layer.node.sources for layer in figures(text).layers}


@pytest.mark.parametrize(
    "item",
    [
        "conv: {filters: 96, kernel: 11}",
        "{conv: 96, kernel: 11}",
        "{type: conv, filters: 96, kernel: 11}",
        "{name: conv1, conv: {filters: 96}, kernel: 11}",
        "{type: conv, params: {filters: 96, kernel: 11}}",
        "conv:\n    filters: 96\n    kernel: 11",
        "conv:\n      filters: 96\n      kernel: 11",
    ],
)
def test_item_forms_mean_the_same(item):
    (layer,) = figures(spec("20x20x3", item)).layers
    assert (layer.name, layer.shape, layer.params) == ("conv1", (96, 10, 10), 34944)


def test_automatic_names_step_around_given_ones():
    assert names(spec("8", "relu", "tanh: {name: relu2}", "relu", "relu6")) == ["relu1", "relu2", "relu3", "relu6_1"]


def test_counters_count_skipped_items():
    text = spec("8", "relu: {when: first}", "relu", top="vars: {first: true}")
    assert names(text, variables={"first": "false"}) == ["relu2"]


def test_paths_have_an_index_wherever_a_loop_is_written():
    text = spec("8x8x3", "unit: {name: a, filters: 4, repeat: 1}", "relu: {for: {n: [1, 2]}, repeat: n}", top=UNIT)
    assert names(text) == ["a.0.conv1", "a.0.activation1", "relu1.0.0", "relu1.1.0", "relu1.1.1"]


def test_only_named_structures_add_to_the_path():
    text = spec("8", "residual: [relu]", "residual: {name: r, layers: [relu]}", "parallel: [[relu], []]")
    assert sources(text) == {
        "relu1": ("input",),
        "add1": ("relu1", "input"),
        "r.relu1": ("add1",),
        "r.add1": ("r.relu1", "add1"),
        "relu2": ("r.add1",),
        "concat1": ("relu2", "r.add1"),
    }


def test_from_means_the_output_after_the_activation():
    text = spec("8", "dense: {name: a, units: 8, activation: relu}", "tanh", "add: {from: [a, previous]}")
    assert sources(text)["add1"] == ("a.relu", "tanh1")


def test_a_skipped_items_name_means_its_input():
    text = spec("8", "relu", "tanh: {name: a, when: false}", "elu: {name: b, repeat: 0}", "add: {from: [a, b]}")
    assert sources(text)["add1"] == ("relu1", "relu1")


def test_from_feeds_only_the_first_round():
    assert sources(spec("8", "relu", "tanh: {from: input, repeat: 2}"))["tanh1.1"] == ("tanh1.0",)


def test_in_channels_and_index_are_evaluated_each_round():
    layers = figures(spec("2", "dense: {units: in_channels * 2 + index, repeat: 3}")).layers
    assert [layer.shape for layer in layers] == [(4,), (9,), (20,)]


def test_a_layer_argument_is_resolved_where_the_call_is_written():
    blocks = "blocks: {up: {args: {skip: required}, layers: [relu: {name: a}, add: {from: [previous, skip]}]}}"
    assert sources(spec("8", "tanh: {name: a}", "up: a", top=blocks))["up1.add1"] == ("up1.a", "a")
    assert sources(spec("8", "tanh", "up: previous", top=blocks))["up1.add1"] == ("up1.a", "tanh1")


def test_names_resolve_outwards_and_input_is_the_blocks_own():
    blocks = "blocks: {b: [relu, add: {from: [previous, input, early]}]}"
    assert sources(spec("8", "tanh: {name: early}", "elu", "b", top=blocks))["b1.add1"] == ("b1.relu1", "elu1", "early")


def test_defaults_are_evaluated_in_order_at_the_call():
    blocks = "blocks: {b: {args: {t: 6, hidden: in_channels * t}, layers: [dense: hidden]}}"
    assert [layer.shape for layer in figures(spec("2", "b", "b: 2", "b: {t: None}", top=blocks)).layers] == [
        (12,),
        (24,),
        (144,),
    ]


def test_a_block_does_not_see_its_callers_variables():
    (fault,) = build(spec("8", "b: {repeat: 1}", top="blocks: {b: [dense: index + 1]}")).diagnostics
    assert fault.rule == "unknown-variable"


def test_an_error_in_a_block_points_at_the_line_and_the_call():
    (fault,) = build(spec("8x8x3", "relu", "unit: 10 / 4", top=UNIT)).diagnostics
    assert (fault.line, [call.line for call in fault.calls]) == (10, [4])
    assert fault.message == "`filters` comes out as 2.5, which is not whole"


def test_none_adds_no_activation():
    assert names(spec("8x8x3", "unit: {filters: 4, act: none}", "activation: linear", top=UNIT)) == ["unit1.conv1"]


@pytest.mark.parametrize("item", ["activation: {function: relu, act: tanh}", "{activation: relu, act: tanh}"])
def test_act_follows_a_named_activation_as_it_does_any_layer(item):
    assert names(spec("8", item)) == ["activation1", "activation1.tanh"]


def test_skip_false_runs_the_path_alone():
    assert names(spec("8", "residual: {layers: [dense: 4], shortcut: [dense: 4], skip: false}")) == ["dense1"]


def test_shared_block_counts_parameters_once_and_macs_twice():
    text = spec("8x8x4", "unit: {name: a, filters: 4}", "unit: {filters: 4, share: a, repeat: 2}", top=UNIT)
    totals = figures(text).totals
    assert (totals.params, totals.macs) == (4 * 4 * 9 + 4, 3 * 64 * 4 * 4 * 9)


@pytest.mark.parametrize(
    "second", ["dense: {units: 4, share: a}", "batchnorm: {share: a}", "dense: {units: 8, share: input}"]
)
def test_sharing_needs_the_same_weights(second):
    (fault,) = build(spec("8", "dense: {name: a, units: 8}", second)).diagnostics
    assert fault.rule == "share-mismatch"


def test_shared_rounds_pair_up_as_far_as_the_owner_has_loops():
    rows = "for: {n: [8, 4]}, units: 8"
    graph = figures(spec("8", f"dense: {{name: a, {rows}}}", f"dense: {{share: a, {rows}, repeat: 2}}")).graph
    assert [(graph.owner(node) and graph.owner(node).name) for node in graph.nodes] == [
        None,
        None,
        "a.0",
        "a.0",
        "a.1",
        "a.1",
    ]


def test_until_keeps_what_the_layer_needs_and_moves_shared_weights_to_it():
    text = spec(
        "8", "dense: {name: a, units: 8}", "dense: {name: b, units: 8, from: input, share: a}", "conv: {K: 1, F: 1}"
    )
    analysis = figures(text, until="b")
    assert ([layer.name for layer in analysis.layers], analysis.totals.params) == (["b"], 72)


def test_several_inputs_and_outputs():
    text = "inputs: {a: 4, b: 8x8x3}\nlayers: [fc: {name: x, units: 2, from: b}, concat: [a, x]]\noutputs: [x, concat1]"
    assert figures(text).graph.outputs == {"x": (2,), "concat1": (6,)}
    assert figures(text, inputs={None: "5"}).graph.inputs == {"a": (4,), "b": (3, 5, 5)}
    assert figures(text, inputs={"a": "5"}).graph.inputs == {"a": (5,), "b": (3, 8, 8)}


def test_the_output_among_several_inputs_is_not_guessed():
    (fault,) = build("inputs: {a: 4, b: 4}\nlayers: [relu: {when: false}]").diagnostics
    assert "`outputs`" in fault.help


def test_the_first_of_several_inputs_is_not_guessed():
    (fault,) = build("inputs: {a: 4, b: 4}\nlayers: [relu, tanh]").diagnostics
    assert "a, b" in fault.help


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"variables": {"clases": "3"}}, "did you mean `classes`"),
        ({"variables": {"classes": "[1,"}}, "is not a value"),
        ({"until": "dense2"}, "did you mean `dense1`"),
        ({"inputs": {"image": "3"}}, "no input named `image`"),
        ({"inputs": {None: "0"}}, "from 1"),
        ({"inputs": {None: "big"}}, "not a shape"),
    ],
)
def test_a_bad_override_is_wrong_usage(overrides, message):
    with pytest.raises(UsageError, match=message):
        build(spec("8", "dense: classes", top="vars: {classes: 2}"), **overrides)


def test_overrides_that_change_the_network_suspend_expect():
    source = source_of(
        spec("8", "dense: n", top="vars: {n: 2}\nexpect: {params: 18, macs: 16}\nbudget: {params: 1k, macs: None}")
    )

    def asserted(**overrides):
        graph = source.build(Overrides(**overrides))
        assert [budget.limit for budget in graph.spec.budgets] == [1000]
        return [expectation.figure for expectation in graph.spec.expectations]

    assert asserted(inputs={None: "9"}) == asserted(variables={"n": "3"}) == []
    assert asserted() == asserted(inputs={None: "8"}) == asserted(variables={"n": "2"}) == ["params", "macs"]
    assert asserted(batch=2) == ["params"]


def test_layers_after_an_error_stay_quiet_and_the_rest_is_checked():
    text = spec(
        "4x4x3", "conv: {filters: 2, kernel: 5}", "dense: 3", "dense: {units: 3, from: input}", "maxpool: 0", "relux"
    )
    assert [(fault.line, fault.rule) for fault in build(text).diagnostics] == [
        (3, "kernel-too-large"),
        (5, "dense-on-volume"),
        (6, "invalid-value"),
        (7, "unknown-layer"),
    ]


def test_unused_variables_mind_shadowing_and_skipped_items():
    text = spec("8x8x3", "unit: 4", "dense: {units: b, when: false}", top=f"vars: {{filters: 1, a: 2, b: a}}{UNIT}")
    assert list(build(text).spec.unused_variables) == ["filters"]


class TestInclude:
    @pytest.fixture
    def build_beside(self, tmp_path):
        def build_beside(item, **files):
            for name, text in files.items():
                (tmp_path / f"{name}.yaml").write_text(text)
            (tmp_path / "net.yaml").write_text(spec("16x16x3", item))
            return read_spec((tmp_path / "net.yaml").read_bytes(), str(tmp_path / "net.yaml")).build(Overrides())

        return build_beside

    BASE = spec("1x9x9", "conv: {name: c, filters: n, kernel: 3}", "dense: 5", top="vars: {n: 2}\nexpect: 7")

    def test_takes_a_file_up_to_a_layer_with_other_variables(self, build_beside):
        graph = build_beside("include: {name: b, model: base.yaml, until: c, set: {n: 8}}", base=self.BASE)
        assert (graph.outputs, graph.diagnostics, graph.spec.expectations) == ({"b.c": (8, 14, 14)}, [], [])

    def test_inline_keeps_the_names(self, build_beside):
        assert list(build_beside("include: {model: base.yaml, until: c, inline: true}", base=self.BASE).outputs) == [
            "c"
        ]

    def test_an_error_points_into_the_file_and_at_the_include(self, build_beside):
        (fault,) = build_beside("include: base.yaml", base=self.BASE).diagnostics
        assert (fault.path[-9:], fault.line, fault.calls[0].line) == ("base.yaml", 4, 3)

    @pytest.mark.parametrize("content", ["password: hunter2", "hunter2", "a: [hunter2", "\thunter2: 1"])
    def test_another_kind_of_file_is_not_quoted(self, build_beside, content):
        (fault,) = build_beside("include: other.yaml", other=content).diagnostics
        assert (fault.rule, fault.path[-8:]) == ("invalid-include", "net.yaml")
        assert "hunter2" not in fault.message + fault.help

    def test_a_cycle_is_refused(self, build_beside):
        (fault,) = build_beside("include: a.yaml", a=spec("8", "include: net.yaml")).diagnostics
        assert fault.rule == "recursive-definition"

    @pytest.mark.parametrize(
        ("item", "help"),
        [
            ("include: resnet5", "did you mean `resnet50`?"),
            ("include: {model: lenet5, until: conv9}", "did you mean"),
            ("include: {model: lenet5, set: {class: 3}}", "did you mean `classes`?"),
        ],
    )
    def test_misspellings(self, build_beside, item, help):
        assert any(help in fault.help for fault in build_beside(item).diagnostics)


@pytest.mark.parametrize(
    "item",
    [
        "dense: {units: nothing, repeat: 2}",
        "dense: {units: n / 2, for: {n: [2, 3]}}",
        "dense: {units: 0, for: {n: [1]}, repeat: 2}",
        "b: {repeat: 2}",
        "relu: {for: {}}",
    ],
)
def test_a_fault_in_a_round_is_never_lost(item):
    graph = build(spec("8", item, "relu", top="blocks: {b: {args: {n: 1 / 0}, layers: [relu]}}"))
    assert (graph.complete, len(graph.diagnostics)) == (False, 1)


def test_until_keeps_a_fault_that_also_came_in_what_it_cut():
    text = spec("8", "b", "b: {name: kept, from: input}", top="blocks: {b: [dense: nothing]}")
    (fault,) = build(text, until="kept").diagnostics
    assert (fault.layer, fault.calls[0].line, fault.occurrences) == ("kept.dense1", 4, 1)


def test_a_framework_argument_does_not_hide_a_missing_from():
    (fault,) = build("inputs: {a: 4, b: 4}\nlayers: [relu: {max_value: 6}]").diagnostics
    assert "a, b" in fault.help


def test_named_inputs_are_seen_in_nested_blocks_unless_a_layer_there_hides_them():
    blocks = "blocks: {outer: [inner], inner: [tanh: {name: left}, add: [left, right]]}"
    text = f"inputs: {{left: 4, right: 4}}\nlayers: [outer: {{from: left}}]\n{blocks}"
    assert sources(text)["outer1.inner1.add1"] == ("outer1.inner1.left", "right")


def test_the_name_of_a_residuals_merge_survives_switching_it_off():
    text = spec("8", "residual: {layers: [relu], skip: false}", "tanh", "add: [previous, add1]")
    assert sources(text)["add2"] == ("tanh1", "relu1")


def test_block_arguments_must_differ_in_more_than_spelling():
    (fault,) = build(spec("8", "b", top="blocks: {b: {args: {n_1: 1, n1: 2}, layers: [relu]}}")).diagnostics
    assert fault.rule == "duplicate-key"


@pytest.mark.parametrize("off", ["none", "None"])
@pytest.mark.parametrize("condition", ["act != none", "act != 'none'", "act not in (None, 'linear')", "act"])
def test_the_word_none_equals_none(off, condition):
    assert names(spec("8", "relu", f"tanh:\n    when: {condition}", top=f"vars: {{act: {off}}}")) == ["relu1"]


def test_sizes_inside_an_expression_are_not_hexadecimal():
    item = "conv: {filters: 1, kernel: 1x7 if wide else 7x1, padding: 0x3 if wide else 3x0}"
    assert figures(spec("8x8x3", item, top="vars: {wide: true}")).layers[0].shape == (1, 8, 8)


@pytest.mark.parametrize("word", ["flase", "n"])
def test_a_misspelt_flag_is_not_taken_as_true(word):
    with pytest.raises(UsageError, match="`true` or `false`"):
        build(spec("8", "relu: {when: se}", top="vars: {se: true}"), variables={"se": word})


@pytest.mark.parametrize("size", ["1x28x28", "{length: 2.5, channels: 3}", "length=-4,channels=3"])
def test_an_input_is_not_trimmed_to_fit(size):
    with pytest.raises(UsageError):
        build(spec("100x3", "relu"), inputs={None: size})


def test_zero_to_a_negative_power():
    (fault,) = build(spec("8", "dense: 0 ** -0.5")).diagnostics
    assert fault.message == "this divides by zero"


@pytest.mark.parametrize(
    "items",
    [
        ["conv: {K: 4, F: 3, P: 1, activation: relu}", "conv: {K: 4, F: 3, P: 1, share: previous}"],
        ["unit: 4", "unit: {filters: 4, share: previous}"],
        ["unit: {filters: 4, repeat: 1}", "unit: {filters: 4, share: previous}"],
    ],
)
def test_share_previous_means_the_whole_item(items):
    assert figures(spec("8x8x4", *items, top=UNIT)).totals.params == 4 * 4 * 9 + 4
