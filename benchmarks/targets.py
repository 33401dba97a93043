"""Each speed target beside what was measured."""

from __future__ import annotations

import itertools
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
import torchinfo
from forward import compare_forward
from peers import build_module, export_onnx
from tables import bold_if, duration, memory, table, times, usage
from timing import Command, calls_in_turns, cnncalc_command, in_turns, run_process, scratch_folder
from workloads import small_specs

import cnncalc

Row = tuple[str, ...]

SHAPE = (1, 3, 224, 224)
FORWARD_TARGETS = {"resnet50": 1, "mobilenet_v2": None, "unet": None}
NETWORK = f"net = list(vars(network).values())[-1]().eval(); x = torch.randn{SHAPE}\n"
BUILD = f"import torch, network; {NETWORK}"
TORCHINFO = "import torchinfo; print(torchinfo.summary(net, input_data=x, verbose=0))"
IMPORTS = "`import click, yaml, json`"
PROGRAMS = {
    "torchinfo": BUILD + TORCHINFO,
    "MemTracker": f"import torch, network; from peers import tracked_peak\nwith torch.device('meta'): {NETWORK}"
    "print(tracked_peak(net, (32, 3, 224, 224)))",
    "fvcore": f"{BUILD}import fvcore.nn as nn; print(nn.flop_count_table(nn.FlopCountAnalysis(net, x)))",
    "PyTorch": f"{BUILD}with torch.inference_mode(): net(x)",
    "onnx-tool": "import onnx_tool; onnx_tool.model_profile('resnet50.onnx')",
}


def at_most(work: str, rival: str, ours: str, theirs: str, ratio: float, target: float | None) -> Row:
    if target is None:
        return work, rival, ours, theirs, times(ratio), "none"
    return work, rival, ours, theirs, bold_if(ratio > target, times(ratio)), f"≤ {target:g}×"


def faster(work: str, rival: str, ours: str, theirs: str, ratio: float, target: float | None) -> Row:
    shown = bold_if(ratio < (target or 1), f"{times(ratio)} faster")
    return work, rival, ours, theirs, shown, f"≥ {target:g}×" if target else "none"


COMMANDS = {
    "`summary`": "summary resnet50",
    "`summary --json`": "summary resnet50 --json",
    "PyTorch source, as text": "summary network.py --input 3x224x224",
    "PyTorch source, traced": "summary network.py:Resnet50 --input 3x224x224 --run-code",
    "an ONNX file with its weights": "summary resnet50.onnx",
    "`memory --for training`": "memory resnet50 --for training --batch 32",
    "`memory --for training --limit`": "memory resnet50 --for training --limit 16GiB",
    "`memory --for micro`": "memory resnet50 --for micro",
    "`field`": "field resnet50 --until stage4",
    "`verify`": "verify resnet50",
}
TARGETS = [
    ("`summary`", IMPORTS, at_most, 1.5),
    ("`summary --json`", IMPORTS, at_most, 1.5),
    ("`summary`", "torchinfo", faster, 20),
    ("`summary`", "fvcore", faster, None),
    ("PyTorch source, as text", "torchinfo", faster, 12),
    ("PyTorch source, as text", "`summary`", at_most, 1.5),
    ("PyTorch source, traced", "torchinfo", faster, 1.1),
    ("an ONNX file with its weights", "onnx-tool", faster, 6),
    ("`memory --for training`", "MemTracker", faster, 35),
    ("`memory --for training`", "`summary`", at_most, 1.5),
    ("`memory --for training --limit`", "`summary`", at_most, 3),
    ("`memory --for micro`", "`summary`", at_most, 2.5),
    ("`field`", "`summary`", at_most, 1.5),
    ("`verify`", "PyTorch", faster, 6.3),
]


def python(program: str) -> Command:
    return [sys.executable, "-c", program]


def baseline(command: Command, modules: str) -> Command:
    """A Python that only imports `modules`, once it is sure that `command` imports them too."""
    log = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True, encoding="utf-8").stderr
    if unused := set(modules.split(", ")) - {line.rpartition("|")[2].strip() for line in log.splitlines()}:
        raise SystemExit(f"the baseline is too slow: {' '.join(command)} does not import {', '.join(unused)}")
    return python(f"import {modules}")


def process_rows() -> Iterator[Row]:
    ours = {name: cnncalc_command(arguments) for name, arguments in COMMANDS.items()}
    rivals = {name: python(text) for name, text in PROGRAMS.items()}
    imports = {IMPORTS: baseline(ours["`summary --json`"], "click, yaml, json")}
    used = in_turns(ours | imports | rivals, turns=7, repeat_for=0.5)
    for work, rival, judge, target in TARGETS:
        ratio = used[work].seconds / used[rival].seconds
        yield judge(
            work, rival, usage(used[work]), usage(used[rival]), ratio if judge is at_most else 1 / ratio, target
        )
    peak = run_process(cnncalc_command("summary vgg16.onnx")).peak_bytes
    yield "VGG-16 as a 528 MiB ONNX file", "", bold_if(peak >= 60 * 2**20, memory(peak)), "", "", "< 60 MiB"


def lint_rows() -> Iterator[Row]:
    for work, clean, turns in (("clean specs", True, 5), ("specs, each with a warning", False, 5)):
        folder = small_specs(1000, clean)
        commands = {"many": cnncalc_command(f"lint {folder}"), "one": cnncalc_command(f"lint {folder}/net0.yaml")}
        many, one = in_turns(commands, turns, repeat_for=0.3).values()
        yield at_most(f"`lint` of 1,000 {work}", "one of them", usage(many), usage(one), many.seconds / one.seconds, 15)


def rebuild_rows(source: str) -> Iterator[Row]:
    """No size is given to cnncalc twice, so its caches of shapes don't help. torchinfo stays at 224×224."""
    model, sizes = cnncalc.load("resnet50"), (f"{size}x{size + 1}" for size in itertools.count(225, 32))

    def rebuild() -> object:
        analysis = cnncalc.analyze(model, input=next(sizes))
        return analysis.layers, analysis.totals

    module, example = build_module(source), torch.randn(SHAPE)
    calls = (
        rebuild,
        partial(cnncalc.analyze, module, input=SHAPE[1:]),
        partial(torchinfo.summary, module, input_data=example, verbose=0),
    )
    *ours, theirs = calls_in_turns(calls, turns=5)
    for work, seconds in zip(("`analyze` at a new size", "`analyze` of a module"), ours, strict=True):
        yield faster(f"{work}, in Python", "torchinfo", duration(seconds), duration(theirs), theirs / seconds, None)


def forward_rows() -> Iterator[Row]:
    for name, target in FORWARD_TARGETS.items():
        ours, theirs = compare_forward(cnncalc.analyze(name).graph, turns=4)
        yield at_most(f"forward pass, `{name}`", "PyTorch", duration(ours), duration(theirs), ours / theirs, target)


def main() -> None:
    with scratch_folder():
        source = cnncalc.convert("resnet50", "pytorch")
        Path("network.py").write_text(source, encoding="utf-8")
        export_onnx(build_module(source), torch.randn(SHAPE), "resnet50.onnx")
        export_onnx(build_module(cnncalc.convert("vgg16", "pytorch")), torch.randn(SHAPE), "vgg16.onnx")
        shutil.copy(Path(__file__).with_name("peers.py"), ".")
        rows = [*process_rows(), *lint_rows(), *rebuild_rows(source), *forward_rows()]
    print(table(("work", "beside", "cnncalc", "the other", "ratio", "target"), rows, text_columns=2))


if __name__ == "__main__":
    main()
