"""Measure cnncalc beside its peers, in an environment of its own, and print Markdown tables.

The first run installs PyTorch and the peers into .venv-benchmarks. Every run installs the checkout there afresh.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import time
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parent / ".venv-benchmarks"
PYTHON = ENVIRONMENT / "bin" / "python"
PAGE = HERE.parent / "docs" / "benchmarks.md"

# Each is a script here that prints a table. The last two are for finding what to tune, and are not on the page.
SECTIONS = ("targets", "scaling", "accuracy", "training", "kernels", "wide")
_ON_THE_PAGE = ("machine", *SECTIONS[:-2])
_UNSET = ("OPENBLAS_", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "PYTHONPATH", "COLUMNS")


def install() -> None:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
    # pip builds a wheel from the folder, replaces the one installed before, and compiles its bytecode.
    _output("-m", "pip", "install", "--compile", "-r", HERE / "requirements.txt", f"{HERE.parent}[all]")


def _output(*arguments: str | Path) -> str:
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_UNSET)}
    done = subprocess.run([PYTHON, *arguments], env=variables, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        raise SystemExit(f"{done.stdout}failed: python {' '.join(map(str, arguments))}")
    return done.stdout.strip()


def update_page(name: str, text: str) -> None:
    part = re.compile(rf"(<!-- generated: {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page, count = part.subn(lambda found: f"{found[1]}{text}\n", PAGE.read_text(encoding="utf-8"))
    if count != 1:
        raise SystemExit(f"{PAGE} must have one generated part named {name}")
    PAGE.write_text(page, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default all")
    parser.add_argument("--update-docs", action="store_true", help="write the results into docs/benchmarks.md")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    print(f"Installing into {ENVIRONMENT}", file=sys.stderr)
    install()
    for name in ("machine", *(options.sections or SECTIONS)):
        start = time.perf_counter()
        text = _output(HERE / f"{name}.py")
        print(f"## {name}\n\n{text}\n", flush=True)
        print(f"({name} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)
        if options.update_docs and name in _ON_THE_PAGE:
            update_page(name, text)


if __name__ == "__main__":
    main()
