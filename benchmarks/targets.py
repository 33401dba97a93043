"""Each speed target beside what was measured."""

from __future__ import annotations

import itertools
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
from timing import Command, calls_in_turns, cnncalc_command, in_turns, scratch_folder
from workloads import small_specs

import cnncalc

Row = tuple[str, ...]

SHAPE = (1, 3, 224, 224)
FORWARD_TARGETS = {"resnet50": 1, "vgg16": 1, "mobilenet_v2": 1.5, "unet": 1.5, "r3d_18": 1.5, "tcn": 1.5}
NETWORK = f"net = list(vars(network).values())[-1]().eval(); x = torch.randn{SHAPE}\n"
BUILD = f"import torch, network; {NETWORK}"
TORCHINFO = "import torchinfo; print(torchinfo.summary(net, input_data=x, verbose=0))"
ON_META = "torchinfo, meta device"  # no weights are made and nothing is computed
PROGRAMS = {
    "torchinfo": BUILD + TORCHINFO,
    ON_META: f"import torch, network\nwith torch.device('meta'): {NETWORK}{TORCHINFO}",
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


def python(program: str) -> Command:
    return [sys.executable, "-c", program]


def baseline(command: Command, modules: str) -> Command:
    """A Python that only imports `modules`, once it is sure that `command` imports them too."""
    log = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True, encoding="utf-8").stderr
    if unused := set(modules.split(", ")) - {line.rpartition("|")[2].strip() for line in log.splitlines()}:
        raise SystemExit(f"the baseline is too slow: {' '.join(command)} does not import {', '.join(unused)}")
    return python(f"import {modules}")


def process_rows() -> Iterator[Row]:
    summary, record = "summary resnet50", "summary resnet50 --json"
    verify, onnx = "verify resnet50", "summary resnet50.onnx"
    commands = {each: cnncalc_command(each) for each in (summary, record, verify, onnx)}
    for work, modules in ((summary, "click, yaml"), (record, "click, yaml, json")):
        commands[f"`import {modules}`"] = baseline(commands[work], modules)
    commands["`import click, yaml, rich.table`"] = python("import click, yaml, rich.table")
    used = in_turns(commands | {name: python(text) for name, text in PROGRAMS.items()}, turns=4, repeat_for=0.4)

    def row(judge, work: str, rival: str, target: float | None) -> Row:
        ratio = used[work].seconds / used[rival].seconds
        figures = usage(used[work]), usage(used[rival]), ratio if judge is at_most else 1 / ratio
        return judge(f"`{work}`", rival, *figures, target)

    yield row(at_most, summary, "`import click, yaml`", 1.5)
    yield row(at_most, summary, "`import click, yaml, rich.table`", 1.5)
    yield row(at_most, record, "`import click, yaml, json`", 1.5)
    for work in (summary, record):
        yield row(faster, work, "torchinfo", 13)
        peak = used[work].peak_bytes
        yield f"`{work}`, memory", "", bold_if(peak >= 30 * 2**20, memory(peak)), "", "", "< 30 MiB"
    yield row(faster, summary, ON_META, 13)
    yield row(faster, summary, "fvcore", None)
    yield row(faster, onnx, "onnx-tool", 2)
    yield row(faster, verify, "PyTorch", 5)
    ours, theirs = used[verify].peak_bytes, used["PyTorch"].peak_bytes
    yield at_most(f"`{verify}`, memory", "PyTorch", memory(ours), memory(theirs), ours / theirs, 0.5)


def lint_rows() -> Iterator[Row]:
    for work, clean, turns in (("clean specs", True, 5), ("specs, each with a warning", False, 2)):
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

    rivals = {}
    for rival, device in (("torchinfo", "cpu"), (ON_META, "meta")):
        with torch.device(device):
            rivals[rival] = partial(torchinfo.summary, build_module(source), input_data=torch.randn(SHAPE), verbose=0)
    ours, *others = calls_in_turns([rebuild, *rivals.values()], turns=5)
    for rival, theirs in zip(rivals, others, strict=True):
        yield faster("`analyze` at a new size, warm", rival, duration(ours), duration(theirs), theirs / ours, 25)


def forward_rows() -> Iterator[Row]:
    for name, target in FORWARD_TARGETS.items():
        ours, theirs = compare_forward(cnncalc.analyze(name).graph, turns=4)
        yield at_most(f"forward pass, `{name}`", "PyTorch", duration(ours), duration(theirs), ours / theirs, target)


def main() -> None:
    with scratch_folder():
        source = cnncalc.convert("resnet50", "pytorch")
        Path("network.py").write_text(source, encoding="utf-8")
        export_onnx(build_module(source), torch.randn(SHAPE), "resnet50.onnx")
        rows = [*process_rows(), *lint_rows(), *rebuild_rows(source), *forward_rows()]
    print(table(("work", "beside", "cnncalc", "the other", "ratio", "target"), rows, text_columns=2))


if __name__ == "__main__":
    main()
