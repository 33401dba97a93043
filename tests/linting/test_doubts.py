import json

import pytest

import cnncalc
from cnncalc.linting import doubts
from cnncalc.linting.rules import all_rules
from tests.formats.keras.configs import conv, sequential
from tests.formats.keras.test_omissions import built_for


@pytest.fixture
def doubtful(tmp_path):
    """40 + 148 parameters, but its second layer was built for another size than arrives."""
    config = sequential((8, 8, 1), built_for(conv("a", activation="relu"), 8, 8, 1), built_for(conv("b"), 3, 3, 4))
    (tmp_path / "net.json").write_text(json.dumps(config))
    return tmp_path / "net.json"


def test_which_rules_cast_doubt():
    casting = {name for name, rule in all_rules().items() if rule.casts_doubt}
    assert casting >= {"fixed-size", "ambiguous-sharing", "shape-mismatch", "uncounted-macs"}


@pytest.mark.parametrize("select", [None, ["over-budget"]])
def test_no_budget_is_met_by_figures_in_doubt(doubtful, select):
    (error,) = [each for each in cnncalc.lint(doubtful, budget={"params": 188}, select=select) if not each.layer]
    assert (error.rule, error.severity) == ("over-budget", "error")
    assert error.notes == ("shape-mismatch: b was built for 3×3×4, but 6×6×4 arrives",)


def test_ignoring_the_rule_accepts_the_figures(doubtful):
    assert cnncalc.lint(doubtful, budget={"params": 188}, ignore=["shape-mismatch"]) == []
    (found,) = cnncalc.lint(doubtful, budget={"params": 187}, ignore=["shape-mismatch"])
    assert "1 over its budget" in found.message


def test_the_project_may_ignore_a_doubt(doubtful):
    graph = cnncalc.analyze(doubtful).graph
    assert [each.rule for each in doubts(graph)] == ["shape-mismatch"]
    doubtful.with_name("pyproject.toml").write_text('[tool.cnncalc]\nignore = ["shape-mismatch"]')
    assert doubts(graph) == []


def test_nothing_is_said_to_fit_on_figures_in_doubt(doubtful):
    found = cnncalc.memory(doubtful, limit="1GB")
    assert (found.fits, found.largest["batch"], found.passed) == (False, None, False)
    assert cnncalc.memory(doubtful, limit="1GB", ignore=["shape-mismatch"]).fits
