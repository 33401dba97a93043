"""Budgets on the figures of `cnncalc memory`."""

import pytest

import cnncalc
from tests.cli.test_lint import in_a_scratch_folder, lint, write  # noqa: F401 (a fixture)
from tests.support import run

# 4 MB of weights. With gradients, a step takes a little over 8 MB under SGD, 12 under momentum and 20 under Adam.
WIDE = "input: 1000\nlayers: [dense: {units: 1000, bias: false}]\n"
OVER = 1, [("net.yaml", "over-budget")]


@pytest.mark.parametrize(("optimizer", "megabytes"), [("sgd", 8), ("momentum", 12), (None, 20)])
def test_training_memory_follows_the_optimizer(optimizer, megabytes):
    for limit, rules in [(f"{megabytes}MB", ["over-budget"]), (f"{megabytes}.1MB", [])]:
        found = cnncalc.lint(cnncalc.loads(WIDE), budget={"training_memory": limit, "optimizer": optimizer})
        assert [each.rule for each in found] == rules


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("", [], OVER),
        ("", ["--optimizer", "sgd"], (0, [])),
        ("", ["--budget", "optimizer=sgd"], (0, [])),
        ('optimizer = "sgd"', [], (0, [])),
        ('budget.optimizer = "sgd"', [], (0, [])),
        ('optimizer = "sgd"', ["--optimizer", "adam"], OVER),
        ('optimizer = "adam"\nmodels = [{model = "net.yaml", optimizer = "sgd"}]', [], (0, [])),
        ('optimizer = "lion"', [], (2, None)),
        ('amp = "perhaps"', [], (2, None)),
    ],
)
def test_where_the_optimizer_is_set(table, options, expected):
    write({"net.yaml": WIDE + "budget: {training_memory: 9MB}", "pyproject.toml": f"[tool.cnncalc]\n{table}"})
    assert lint(*options) == expected if expected[0] < 2 else run("lint").exit_code == 2


def test_amp_saves_activations():
    # Each ReLU keeps its 1,000 × 100 outputs: 20 MB in all, or 10 MB in 16 bits.
    write({"net.yaml": "input: 100\nbatch: 1000\nlayers: [dense: {units: 100, activation: relu, repeat: 50}]"})
    budget = "--budget", "training_memory=21MB", "--optimizer", "sgd"
    assert (lint(*budget), lint(*budget, "--amp")) == (OVER, (0, []))


@pytest.mark.parametrize(("figure", "least", "most"), [("micro_ram", "2kB", "16KiB"), ("micro_flash", "1MB", "1.1MB")])
def test_a_microcontroller_holds_a_byte_for_each_value(figure, least, most):
    for limit, expected in [(least, OVER), (most, (0, []))]:
        write({"net.yaml": f"{WIDE}budget: {{{figure}: {limit}}}"})
        assert lint() == expected


def test_no_budget_is_met_by_a_model_that_its_target_cannot_run():
    (found,) = cnncalc.lint("r3d_18", budget={"micro_ram": "1TB"})
    assert (found.rule, found.severity) == ("over-budget", "error")
    assert "stem is a 3-D convolution" in found.message
