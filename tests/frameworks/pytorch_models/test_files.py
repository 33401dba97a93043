"""`FILE.py:NAME` on the command line, and modules in the Python API."""

import json
import subprocess
import sys

import pytest
from torch import nn

import cnncalc
from tests.support import run

NET = """
import argparse
from torch import nn

print("loading")
argparse.ArgumentParser().parse_args()

class Net(nn.Module):
    def __init__(self, classes=10):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 4, 5), nn.ReLU())
        self.head = nn.Linear(4 * 24 * 24, classes)

    def forward(self, x):
        print(x.shape, x)
        return self.head(self.features(x).flatten(1))

class Needy(Net):
    def __init__(self, classes):
        super().__init__(classes)

def make():
    return Net()

def broken():
    return Net(1 // 0)

model = Net()
number = 3

if __name__ == "__main__":
    raise SystemExit("training")
"""
PARAMS = 4 * 25 + 4 + 2304 * 10 + 10


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(NET)
    return tmp_path


@pytest.mark.parametrize("name", ["Net", "make", "model"])
def test_a_class_a_function_or_a_module(name):
    result = run(f"net.py:{name}", "--input", "28", "--json")
    assert (result.exit_code, json.loads(result.stdout)["totals"]["params"]) == (0, PARAMS)


def test_an_attribute_of_a_module():
    assert cnncalc.analyze("net.py:model.features", input=28).totals.params == 104


def test_nothing_but_the_result_reaches_standard_output(folder):
    (folder / "net.py").write_text(f"import os\nos.write(1, b'raw')\n{NET}")
    command = [sys.executable, "-m", "cnncalc", "net.py:Net", "--input", "1x28x28", "--json"]
    result = subprocess.run([*command, "--run-code"], capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["totals"]["params"] == PARAMS
    assert result.stderr == "rawloading\n"


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["net.py:Nett", "--input", "28"], 2, "did you mean `Net`?"),
        (["net.py:Net"], 2, "--input"),
        (["net.py:Net", "--input", "28", "--set", "clases=3"], 2, "did you mean `classes`?"),
        (["net.py:Needy", "--input", "28"], 1, "can't be called without `classes`"),
        (["net.py:number", "--input", "28"], 1, "not a PyTorch module"),
        (
            ["net.py:broken", "--input", "28"],
            1,
            "ZeroDivisionError: integer division or modulo by zero (net.py, line 26)",
        ),
        (["net.py:Net", "--input", "32"], 1, "head takes 2,304 features, but 4·28·28 = 3,136 arrive"),
        (["convert", "net.py:Net", "--input", "28", "--to", "pytorch", "-o", "net.py"], 2, "choose another to write"),
    ],
)
def test_a_mistake_gets_a_message(arguments, code, words):
    result = run(*arguments, "--run-code")
    assert result.exit_code == code
    assert words in result.stderr


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import sys\nsys.exit(0)", "it called sys.exit(0) (net.py, line 2)"),
        ("def (", "SyntaxError"),
        ("import no_such_package", "No module named 'no_such_package'"),
    ],
)
def test_a_file_that_fails_to_import(folder, source, words):
    (folder / "net.py").write_text(source)
    result = run("net.py:Net", "--input", "28", "--run-code")
    assert (result.exit_code, result.stdout) == (1, "")
    assert words in result.stderr


@pytest.mark.parametrize("statement", ["from sizes import WIDTH", "from .sizes import WIDTH"])
def test_each_file_imports_its_own_neighbours(folder, statement):
    for width in (2, 3):
        package = folder / f"version{width}" / "models"
        package.mkdir(parents=True)
        (package / "__init__.py").touch()
        (package / "sizes.py").write_text(f"WIDTH = {width}")
        (package / "net.py").write_text(f"{statement}\nimport torch\nmodel = torch.nn.Linear(1, WIDTH, bias=False)")
        assert cnncalc.analyze(f"{package}/net.py:model", input=1).totals.params == width


def test_sizes_tries_the_module_at_each_size():
    result = run("sizes", "net.py:Net", "--input", "1x28x28", "--range", "20..32", "--json")
    assert json.loads(result.stdout)["valid"] == [28]


def test_a_module_in_python():
    model = cnncalc.load(nn.Sequential(nn.Conv2d(3, 8, 3), nn.MaxPool2d(2)), input=(3, 10, 10))
    assert [row.shape for row in cnncalc.analyze(model, input=34).layers] == [(8, 32, 32), (8, 16, 16)]
    assert cnncalc.verify(model).ok
    assert '- maxpool: {name: "1", kernel: 2}' in cnncalc.convert(model, "yaml")


def macs_of(*arguments):
    result = run(*arguments, "--run-code", "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["totals"]["macs"]


def test_set_gives_the_constructors_arguments():
    assert macs_of("net.py:Needy", "--input", "28", "--set", "classes=3") == 100 * 576 + 2304 * 3
    result = run("sweep", "net.py:Net", "--input", "28", "--over", "classes=1,2", "--run-code", "--json")
    assert [json.dumps(100 * 576 + 2304 * count) in result.stdout for count in (1, 2, 3)] == [True, True, False]
    assert "already made" in run("net.py:model", "--input", "28", "--set", "classes=3", "--run-code").stderr


def test_a_module_is_imported_by_name():
    settings = ["in_channels=3", "out_channels=4", "kernel_size=[3, 1]", "padding=same", "bias=false"]
    assert macs_of("torch.nn:Conv2d", "--input", "8", *(f"--set={each}" for each in settings)) == 36 * 64
    assert macs_of("net:make", "--input", "28") == 100 * 576 + 23040
    missing = run("no_such.package:Net", "--input", "8")
    assert (missing.exit_code, "Python module `no_such.package`" in missing.stderr) == (2, True)


def test_a_function_gives_example_arguments(folder):
    (folder / "net.py").write_text(
        f"{NET}\nimport torch\ndef example():\n    return Net().cuda(), (torch.ones(2, 1, 28, 28),)"
    )
    assert macs_of("net.py:example") == 100 * 576 + 23040


SCRIPT = """
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(*[block(width) for width in WIDTHS])

    def forward(self, x):
        return self.layers(x * scale)

def block(width):
    return nn.LazyLinear(width)

def widen():
    WIDTHS.append(5)

WIDTHS, scale = [4], 2
widen()
model = Net()
for x, scale in enumerate(WIDTHS):
    open("checkpoint", "w").close()
    model(x).backward()
"""


def test_a_script_runs_only_as_far_as_its_class_needs(folder):
    (folder / "net.py").write_text(SCRIPT)
    assert macs_of("net.py:Net", "--input", "3") == 3 * 4 + 4 * 5
    assert not (folder / "checkpoint").exists()


def test_a_fault_is_placed_where_its_layer_is_made_or_called(folder):
    def place_of_fault(size):
        (fault,) = [each for each in cnncalc.lint("net.py:Net", input=size, run_code=True) if each.severity == "error"]
        return fault.path, fault.line, fault.help

    assert place_of_fault(32)[:2] == ("net.py", 12)
    (folder / "net.py").write_text(NET.replace(".flatten(1)", ".view(-1, 2304)"))
    path, line, help = place_of_fault(32)
    assert (path, line, "3136" in help) == ("net.py", 16, True)


def test_the_files_that_the_code_reads_are_not_written_over(folder):
    (folder / "width.yaml").write_text("3")
    (folder / "net.py").write_text("import torch\nmodel = torch.nn.Linear(1, int(open('width.yaml').read()))")
    result = run("convert", "net.py:model", "--input", "1", "--run-code", "--to", "yaml", "-o", "width.yaml")
    assert (result.exit_code, (folder / "width.yaml").read_text()) == (2, "3")


def test_tracing_imports_no_compiler():
    code = (
        "import sys, cnncalc\nfrom torch import nn\n"
        "layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1)\n"
        "cnncalc.analyze(nn.Sequential(*layers, nn.Flatten(), nn.Linear(4, 2)), input=32)\n"
        "assert not {'sympy', 'torch._dynamo'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


LATE_GLOBAL = """
import os, pathlib, pickle, torch
from torch import save
import engine

class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(WIDTH, 2, bias=False)

class Trainer:
    def run(self):
        torch.save({{}}, "checkpoint")

{}
WIDTH = 4
"""


@pytest.mark.parametrize(
    "step",
    ["save({}, 'checkpoint')", "pickle.dump({}, open('checkpoint', 'wb'))", "Trainer().run()", "engine.train(Net())"],
)
def test_no_way_of_saving_runs_and_no_file_is_left(folder, step):
    (folder / "net.py").write_text(LATE_GLOBAL.format(step))
    (folder / "engine.py").write_text("def train(net):\n    open('checkpoint', 'w').close()")
    result = run("net.py:Net", "--input", "4", "--json", "--run-code")
    assert json.loads(result.stdout)["totals"]["params"] == 8
    assert sorted(each.name for each in folder.iterdir()) == ["engine.py", "net.py"]


def test_training_code_that_sets_what_the_class_reads_is_named(folder):
    (folder / "engine.py").touch()
    (folder / "net.py").write_text(LATE_GLOBAL.format("") + "for WIDTH in (8, 16):\n    save(Net(), 'checkpoint')")
    result = run("net.py:Net", "--input", "4", "--run-code")
    assert "net.py:16 trains or saves and is not run, so it does not change `WIDTH`" in result.stderr


def test_a_script_changes_folder_only_for_itself(folder):
    (folder / "data").mkdir()
    (folder / "data" / "width").write_text("4")
    make = "def make():\n    return torch.nn.Linear(int(pathlib.Path('width').read_text()), 2)"
    (folder / "net.py").write_text(f"import os, pathlib, torch\nos.chdir('data')\n{make}")
    result = run("convert", "net.py:make", "--input", "4", "--to", "pytorch", "-o", "out.py", "--run-code")
    assert (result.exit_code, (folder / "out.py").exists()) == (0, True)
