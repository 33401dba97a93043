import re
from inspect import cleandoc

import pytest

from cnncalc.formats.spec.declarations import ACTIVATION, ITEM_LAYERS, LIKE_DOC
from cnncalc.formats.spellings import table as aliases
from tests.doc_examples import PAGES, run_page
from tests.support import check_generated


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, frameworks=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def code(words):
    return ", ".join(f"`{word}`" for word in words)


def default_of(declared):
    value = declared.default
    if declared.required:
        return "required"
    if value is None or declared.kind == "layout":
        return ""
    while isinstance(value, tuple):
        value = value[0]
    if declared.kind in ("axis", "axes"):
        return "`channels`"
    return f"`{value:.4g}`" if isinstance(value, float) else f"`{str(value).lower()}`"


def layer_reference(name, layer):
    lines = [f"### `{name}`", "", cleandoc(layer.__doc__)]
    if name in aliases.TYPES:
        lines[-1] += f" Also: {code(aliases.TYPES[name].split())}."
    rows = []
    for argument, declared in (
        layer.arguments | ({"activation": ACTIVATION} if layer.takes_activation else {})
    ).items():
        words = f": {code(declared.choices)}" if declared.choices and declared.choices != ACTIVATION.choices else ""
        short = " (short form)" if argument == layer.short_form else ""
        words = words.replace(": ", "; or ", 1) if declared.kind == "padding" else words
        rows.append(f"| `{argument}`{short} | {default_of(declared)} | {declared.doc}{words} |")
    rows += [f"| `like` | | {LIKE_DOC} |"] * layer.takes_like
    return "\n".join(lines + (["", "| argument | default | meaning |", "|---|---|---|", *rows] if rows else []))


def test_the_layer_reference_is_current():
    families = ["convolution", "dense", "declarations", "pooling", "normalization", "activation"]
    homes = {name: layer.__module__.rpartition(".")[2] for name, layer in ITEM_LAYERS.items()}
    ranks = {name: [*families, home].index(home) for name, home in homes.items()}
    entries = (layer_reference(name, ITEM_LAYERS[name]) for name in sorted(ranks, key=ranks.get))
    check_generated("layers.md", "layers", "\n\n".join(entries))
    rows = [f"| `{name}` | {code(others.split())} |" for name, others in aliases.ARGUMENTS.items()]
    for type_name, table in aliases.ARGUMENTS_BY_TYPE.items():
        rows += [f"| `{name}` of `{type_name}` | {code(others.split())} |" for name, others in table.items()]
    check_generated("layers.md", "aliases", "\n".join(["| argument | also written |", "|---|---|", *rows]))
