"""Specs of any size, written to the current folder."""

from __future__ import annotations

import random
from pathlib import Path


def write_spec(path: str, input: str, items: list[str], head: str = "") -> str:
    text = f"{head}input: {input}\nlayers:\n" + "".join(f"  - {item}\n" for item in items)
    Path(path).write_text(text, encoding="utf-8")
    return path


def chain(count: int, kind: str = "plain") -> str:
    """`count` layers, each on a line of its own, with a skip connection over every fifth.

    The `edited` kind has another activation in every tenth place; the `warned` kind has none there, which lint reports.
    """
    choose, items = random.Random(0), []
    tenth = {"plain": "relu", "edited": "gelu", "warned": "dropout"}[kind]
    for at in range(count // 5):
        items += [
            f"relu: {{name: skip{at}}}",
            f"conv: {{filters: {choose.randint(1, 32)}, kernel: 3, padding: 1}}",
            "relu" if at % 2 else tenth,
            "conv: {filters: width, kernel: 3, padding: 1}",
            f"add: {{from: [skip{at}, previous]}}",
        ]
    return write_spec(f"{kind}{count}.yaml", "8x8x8", items, "vars: {width: 8}\n")


def branches(count: int, kernel: int = 3) -> str:
    """`count` convolutions of one input, joined by one concat."""
    conv = "conv: {{name: b{}, from: input, filters: {}, kernel: {}, padding: same}}"
    items = [conv.format(at, 1 + at % 7, 3 if at % 10 else kernel) for at in range(count)]
    items.append(f"concat: {{from: [{', '.join(f'b{at}' for at in range(count))}]}}")
    return write_spec(f"branches{count}_{kernel}.yaml", "16x16x4", items)


def small_specs(count: int, clean: bool = True, largest: int = 320) -> str:
    """A folder of different 15-layer segmentation networks.

    Unless they are `clean`, each loses a row before it upsamples: a warning with three fixes, each checked by a build.
    """
    folder = Path(f"{'clean' if clean else 'odd'}{count}_{largest}")
    folder.mkdir(exist_ok=True)
    for seed in range(count):
        choose = random.Random(seed)
        size, items = 8 * choose.randint(4, largest // 8) + (not clean), []
        for _ in range(3):
            kernel, filters = choose.choice([1, 3, 5, 7]), choose.randint(4, largest * 4 // 5)
            conv = f"conv: {{filters: {filters}, kernel: {kernel}, padding: {kernel // 2}, bias: false}}"
            items += [conv, "batchnorm", choose.choice(["relu", "gelu", "silu"]), "maxpool: 2"]
        items += [f"conv: {{filters: {choose.randint(2, 1000)}, kernel: 1}}", "upsample: 8", "softmax"]
        write_spec(f"{folder}/net{seed}.yaml", f"{size}x{size}x3", items, f"name: net{seed}\n")
    return str(folder)
