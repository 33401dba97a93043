import re

import pytest

from cnncalc.formats.spec.declarations import ACTIVATION, LIKE_DOC, item_layers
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


def with_default(name, declared):
    value = declared.default
    while isinstance(value, tuple):
        value = value[0]
    if declared.required or value is None or declared.kind == "layout":
        return f"**{name}**" if declared.required else name
    value = "channels" if declared.kind in ("axis", "axes") else value
    return f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={str(value).lower()}"


def arguments_of(layer):
    return layer.arguments | ({"activation": ACTIVATION} if layer.takes_activation else {})


def layer_row(name, layer):
    listed = [with_default(*each) + "†" * (each[0] == layer.short_form) for each in arguments_of(layer).items()]
    also = f" Also {code(aliases.TYPES[name].split())}." if name in aliases.TYPES else ""
    return f"| `{name}` | {' '.join(layer.__doc__.split())}{also} | {', '.join(listed + ['like'] * layer.takes_like)} |"


def argument_rows():
    """Where an argument has several meanings, each but the commonest names its types."""
    meanings = {"like": {LIKE_DOC: []}}
    for type_name, layer in item_layers().items():
        for name, declared in arguments_of(layer).items():
            words = code(declared.choices) if declared.choices != ACTIVATION.choices else ""
            meaning = declared.doc + (f"; or {words}" if declared.kind == "padding" else f": {words}") * bool(words)
            meanings.setdefault(name, {}).setdefault(meaning, []).append(type_name)
    for name, found in sorted(meanings.items()):
        usual, *others = sorted(found, key=lambda meaning: -len(found[meaning]))
        named = [usual, *others][not others or len(found[usual]) > len(found[others[0]]) :]
        texts = [usual] * (usual not in named) + [f"{code(found[meaning])}: {meaning}" for meaning in named]
        yield f"| `{name}` | {'<br>'.join(texts)} |"


def test_the_layer_reference_is_current():
    first = ["convolution", "dense", "pooling", "normalization", "activation", "recurrent"]
    types = sorted(item_layers().items(), key=lambda each: [*first, each[1].family].index(each[1].family))
    rows = ["| type | what it does | arguments |", "|---|---|---|", *(layer_row(*each) for each in types)]
    check_generated("layers.md", "layers", "\n".join(rows))
    check_generated("layers.md", "arguments", "\n".join(["| argument | meaning |", "|---|---|", *argument_rows()]))
    rows = [f"| `{name}` | {code(others.split())} |" for name, others in aliases.ARGUMENTS.items()]
    for type_name, table in aliases.ARGUMENTS_BY_TYPE.items():
        rows += [f"| `{name}` of `{type_name}` | {code(others.split())} |" for name, others in table.items()]
    check_generated("layers.md", "aliases", "\n".join(["| argument | also written |", "|---|---|", *rows]))
