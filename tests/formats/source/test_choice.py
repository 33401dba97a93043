"""Which model is meant, `--set`, sibling files, and when the code is run after all."""

import json
import sys

import pytest

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from tests.source_support import NET, outcome, read
from tests.support import run


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("", 4),
        ("def main():\n    model = Net(7)\nif __name__ == '__main__':\n    main()", 7),
        ("model = Net(5)\nmodel = Net(6)", 6),
        ("model, twin = Net(5), Net(5)", 5),
        ("model = Net(5)\nbest = copy.deepcopy(model)", 5),
        ("model = copy.deepcopy(Net(5))\nmodel.conv = nn.Conv2d(1, 9, 1, bias=False)", 9),
        ("model = nn.Sequential(Net(1), Net(3))\nmodel = model[1:]", 3),
        ("class DiceLoss(Net): pass\nmodel, loss = Net(5), DiceLoss()", 5),
        ("def wide(): return nn.Sequential(Net(1), Net(9))", 10),
        ("a, b = Net(5), Net(6)", "several-models"),
        ("model = Net(5) if unknown() else Net(6)", "several-models"),
        ("class Other(Net): pass", "several-models"),
        ("model = build(Net, 3)", "unreadable-code"),
        ("def main(options): Net(options.width)\napp.run(main)", "unreadable-code"),
        ("model = load()\nmodel.head = Net(2)", "unreadable-code"),
    ],
)
def test_the_model_that_is_meant(code, expected):
    assert outcome(NET + code) == expected


def test_several_are_listed_with_those_that_would_have_to_be_run():
    (fault,) = read(f"{NET}small = Net(2)\nlarge = Net(len(data))", "1x8x8").diagnostics
    assert fault.help == "name one: net.py:small, net.py:large (would have to be run)"


@pytest.mark.parametrize(
    ("code", "name", "variables"),
    [
        ("", "", {"width": "6"}),
        ("model = Net(len(data))", "", {"width": "6"}),
        ("n = 2\nmodel = Net(n * 2)", "", {"n": "3"}),
        (
            "p = argparse.ArgumentParser()\np.add_argument('--a-b', default=1)\nNet(2 * p.parse_args().a_b)",
            "",
            {"a_b": "3"},
        ),
        ("def make(sizes, **more): return Net(sum(sizes), **more)", "make", {"sizes": "[2, 4]"}),
        ("def make(**more): return Net(**more)", "make", {"width": "6"}),
        ("if __name__ == '__main__':\n    model = Net(6)", "model", {}),
        ("model = nn.Sequential(OrderedDict(a=Net(6), b=nn.Linear(8, 1)))", "model.a", {}),
    ],
)
def test_a_name_and_settings(code, name, variables):
    assert outcome(NET + code, name=name, variables=variables) == 6


@pytest.mark.parametrize("options", [{"variables": {"widht": "6"}}, {"name": "Nett"}])
def test_a_name_that_the_program_lacks_is_a_usage_error(options):
    with pytest.raises(UsageError, match="did you mean"):
        outcome(NET, **options)


def test_the_program_s_own_example_is_the_default_input():
    assert read(f"{NET}model = Net()\nmodel(torch.randn(2, 1, 5, 7))").inputs == {"x": (1, 5, 7)}


@pytest.mark.parametrize(("name", "row"), [("", "conv"), ("inner", "conv"), ("outer", "module.conv")])
def test_a_named_wrapper_is_in_the_rows_names(name, row):
    assert read(f"{NET}inner = Net()\nouter = nn.DataParallel(inner)", "1x8x8", name).nodes[0].name == row


def test_sweep_gives_constructor_arguments():
    result = run("sweep", "-", "--input", "8", "--over", "width=2,3", "--format", "csv", input=NET)
    header, *rows = (line.split(",") for line in result.stdout.splitlines())
    assert [row[header.index("params")] for row in rows] == ["2", "3"]


def test_siblings_come_from_the_files_own_checkout_and_are_listed(tmp_path, monkeypatch):
    for checkout, width in (("old", 5), ("new", 6)):
        (tmp_path / checkout / "nets").mkdir(parents=True)
        (tmp_path / checkout / "scripts").mkdir()
        files = {"pyproject.toml": "", "nets/__init__.py": "from .small import *", "nets/small.py": NET}
        files |= {"sizes.py": f"WIDTH = {width}", "scripts/train.py": "import nets, sizes\nnets.Net(sizes.WIDTH)"}
        for name, text in files.items():
            (tmp_path / checkout / name).write_text(text)
    monkeypatch.chdir(tmp_path / "new")
    source = open_source(str(tmp_path / "old/scripts/train.py"))
    assert [*source.build(Overrides({None: 8})).outputs.values()] == [(5, 8, 8)]
    assert {str(tmp_path / "old" / name) for name in ("sizes.py", "nets/small.py")} <= set(source.files)


@pytest.mark.parametrize(("model", "how"), [("net.py", "if_needed"), ("net.py", "always"), ("net.py:model", "never")])
def test_a_bare_file_or_a_declared_model_is_never_run(model, how, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(f"open('mark', 'w')\n{NET}model = Net(unknown())")
    assert [each.rule for each in open_source(model, how).build(Overrides({None: "1x8x8"})).diagnostics] == [
        "unreadable-code"
    ]
    assert not (tmp_path / "mark").exists()


def test_a_named_model_needs_pytorch_only_if_its_text_cannot_be_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "net.py").write_text(f"{NET}model = Net(unknown())")
    assert json.loads(run("net.py:Net", "--input", "8", "--json").stdout)["totals"]["params"] == 4
    result = run("net.py:model", "--input", "1x8x8")
    assert result.exit_code == 2 and "`unknown` (line 8)" in result.stderr and "so net.py is run" in result.stderr
