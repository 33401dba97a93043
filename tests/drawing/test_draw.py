import json
import os
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree.ElementTree import fromstring

import pytest

import cnncalc
from cnncalc.drawing import page, picture
from tests.drawing.samples import NAMES, dense_block, named, wired
from tests.support import BUNDLED, ROOT, run, spec

SVG = "{http://www.w3.org/2000/svg}"
SKIP = spec("8x8x2", "conv: {name: a, filters: 2, kernel: 1}", "add: {name: b, from: [input, a]}")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def texts(svg):
    return [each.text for each in fromstring(svg).iter(f"{SVG}text")]


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_spec_fits_a_slide(name):
    root = fromstring(cnncalc.draw(name))
    assert min(1280 / float(root.get("width")), 720 / float(root.get("height"))) > 0.75


def test_the_picture_in_the_docs_is_current():
    path, text = ROOT / "docs" / "alexnet_2012.svg", cnncalc.draw("alexnet_2012")
    if os.environ.get("UPDATE_DOCS"):
        path.write_bytes(text.encode())
    assert path.read_text(encoding="utf-8") == text, "run UPDATE_DOCS=1 pytest"


@pytest.mark.parametrize(
    ("file", "start"),
    [("a.svg", "<svg "), ("a.HTML", "<!doctype"), ("a.dot", "digraph"), ("a.mmd", "flowchart"), ("a.json", '{"schema')],
)
def test_the_extension_picks_the_format(file, start, tmp_path):
    result = run("draw", "lenet5", "-o", file)
    assert (result.exit_code, result.output) == (0, "")
    written = (tmp_path / file).read_text(encoding="utf-8")
    assert written.startswith(start)
    assert written == cnncalc.draw("lenet5", f"again{file}")


def test_dot_and_mermaid_on_standard_output():
    dot = run("draw", "-", "--format", "dot", input=SKIP).stdout
    assert 'n1 [label="a\\nconv 1×1\\n6 params\\n8×8×2"' in dot
    assert "n0 -> n1;\n  n0 -> n2;\n  n1 -> n2;\n}" in dot
    mermaid = run("draw", "-", "--format", "mermaid", input=SKIP).stdout
    assert 'n1["a<br>conv 1×1<br>6 params<br>8×8×2"]' in mermaid
    assert "n0 --> n1\n  n0 --> n2\n  n1 --> n2\n" in mermaid


def test_json(tmp_path):
    record = json.loads(run("draw", "-", "--json", "--batch", 2, "-o", "a.svg", input=SKIP).stdout)
    assert record["nodes"][1] == {
        "id": 1,
        "name": "a",
        "kind": "convolution",
        "layers": ["a"],
        "shape": [2, 8, 8],
        "outputs": [],
        "repeats": 1,
        "params": 2 * 2 + 2,
        "macs": 2 * 8 * 8 * 2 * 2,
        "flops": 2 * 512 + 2 * 8 * 8 * 2,
    }
    assert record["edges"] == [{"from": 0, "to": 1}, {"from": 0, "to": 2}, {"from": 1, "to": 2}]
    assert (record["output"], record["nodes"][2]["outputs"]) == ("a.svg", ["b"])
    assert "conv 1×1" in texts((tmp_path / "a.svg").read_bytes())


def test_options_reach_the_picture():
    shown = texts(run("draw", "resnet18", "--input", 64, "--set", "classes=7", "--depth", 1, "--style", "graph").stdout)
    assert {"64×64×3", "stage4", "2×2×512", "7"} <= set(shown)
    assert not any(text.startswith("Inside") for text in shown)


def test_a_fixed_theme_ignores_the_system():
    auto, light, dark = (cnncalc.draw("lenet5", theme=theme) for theme in ("auto", "light", "dark"))
    assert ["prefers-color-scheme" in each for each in (auto, light, dark)] == [True, False, False]
    assert [".paper{fill:#ffffff}" in each for each in (auto, light, dark)] == [True, True, False]


def test_a_notebook_shows_the_picture():
    assert "lenet5" in texts(cnncalc.draw("lenet5")._repr_svg_())


@pytest.mark.parametrize("as_json", [False, True])
def test_a_broken_model_leaves_the_file_alone(as_json, tmp_path):
    (tmp_path / "a.svg").write_text("old")
    result = run(
        "draw", "-", "-o", "a.svg", *["--json"] * as_json, input=spec("2x2x1", "conv: {filters: 1, kernel: 3}")
    )
    assert (result.exit_code, (tmp_path / "a.svg").read_text()) == (1, "old")
    if as_json:
        record = json.loads(result.stdout)
        assert (record["totals"], record["diagnostics"][0]["rule"]) == (None, "kernel-too-large")
    else:
        assert result.stdout == ""
        assert "error[kernel-too-large]" in result.stderr


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("a.png", "turns an .svg into that"),
        ("a", "name an .svg"),
        ("no/a.svg", "can't write"),
        ("net.json", "is the model"),
    ],
)
def test_bad_outputs(output, message, tmp_path):
    source = json.dumps({"input": 4, "layers": [{"dense": 2}]})
    (tmp_path / "net.json").write_text(source)
    result = run("draw", "net.json", "-o", output)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("net.json", source)]


@pytest.mark.parametrize("option", [{"format": "png"}, {"depth": -1}, {"depth": "1"}, {"style": "x"}, {"theme": "x"}])
def test_bad_arguments(option):
    with pytest.raises(cnncalc.UsageError, match=f"{next(iter(option))} must be"):
        cnncalc.draw("lenet5", **option)


def test_a_refusal_names_a_depth_that_works():
    branches = ", ".join(["[conv: {filters: 1, kernel: 1}]"] * 1000)
    model = cnncalc.loads(spec("8x8x2", f"group: {{name: wide, layers: [parallel: {{branches: [{branches}]}}]}}"))
    with pytest.raises(cnncalc.UsageError, match=r"1,000 arrows on one side of a box.*--depth 1 works"):
        cnncalc.draw(model, depth=0)
    assert "8×8×1000" in texts(cnncalc.draw(model, depth=1))
    assert cnncalc.draw(model, depth=0, format="dot").count(" -> ") == 2000


def test_a_refusal_says_when_no_depth_helps():
    with pytest.raises(cnncalc.UsageError, match=r"arrows on one side of a box.*no --depth"):
        names = [f"x{index}" for index in range(101)]
        cnncalc.draw(cnncalc.loads(json.dumps({"inputs": dict.fromkeys(names, 4), "layers": [{"add": names}]})))


def test_a_crowded_graph_is_refused():
    with pytest.raises(cnncalc.UsageError, match=r"arrows in crowded places.*--depth 1 works"):
        cnncalc.draw(cnncalc.loads(dense_block(50)), depth=0)


@pytest.mark.parametrize(("name", "excess"), [("densenet121", None), ("resnet152", None), ("long", "600 arrows")])
def test_mermaid_stays_within_its_limits(name, excess):
    if excess is None:
        text = cnncalc.draw(name, format="mermaid", depth=0)
        assert text.count("-->") <= 500 and len(text) <= 50_000
        return
    model = cnncalc.loads(spec("4", "group: {name: g, repeat: 300, layers: [dense: 4, dense: 4]}"))
    with pytest.raises(cnncalc.UsageError, match=rf"{excess}.*--depth 2 works"):
        cnncalc.draw(model, format="mermaid", depth=0)
    with pytest.raises(cnncalc.UsageError, match="characters"):
        cnncalc.draw(named([f"{'(' * 70}{index}" for index in range(200)], False), format="mermaid", depth=0)


def test_without_the_layout_library_only_graphs_are_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "graphlay", None)
    result = run("draw", "-", input=wired([[0], [0], [0], [1, 2, 3], [4], [4, 5, 1]]))
    assert result.exit_code == 2 and "pip install graphlay" in result.stderr
    assert "<svg" in cnncalc.draw("lenet5")


def test_the_number_of_boxes_has_a_limit(monkeypatch):
    monkeypatch.setattr(picture, "MAX_DRAWN_BOXES", 30)
    with pytest.raises(cnncalc.UsageError, match=r"73 boxes, and the limit is 30; --depth 2 works"):
        cnncalc.draw("resnet50", depth=0)  # the input, 53 convolutions, 16 adds, 2 pools and a dense layer


def test_a_page_has_a_limit(monkeypatch):
    monkeypatch.setattr(page, "MAX_PAGE_LAYERS", 1)
    with pytest.raises(cnncalc.UsageError, match="has 2, past the limit of 1"):
        cnncalc.draw(cnncalc.loads(SKIP), format="html")


@pytest.mark.parametrize("branching", [False, True])
def test_names_stay_text(branching):
    model = named(NAMES, branching)
    expected = {name.replace("\x07\x1b[31m\n\u202e", r"\x07\x1b[31m\n\u202e") for name in NAMES}
    assert expected <= set(texts(cnncalc.draw(model, depth=0)))

    tags, data = [], set()
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, attributes: tags.append(tag), data.add
    parser.feed(cnncalc.draw(model, depth=0, format="html"))
    assert expected <= data
    assert (tags.count("script"), tags.count("img")) == (1, 0)

    assert r'label="\"];x[label=\"y\n' in (dot := cnncalc.draw(model, depth=0, format="dot"))
    assert r'label="a&amp;amp;b \\N \\\n' in dot
    assert '["#60;script#62;alert#40;1#41;' in (mermaid := cnncalc.draw(model, depth=0, format="mermaid"))
    assert "#36;#8288;#36;x" in mermaid
    assert "fa#58;#8288;fa" in mermaid


def test_a_long_name_is_shortened_and_kept_as_a_tooltip():
    name = "start" + "x" * 500 + "end"
    root = fromstring(cnncalc.draw(named(["a", name, "b"], False)))
    (group,) = (each for each in root.iter(f"{SVG}g") if each.findtext(f"{SVG}title") == name)
    assert "startxxxx…xxxxxxxxxxxxxxxend" in [each.text for each in group]


def test_the_page_says_where_the_cost_goes():
    html = cnncalc.draw("alexnet_2012", format="html")
    assert f"<span>fc6</span><span>37.8M · {(9216 + 1) * 4096 / 60_965_224:.1%}</span>" in html
    assert "peak: 2.22 MiB at lrn1" in html  # 2·55·55·96·4 bytes


def test_the_output_is_the_same_each_run_and_a_chain_needs_no_layout_library():
    code = (
        "import cnncalc, sys; cnncalc.draw('vgg16'); assert 'graphlay' not in sys.modules\n"
        "sys.stdout.buffer.write(cnncalc.draw('googlenet', depth=2, format='html').encode())"
    )
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True)
    assert result.stdout.decode() == cnncalc.draw("googlenet", depth=2, format="html"), result.stderr


def labels(svg):
    return [each.text for each in fromstring(svg).iter(f"{SVG}text")]


def test_the_title_and_the_legend_can_be_left_off():
    assert {"lenet5", "pooling"} <= set(labels(cnncalc.draw("lenet5")))
    bare = labels(run("draw", "lenet5", "--no-title", "--no-legend", "--format", "svg").stdout)
    assert "conv1" in bare and not {"lenet5", "pooling"} & set(bare)


@pytest.mark.parametrize(("width", "points"), [("3.3in", 237.6), ("345pt", 345), ("17 cm", 481.9)])
@pytest.mark.parametrize("name", ["alexnet", "resnet50", "unet", "googlenet", "siamese"])
def test_labels_can_be_read_at_a_stated_width(name, width, points):
    root = fromstring(cnncalc.draw(name, width=width))
    printed = float(root.get("width").removesuffix("pt"))
    assert printed <= points + 0.1
    assert float(root.get("font-size")) * printed / float(root.get("viewBox").split()[2]) >= 5.9


@pytest.mark.parametrize("width", ["12", "1mm", "wide", "1e9cm"])
def test_a_width_needs_a_unit_and_a_sensible_size(width):
    result = run("draw", "lenet5", "--width", width, "--format", "svg")
    assert result.exit_code == 2 and "write it like 12cm" in result.stderr


def test_equal_blocks_in_a_row_are_drawn_once():
    drawn = labels(cnncalc.draw("resnet152"))
    assert "stage3.1–35" in drawn and "10 layers ×35" in drawn and "stage3.2" not in drawn
