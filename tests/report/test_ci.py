import json
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from tests.support import run

ODD_PATH = "a, b: 100%.yaml"
SPEC = """\
input: 4x4x1
blocks: {unit: [maxpool: 5]}
layers:
  - conv: {filters: 1, kernel: 1, name: "<a>&%0A[b](c)"}
  - conv: {filters: 1, kernel: 1}
  - batchnorm
  - unit
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(ODD_PATH).write_text(SPEC)
    Path("warned.yaml").write_text("input: 16\nlayers: [dense: 4, dense: 2]\n")


def report(output_format, *arguments):
    return run("lint", "--format", output_format, *arguments).stdout


def test_github_annotations_are_one_escaped_line_each():
    error, warning, notice = report("github", ODD_PATH).splitlines()
    assert error.startswith(
        "::error file=a%2C b%3A 100%25.yaml,line=2,col=17,endLine=2,endColumn=23,title=kernel-too-large::a 5×5 kernel"
    )
    assert "%0Acalled from a, b: 100%25.yaml:7:5: - unit%0Ahelp: " in error
    assert warning.startswith("::warning ")
    assert "between <a>&%250A[b](c) and conv1" in warning
    assert notice.startswith("::notice ")


def test_a_line_break_in_a_path_cannot_start_a_command():
    Path("a\n::error::b.yaml").write_text("input: 16\nlayers: [maxpool: 2]")
    (line,) = report("github", "a\n::error::b.yaml").splitlines()
    assert line.count("::") == 2


def test_sarif():
    log = json.loads(report("sarif", ODD_PATH, "missing.yaml"))
    (only,) = log["runs"]
    rules, results = only["tool"]["driver"]["rules"], only["results"]
    assert log["version"] == "2.1.0"
    assert [each["level"] for each in results] == ["error", "warning", "note"]
    assert [rules[each["ruleIndex"]]["id"] for each in results] == [each["ruleId"] for each in results]
    place = results[0]["locations"][0]["physicalLocation"]
    assert re.fullmatch(r"[\w.%]+", place["artifactLocation"]["uri"])
    assert unquote(place["artifactLocation"]["uri"]) == ODD_PATH
    assert place["region"] == {"startLine": 2, "startColumn": 17, "endLine": 2, "endColumn": 24}
    assert results[0]["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 7
    assert "](" not in results[1]["message"]["text"]
    assert only["invocations"][0]["executionSuccessful"] is False


def test_gitlab_has_the_required_fields():
    issues = json.loads(report("gitlab", f"./{ODD_PATH}"))
    assert [each["severity"] for each in issues] == ["major", "minor", "info"]
    assert set(issues[0]) == {"description", "check_name", "fingerprint", "severity", "location"}
    assert issues[0]["location"] == {"path": ODD_PATH, "lines": {"begin": 2, "end": 2}}


def test_fingerprints_are_distinct_and_outlast_edits():
    def fingerprints(text):
        Path("net.yaml").write_text(text)
        return [each["fingerprint"] for each in json.loads(report("gitlab", "net.yaml"))]

    text = SPEC + "ignore: [nothing, nothing]\n"
    before = fingerprints(text)
    assert len(set(before)) == len(before) == 5
    assert fingerprints("# moved down\n" + text.replace("4x4x1", "3x3x1")) == before


@pytest.mark.parametrize(("options", "failures"), [((), 1), (("--strict",), 2)])
def test_junit_fails_the_models_that_fail_the_run(options, failures):
    root = ElementTree.fromstring(report("junit", ODD_PATH, "warned.yaml", "lenet5", "no\x1b.yaml", *options))
    (suite,) = root
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", str(failures), "1"]
    broken, warned, clean, missing = suite
    assert broken.get("name") == ODD_PATH
    assert "between <a>&%0A[b](c) and conv1" in broken.findtext("failure")
    assert [child.tag for child in warned] == ["failure" if options else "system-out"]
    assert (len(clean), missing[0].tag) == (0, "error")


def test_a_clean_run_gives_valid_empty_reports():
    assert report("github", "lenet5") == ""
    assert json.loads(report("json", "lenet5")) == json.loads(report("gitlab", "lenet5")) == []
    assert json.loads(report("sarif", "lenet5"))["runs"][0]["results"] == []


def test_sarif_carries_the_fixes_and_the_end_that_json_has():
    spec = "input: 4x4x1\nlayers: [conv: {filters: 1, kernel: 5}]"
    (found,) = json.loads(run("lint", "-", "--json", input=spec).stdout)
    (result,) = json.loads(run("lint", "-", "--format", "sarif", input=spec).stdout)["runs"][0]["results"]
    assert (found["column"], found["end_column"]) == (10, 14)
    assert result["locations"][0]["physicalLocation"]["region"]["endColumn"] == 14
    assert found["fixes"][0]["inputs"] == [{"name": "input", "shape": [1, 5, 5]}]
    assert found["fixes"][1]["changes"][0]["set"] == {"padding": "1"}
    assert result["properties"]["fixes"] == found["fixes"]
