import io

import pytest
from pypdf import PdfReader

import cnncalc

# The width of the paper in CSS pixels, less margins of an inch.
PAPERS = {"A4": 601, "Letter": 624}
MARGINS = dict.fromkeys(("top", "right", "bottom", "left"), "1in")
CLIPPED = """() => [...document.querySelectorAll("body *")].filter((each) => {
  const box = each.getBoundingClientRect();
  const scrolls = each.scrollWidth > each.clientWidth + 1 || each.scrollHeight > each.clientHeight + 1;
  const hides = each instanceof HTMLElement && getComputedStyle(each).overflow !== "visible";
  return box.width && (box.left < -1 || box.right > innerWidth + 1 || (scrolls && hides));
}).map((each) => each.tagName + " " + each.textContent.slice(0, 30))"""


def printed(page, paper):
    """The text of each sheet, without spaces. Nothing may be wider than the paper, or scroll."""
    sheets = PdfReader(io.BytesIO(page.pdf(format=paper, margin=MARGINS))).pages
    page.set_viewport_size({"width": PAPERS[paper], "height": 900})
    page.emulate_media(media="print")
    assert page.evaluate(CLIPPED) == []
    return ["".join(sheet.extract_text().split()) for sheet in sheets]


@pytest.mark.parametrize("paper", PAPERS)
@pytest.mark.parametrize("model", ["resnet50", "unet", "densenet121"])
def test_every_row_is_printed_whole_and_the_total_once(open_file, model, paper):
    sheets = printed(open_file("a.html", cnncalc.draw(model, format="html")), paper)
    analysis, text = cnncalc.analyze(model), "".join(sheets)
    for layer in analysis.layers:
        assert layer.name in text
        assert f"{layer.params:,}{layer.macs:,}{layer.flops:,}" in text
    assert text.count(f"total{analysis.totals.params:,}") == 1
    assert sum("paramsMACsFLOPs" in sheet for sheet in sheets) > 1


@pytest.mark.parametrize("paper", PAPERS)
def test_an_open_working_is_printed_to_its_end(open_file, paper):
    page = open_file("a.html", cnncalc.draw("unet", format="html"))
    page.locator("figure [data-name='enc1']").click()
    for heading in page.locator("#working summary").all():
        heading.click()
    last_line = "".join(page.locator("#working details:last-child code").last.text_content().split())
    sheets = printed(page, paper)
    assert len(sheets) > 1
    assert last_line in sheets[-1]


def test_the_check_notices_a_table_that_is_too_wide(open_file):
    html = cnncalc.draw("resnet50", format="html").replace("font-size: 7.5pt", "font-size: 20pt")
    with pytest.raises(AssertionError):
        printed(open_file("a.html", html), "A4")
