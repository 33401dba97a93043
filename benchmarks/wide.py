"""Odd inputs, through the command line and the Python API."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tables import duration, memory, table
from timing import cnncalc_command, run_process, scratch_folder, time_call
from workloads import branches, chain, write_spec

import cnncalc

# Each command's arguments after the model, and the call that does the same. `other` is the model after an edit.
WORK: dict[str, tuple[str, Callable[..., object]]] = {
    "summary": ("", lambda model, other, **options: cnncalc.analyze(model, **options).layers),
    "explain": ("", lambda model, other, **options: str(cnncalc.explain(model, **options))),
    "lint": ("", lambda model, other, **options: cnncalc.lint(model, **options)),
    "verify": ("", lambda model, other, **options: cnncalc.verify(model, **options)),
    "sizes": ("--range 1..64", lambda model, other, **options: cnncalc.sizes(model, "1..64", **options).valid),
    "memory": ("--for training", lambda model, other, **options: cnncalc.memory(model, "training", **options)),
    "diff": ("{other}", cnncalc.diff),
    "draw": ("--depth 0", lambda model, other, **options: cnncalc.draw(model, depth=0, **options)),
    "draw -f dot": ("--depth 0", lambda model, other, **options: cnncalc.draw(model, format="dot", depth=0, **options)),
    "convert": ("--to pytorch", lambda model, other, **options: cnncalc.convert(model, "pytorch", **options)),
}


def inputs() -> list[tuple[str, str, str, dict[str, int], tuple[str, ...]]]:
    """A title, the model, the model after an edit, options and commands."""
    every, running = tuple(WORK), ("summary", "verify")
    unplaced = tuple(each for each in WORK if each != "draw")  # it refuses to lay out so many arrows at one box
    volume = ["conv_transpose: {filters: 32, kernel: 4, stride: 2, padding: 1}"]
    deeper = "include: {model: densenet121, set: {depths: [6, 12, 48, 32]}}"
    return [
        ("5,000 layers", chain(5000), chain(5000, "edited"), {}, every),
        ("DenseNet-121 (`diff`: to 201)", "densenet121", write_spec("201.yaml", "224x224x3", [deeper]), {}, every),
        ("1,000-branch concat", branches(1000), branches(1000, kernel=5), {}, unplaced),
        (
            "3-D transposed convolution to 64×128×128×32",
            write_spec("3d.yaml", "32x64x64x64", volume, "layout: channels_last\n"),
            "",
            {},
            running,
        ),
        ("ResNet-50 at 1000×1000", "resnet50", "", {"input": 1000}, running),
        ("ResNet-50, batch of 64", "resnet50", "", {"batch": 64}, running),
    ]


def main() -> None:
    rows = []
    with scratch_folder():
        for _, call in WORK.values():
            call("resnet8", "resnet8")  # imports what it needs
        for title, model, other, options, commands in inputs():
            flags = "".join(f" --{name} {value}" for name, value in options.items())
            for command in commands:
                arguments, call = WORK[command]
                seconds, peak = run_process(
                    cnncalc_command(f"{command} {model} {arguments.format(other=other)}{flags}")
                )
                called = time_call(partial(call, model, other, **options))
                first = title if command == commands[0] else ""
                rows.append((first, f"`{command}`", duration(seconds), memory(peak), duration(called)))
    print(table(("input", "command", "process", "its peak", "Python call"), rows, text_columns=2))


if __name__ == "__main__":
    main()
