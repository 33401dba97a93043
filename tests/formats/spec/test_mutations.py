import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import BUNDLED, ROOT, run

VALUES = (
    *("0", "-1", "1", "2", "1.5", "7", "1e9", "true", "None", "", "[]", "{}", "[1, 2]", "[[1]]", "[None]", "{a: 1}"),
    *(
        "same",
        "input",
        "previous",
        "index",
        "in_channels",
        "relu",
        "3x3",
        "1/0",
        "(",
        "'",
        "*a",
        "&a 1",
        "!x",
        "é",
        "a.b",
    ),
)
WORDS = (
    "name",
    "from",
    "repeat",
    "for",
    "when",
    "share",
    "expect",
    "like",
    "axis",
    "conv",
    "add",
    "crop",
    "include",
    "type",
)


@st.composite
def mutated_specs(draw):
    lines = (ROOT / "specs" / f"{draw(st.sampled_from(BUNDLED))}.yaml").read_text(encoding="utf-8").splitlines()
    for _ in range(draw(st.integers(1, 3))):
        at, other = (draw(st.integers(0, len(lines) - 1)) for _ in range(2))
        change = draw(st.sampled_from(["value", "value", "value", "key", "drop", "swap", "indent"]))
        if change == "drop":
            del lines[at]
        elif change == "swap":
            lines[at], lines[other] = lines[other], lines[at]
        elif change == "indent":
            lines[at] = " " * draw(st.integers(0, 10)) + lines[at].lstrip()
        elif found := list(re.finditer(r"(?<=: )(\[.*?\]|[^,{}]+)" if change == "value" else r"\w+(?=:)", lines[at])):
            start, end = draw(st.sampled_from(found)).span()
            lines[at] = (
                lines[at][:start] + draw(st.sampled_from(VALUES if change == "value" else WORDS)) + lines[at][end:]
            )
    return "\n".join(lines)


@settings(max_examples=250)
@given(mutated_specs())
def test_a_mutated_spec_gets_figures_or_a_placed_message(text):
    result = run("-", "--json", input=text)
    summary = json.loads(result.stdout)
    errors = [each for each in summary["diagnostics"] if each["severity"] == "error"]
    assert result.exit_code == (1 if errors else 0)
    assert summary["totals"] or errors
    assert errors or summary["outputs"]
    assert all(error["line"] and error["help"] for error in errors)
