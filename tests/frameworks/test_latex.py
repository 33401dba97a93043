"""What is written for LaTeX compiles without a package, and stays on an article's page."""

import re
import subprocess

import cnncalc
from tests.drawing.samples import named
from tests.support import BUNDLED


def overflows(fragments, folder):
    body = "\n\n\\clearpage\n".join(fragments)
    (folder / "a.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}\n{body}\n\\end{{document}}", "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=folder, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]
    return re.findall(rb"Overfull.*", done.stdout)


def test_tables_and_workings_fit(tmp_path):
    tables = [cnncalc.analyze(name).latex() for name in BUNDLED]
    long = [cnncalc.analyze(name, depth=0).latex() for name in ("densenet121", "r3d_18")]
    chosen = cnncalc.analyze("inception_v3", columns="layer,kernel,stride,padding,output,params").latex()
    names = cnncalc.analyze(named([r"\input{x}", "50% #1 $a_b^c$ ~&"], False)).latex()
    handout = cnncalc.explain("alexnet", only="output,weights").latex()
    assert overflows([*tables, *long, chosen, names, handout], tmp_path) == []


def test_the_check_notices_a_wide_table(tmp_path):
    assert overflows([cnncalc.analyze("vgg16").latex(wide=True)], tmp_path)
