import json

import pytest
from hypothesis import given, settings

import cnncalc
from tests.networks import networks
from tests.support import BUNDLED, run

CONV = "conv: {filters: 4, kernel: 3, padding: 1}"


def spec(*layers, input="8x8x4"):
    return f"input: {input}\nlayers:\n" + "".join(f"  - {layer}\n" for layer in layers)


def changes(old, new):
    layers = cnncalc.diff(cnncalc.loads(old), cnncalc.loads(new)).layers
    return [(each.status, each.name, *(setting.name for setting in each.settings)) for each in layers]


@pytest.fixture
def compare(tmp_path):
    def compared(old, new, *options):
        (tmp_path / "new.yaml").write_text(new)
        return run("diff", "-", tmp_path / "new.yaml", *options, input=old)

    return compared


@pytest.mark.parametrize("count", [3, 1000])
def test_one_inserted_layer_is_one_row_though_names_shift(count):
    old = [CONV, "relu"] * count
    new = [*old[:2], "conv: {filters: 4, kernel: 1}", *old[2:]]
    assert changes(spec(*old), spec(*new)) == [("added", "conv2")]
    assert changes(spec(*new), spec(*old)) == [("removed", "conv2")]


def test_a_layer_that_was_frozen_is_named(compare):
    frozen = spec(CONV.replace("{", "{trainable: false, "), "relu", CONV)
    assert changes(spec(CONV, "relu", CONV), frozen) == [("changed", "conv1", "trainable")]
    assert "trainable true → false" in compare(spec(CONV, "relu", CONV), frozen).stdout
    (change,) = cnncalc.diff(cnncalc.loads(frozen), cnncalc.load(cnncalc.loads(frozen), freeze="conv2.bias")).layers
    assert change.settings == [("trainable", True, "partly")]


def test_among_equal_layers_the_new_name_is_the_added_one():
    extra = CONV.replace("{", "{name: extra, ")
    assert changes(spec(CONV, CONV, CONV), spec(CONV, extra, CONV, CONV)) == [("added", "extra")]
    deeper = cnncalc.diff("resnet18", cnncalc.load("resnet18", set={"depths": [2, 3, 2, 2]}))
    assert {(each.status, each.name[:8]) for each in deeper.layers} == {("added", "stage2.2")}


def test_layers_that_only_follow_have_no_settings():
    last = "conv: {filters: 4, kernel: 5, padding: 2}"
    found = changes(spec(CONV, last), spec("conv: {filters: 4, kernel: 2, stride: 2}", CONV, last))
    assert found == [("added", "conv1"), ("changed", "conv2"), ("changed", "conv3")]


def test_doubling_the_width_pairs_each_layer_with_itself():
    wider = cnncalc.diff("unet", cnncalc.load("unet", set={"width": 128}))
    assert all(each.old.node.name == each.new.node.name for each in wider.layers)
    assert len(wider.layers) == 53


@pytest.mark.parametrize(
    ("old", "new", "settings"),
    [
        (CONV, "conv: {name: other, filters: 4, kernel: [3, 3], padding: same, in_channels: 4}", None),
        ("depthwise_conv: 3", "conv: {filters: 4, kernel: 3, groups: 4}", None),
        ("maxpool: 2", "maxpool: {kernel: 2, stride: 2}", None),
        ("maxpool: 2", "avgpool: 2", ["type"]),
        ("maxpool: 2", "maxpool: 4", ["kernel", "stride"]),
        ("dropout: 0.5", "dropout: 0.2", ["rate"]),
        ("depthwise_conv: 3", "depthwise_conv: {kernel: 3, multiplier: 2}", ["filters"]),
    ],
)
def test_settings_count_by_their_effect(old, new, settings):
    assert [list(each[2:]) for each in changes(spec(old), spec(new))] == ([settings] if settings else [])


def test_wiring():
    def joined(sources):
        return spec(CONV, "relu", f"add: {{from: [{sources}]}}")

    assert changes(joined("relu1, input"), joined("relu1, conv1")) == [("changed", "add1", "from")]
    assert changes(joined("relu1, input"), joined("input, relu1")) == []


def test_branches_listed_in_another_order():
    left = ["conv: {name: a, from: input, filters: 2, kernel: 1}", "relu: {name: a2}"]
    right = ["conv: {name: b, from: input, filters: 3, kernel: 1}", "tanh: {name: b2}"]
    join = "concat: {from: [a2, b2]}"
    assert changes(spec(*left, *right, join), spec(*right, *left, join)) == []


@settings(max_examples=30)
@given(networks(), networks())
def test_the_rows_add_up_to_the_change_in_the_totals(old, new):
    difference = cnncalc.diff(cnncalc.loads(old), cnncalc.loads(new))
    for figure in ("params", "buffers", "macs", "flops"):
        assert sum(each.change(figure) for each in difference.layers) == difference.totals[figure].change


@settings(max_examples=25)
@given(networks(ranks=(2,)), networks(ranks=(2,)))
def test_any_two_networks_can_be_shown(tmp_path_factory, old, new):
    path = tmp_path_factory.getbasetemp() / "shown.yaml"
    path.write_text(new)
    listed = json.loads(run("diff", "-", path, "--json", input=old).stdout)["layers"]
    table = run("diff", "-", path, "--all", input=old).stdout
    assert sum(line[:2] in ("+ ", "− ", "~ ") for line in table.splitlines()) == len(listed)


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_spec_equals_its_layers_written_out(name):
    assert cnncalc.diff(name, cnncalc.loads(cnncalc.convert(name, "yaml"))).layers == []


def test_json(compare):
    record = json.loads(compare(spec(CONV), spec(CONV, CONV), "--json").stdout)
    assert record["totals"]["params"] == {"old": 148, "new": 296, "change": 148, "percent": 100.0}
    assert [(each["status"], each["name"], each["old"], each["new"]["macs"]) for each in record["layers"]] == [
        ("added", "conv2", None, 144 * 64)
    ]


@pytest.mark.parametrize(
    ("limits", "code"),
    [
        (["params=5%"], 0),
        (["params=4.99%"], 1),
        (["params=10"], 0),
        (["params=9"], 1),
        (["macs=5%", "weight_memory=39B"], 1),
        (["buffers=0%"], 0),
        (["params=-1%"], 2),
        (["speed=1"], 2),
    ],
)
def test_fail_over(compare, limits, code):
    old, new = (spec(f"dense: {{units: {units}, bias: false}}", input="10") for units in (20, 21))
    options = [word for limit in limits for word in ("--fail-over", limit)]
    assert compare(old, new, *options).exit_code == code
    assert compare(new, old, *options).exit_code == (2 if code == 2 else 0)


def test_growth_from_zero_exceeds_any_percentage(compare):
    result = compare(spec("relu"), spec(CONV), "--fail-over", "params=1000000%", "--fail-over", "macs=1M", "--json")
    record = json.loads(result.stdout)
    assert (result.exit_code, record["totals"]["params"]["percent"]) == (1, None)
    assert record["exceeded"] == [{"figure": "params", "allowed": "1000000%"}]


def test_markdown_keeps_names_as_text(compare):
    shown = compare(spec("relu"), spec("relu", 'tanh: {name: "a|<b>@c"}'), "--format", "markdown").stdout
    assert r"| added | a\|\<b\>\@c | tanh, output 8×8×4 |" in shown


def test_a_long_list_keeps_the_edits_and_says_what_it_left_out(compare):
    old, new = spec(*["relu"] * 99), spec(*["relu"] * 99, "tanh", input="9x9x4")
    shown = compare(old, new).stdout
    assert "+ tanh1" in shown
    assert "60 of the 100" in shown


def test_a_model_that_does_not_build(compare):
    result = compare(spec(CONV), spec("maxpool: 9"), "--json")
    record = json.loads(result.stdout)
    assert (result.exit_code, record["totals"], record["diagnostics"][0]["rule"]) == (1, None, "kernel-too-large")
    assert run("diff", "-", "-").exit_code == 2


def test_options_for_one_side():
    record = json.loads(
        run("diff", "lenet5", "lenet5", "--set", "classes=5", "--new-set", "classes=7", "--json").stdout
    )
    assert record["totals"]["params"]["change"] == 2 * 85


def test_a_layer_may_read_a_further_output():
    def reading(units, state):
        encoder = f"lstm: {{name: enc, units: {units}, return_state: true}}"
        return spec(encoder, f'dense: {{units: 5, from: "enc:{state}"}}', input="{length: 10, channels: 4}")

    assert changes(reading(8, "hidden"), reading(9, "hidden")) == [("changed", "enc", "units"), ("changed", "dense1")]
    assert changes(reading(8, "hidden"), reading(8, "cell")) == [("changed", "dense1", "from")]
