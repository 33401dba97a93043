"""`cnncalc lint` on 1,000 different 15-layer specs beside one of them, as whole processes.

    python benchmarks/lint.py

Times are the best of several turns. In the second row every spec draws a warning whose fixes are then checked.
"""

from __future__ import annotations

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Scaling(NamedTuple):
    one_seconds: float
    many_seconds: float
    one_peak_bytes: int
    many_peak_bytes: int

    @property
    def ratio(self) -> float:
        return self.many_seconds / self.one_seconds


def spec(seed: int, clean: bool) -> str:
    choose = random.Random(seed)
    size, items = 8 * choose.randint(4, 40) + (not clean), []
    for _ in range(3):
        kernel = choose.choice([1, 3, 5, 7])
        conv = f"conv: {{filters: {choose.randint(4, 256)}, kernel: {kernel}, padding: {kernel // 2}, bias: false}}"
        items += [conv, "batchnorm", choose.choice(["relu", "gelu", "silu"]), "maxpool: 2"]
    items += ["global_avgpool", f"dense: {choose.randint(2, 1000)}", "softmax"]
    return f"name: net{seed}\ninput: {size}x{size}x3\nlayers:\n" + "".join(f"  - {item}\n" for item in items)


def lint(path: Path) -> tuple[float, int]:
    """Seconds, and the most resident memory."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "cnncalc", "lint", str(path)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(count: int = 1000, clean: bool = True, turns: int = 7) -> Scaling:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed in range(count):
            (folder / f"net{seed}.yaml").write_text(spec(seed, clean))
        one, many = zip(*[(lint(folder / "net0.yaml"), lint(folder)) for _ in range(turns)], strict=True)
    return Scaling(min(one)[0], min(many)[0], max(peak for _, peak in one), max(peak for _, peak in many))


if __name__ == "__main__":
    for title, clean in (("clean", True), ("with a warning", False)):
        result = measure(clean=clean, turns=7 if clean else 3)
        print(
            f"{title}: one {result.one_seconds * 1000:.0f} ms, {result.one_peak_bytes / 2**20:.0f} MiB; "
            f"1,000 {result.many_seconds * 1000:.0f} ms, {result.many_peak_bytes / 2**20:.0f} MiB; {result.ratio:.1f}×"
        )
