import ast
import json
import re
import subprocess
import sys
from pkgutil import resolve_name

import pytest

import cnncalc
from cnncalc.linting.manual import manuals
from cnncalc.linting.rules import CHECKED, all_rules
from tests.support import ROOT, check_generated, run


@pytest.mark.parametrize("name", [name for name, manual in manuals().items() if manual.bad])
def test_the_bad_example_breaks_the_rule_and_the_good_one_breaks_none(name):
    manual = manuals()[name]
    found = [each for each in cnncalc.lint(cnncalc.loads(manual.bad)) if each.rule == name]
    assert [each.severity for each in found] == [manual.severity]
    assert found[0].help and found[0].line
    assert cnncalc.lint(cnncalc.loads(manual.good)) == []


def rule_names_in(module):
    """Dashed words that are passed to something that makes a diagnostic, or stand for or are compared with a `rule`."""
    for node in ast.walk(ast.parse(module.read_text(encoding="utf-8"))):
        values = []
        if isinstance(node, ast.Call):
            called = ast.unparse(node.func).rpartition(".")[2]
            if re.search("fault|error|diagnostic|report|malformed|misfit|refus|__init__", called, re.IGNORECASE):
                values = node.args
            values = [*values, *(keyword.value for keyword in node.keywords if keyword.arg == "rule")]
        elif isinstance(node, ast.Compare) and re.search(r"\brule(\.name)?$", ast.unparse(node.left)):
            values = list(ast.walk(node.comparators[0]))
        elif isinstance(node, ast.arguments) and any(each.arg == "rule" for each in node.args):
            values = node.defaults
        for value in values:
            for each in (value.body, value.orelse) if isinstance(value, ast.IfExp) else (value,):
                if isinstance(each, ast.Constant) and re.fullmatch(r"[a-z]+(-[a-z]+)+", str(each.value)):
                    yield each.value


def test_the_manuals_are_those_of_the_rules_in_the_source():
    used = {name for module in (ROOT / "cnncalc").rglob("*.py") for name in rule_names_in(module)}
    assert used | set(CHECKED) == set(all_rules())


@pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())
def test_a_rule_has_a_manual_and_names_functions_that_exist(rule):
    assert manuals()[rule.name].summary.endswith(".")
    for name in filter(None, (rule.fixer, rule.trace)):
        assert callable(resolve_name(f"cnncalc.linting.fixes.{name}"))


def test_a_clean_summary_loads_no_fixer_and_no_manual_of_an_error():
    program = "import cnncalc.cli, sys; cnncalc.cli.cli(['lenet5'], standalone_mode=False)"
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    loaded = subprocess.run([sys.executable, "-c", listing + program], capture_output=True, text=True).stdout
    assert "cnncalc.linting.engine" in loaded
    assert not re.findall(r"cnncalc\S*(?:fixes|manual|_errors|edit)\S*", loaded)


def test_the_page_is_current():
    optional = [
        f"| `{each.name}` | {each.severity} | {each.summary} {each.explanation} |"
        for each in manuals().values()
        if each.ignorable
    ]
    fatal = [f"| `{each.name}` | {each.summary} |" for each in manuals().values() if not each.ignorable]
    lines = ["## Rules that can be ignored", "", "| rule | severity | when |", "|---|---|---|", *optional, ""]
    lines += ["## Errors that stop a build", "", "| rule | when |", "|---|---|", *fatal]
    check_generated("rules.md", "rules", "\n".join(lines))


def test_markdown_has_a_link_and_a_section_for_each_rule():
    page = run("rules", "--format", "markdown").stdout
    assert re.findall(r"\(#([a-z-]+)\)", page) == re.findall(r"^### (.*)", page, re.M) == list(manuals())


def test_the_list_fits_a_terminal_and_names_every_rule():
    lines = run("rules").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert set(manuals()) <= {line.split()[0] for line in lines if line}


def test_one_manual_is_shown_with_its_examples():
    text = run("rules", "Dropped_Input").stdout
    assert text.startswith("dropped-input (warning)\n")
    assert "Bad:\n    input: 7x7x3\n" in text
    assert json.loads(run("rules", "checkerboard", "--json").stdout)["severity"] == "note"


def test_an_unknown_rule_gets_a_suggestion():
    result = run("rules", "checkerbord")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "did you mean `checkerboard`?" in result.stderr
