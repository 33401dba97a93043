import pytest
from playwright.sync_api import expect

import cnncalc
from tests.drawing.samples import NAMES, named

PHONE = {"width": 360, "height": 740}


@pytest.fixture
def alexnet(open_file):
    return open_file("a.html", cnncalc.draw("alexnet_2012", format="html"))


@pytest.mark.parametrize("place", ["figure", ".shares section:first-child", "table"])
def test_a_click_on_a_layer_shows_its_working(alexnet, place):
    dialog = alexnet.get_by_role("dialog")
    expect(dialog).to_be_hidden()
    alexnet.locator(f"{place} [data-name='conv1']").click()
    expect(dialog).to_contain_text("(227 − 11 + 0)/4 + 1 = 55")
    expect(dialog).to_contain_text("(11·11·3 + 1)·96 = 34,944")
    dialog.get_by_role("button", name="Close").click()
    expect(dialog).to_be_hidden()

    alexnet.locator(f"{place} [data-name='fc8']").click()
    expect(dialog).to_contain_text("4,097,000")
    expect(dialog).not_to_contain_text("34,944")
    alexnet.mouse.click(2, 2)
    expect(dialog).to_be_hidden()


@pytest.mark.parametrize("key", ["Enter", "Space"])
def test_the_keyboard_does_the_same(alexnet, key):
    for name in ("conv1", "maxpool1"):
        alexnet.keyboard.press("Tab")
        alexnet.keyboard.press(key)
        expect(alexnet.get_by_role("dialog", name=name, exact=True)).to_be_visible()
        alexnet.keyboard.press("Escape")
        expect(alexnet.locator(f"figure [data-name='{name}']")).to_be_focused()
    alexnet.locator("table").get_by_role("button", name="fc6", exact=True).press(key)
    expect(alexnet.get_by_role("dialog")).to_contain_text("37,752,832")


def test_a_folded_block_shows_all_of_its_layers(open_file):
    page = open_file("a.html", cnncalc.draw("unet", format="html"))
    page.locator("figure [data-name='enc1']").click()
    headings = page.locator("dialog h3")
    expect(headings).to_have_count(4)
    expect(headings.first).to_have_text("enc1.conv1 (conv): 572×572×1 → 570×570×64")


@pytest.mark.parametrize("model", ["resnet50", named(["W" * 300, *NAMES], True)], ids=["resnet50", "names"])
def test_nothing_but_the_picture_and_the_table_scrolls_sideways_on_a_phone(open_file, model):
    page = open_file("a.html", cnncalc.draw(model, format="html"), viewport=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.locator("table button").first.click()
    assert page.locator("#working").evaluate("(panel) => panel.scrollWidth <= panel.clientWidth")
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(
    ("theme", "system", "dark"),
    [("auto", "light", False), ("auto", "dark", True), ("light", "dark", False), ("dark", "light", True)],
)
def test_the_page_and_its_picture_share_a_theme(open_file, theme, system, dark):
    page = open_file("a.html", cnncalc.draw("lenet5", format="html", theme=theme), color_scheme=system)
    colour = "rgb(22, 27, 34)" if dark else "rgb(255, 255, 255)"
    expect(page.locator("figure")).to_have_css("background-color", colour)
    expect(page.locator(".paper")).to_have_css("fill", colour)


def test_names_stay_text(open_file):
    page = open_file("a.html", cnncalc.draw(named(NAMES, True), format="html"))
    assert page.title() == NAMES[0]
    page.locator("table button").nth(3).click()
    expect(page.locator("dialog h2")).to_have_text(NAMES[3])
    expect(page.locator("img")).to_have_count(0)
