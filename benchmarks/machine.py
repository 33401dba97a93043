"""The hardware and the versions that the figures were taken with."""

from __future__ import annotations

import os
import platform
from importlib.metadata import version
from pathlib import Path

from tables import table

OURS = ("cnncalc", "click", "PyYAML", "rich", "numpy")
PEERS = ("torch", "torchinfo", "fvcore", "onnx", "onnx-tool")


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def main() -> None:
    size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    ours, peers = (", ".join(f"{name} {version(name)}" for name in names) for names in (OURS, PEERS))
    rows = [
        ("hardware", f"{processor()}, {os.cpu_count()} logical cores, {size / 2**30:.0f} GiB"),
        ("system", f"{platform.system()}, {platform.python_implementation()} {platform.python_version()}"),
        ("load average before the run", f"{os.getloadavg()[0]:.1f}"),
        ("cnncalc's side", ours),
        ("peers", peers),
    ]
    print(table(("part", "measured with"), rows, text_columns=2))


if __name__ == "__main__":
    main()
