import pytest
from playwright.sync_api import expect

import cnncalc
from tests.drawing.samples import NAMES, named

PHONE = {"width": 360, "height": 740}


@pytest.fixture
def alexnet(open_file):
    return open_file("a.html", cnncalc.draw("alexnet_2012", format="html"))


@pytest.mark.parametrize("place", ["figure", ".shares section:first-child", "tbody:not([hidden])"])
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
    expect(page.locator("#total")).to_contain_text(f"4 layers, with {640 + 36_928:,} parameters")
    expect(page.locator("#working")).not_to_contain_text("= 640")
    headings.first.click()
    expect(page.locator("#working")).to_contain_text("(3·3·1 + 1)·64 = 640")


def test_a_join_names_its_inputs(open_file):
    page = open_file("a.html", cnncalc.draw("unet", format="html"))
    page.locator("tbody:not([hidden]) [data-name='dec4.concat1']").click()
    expect(page.locator("#working")).to_contain_text("dec4.crop1")
    expect(page.locator("#working")).to_contain_text("dec4.up")


def test_page_down_scrolls_the_working_and_not_the_page(open_file):
    page = open_file("a.html", cnncalc.draw("resnet50", format="html", depth=1))
    page.locator("figure [data-name='stage3']").click()
    before = page.evaluate("scrollY")
    for _ in range(8):
        page.keyboard.press("PageDown")
    page.wait_for_function("() => document.getElementById('working').scrollTop > 500")
    assert page.evaluate("scrollY") == before


def test_a_double_click_leaves_the_working_open(alexnet):
    alexnet.locator("figure [data-name='conv1']").dblclick()
    expect(alexnet.get_by_role("dialog")).to_be_visible()


def test_selecting_text_neither_opens_nor_shuts_the_working(alexnet):
    def drag(element, past):
        element.scroll_into_view_if_needed()
        box = element.bounding_box()
        alexnet.mouse.move(box["x"] + box["width"] - 1, box["y"] + 8)
        alexnet.mouse.down()
        alexnet.mouse.move(box["x"] - past, box["y"] + 8, steps=4)
        alexnet.mouse.up()
        assert alexnet.evaluate("getSelection().toString()")

    drag(alexnet.locator("figure [data-name='conv2'] text").first, 0)
    expect(alexnet.get_by_role("dialog")).to_be_hidden()
    alexnet.locator("tbody:not([hidden]) [data-name='fc8']").click()
    drag(alexnet.locator("#subject"), 60)
    expect(alexnet.get_by_role("dialog")).to_be_visible()


def test_the_charts_have_the_costliest_layer_and_name_the_peak(open_file):
    page = open_file("a.html", cnncalc.draw("resnet50", format="html"))
    chart = page.locator(".shares section", has_text="MACs by layer")
    expect(chart.locator(".bar").first).to_contain_text("stem.conv1118M")  # 112·112·64·7·7·3
    expect(page.locator("#memory")).to_contain_text("9.19 MiB at stage1.0.add1")  # three of 56·56·256·4 bytes


def test_on_a_phone_the_picture_fits_until_it_is_zoomed(open_file):
    page = open_file("a.html", cnncalc.draw("unet", format="html"), viewport=PHONE)
    picture = page.locator("#picture svg")
    assert picture.bounding_box()["width"] <= PHONE["width"]
    page.get_by_role("button", name="Actual size").click()
    assert picture.bounding_box()["width"] > 2 * PHONE["width"]


@pytest.mark.parametrize("model", ["resnet50", named(["W" * 300, *NAMES], True)], ids=["resnet50", "names"])
def test_nothing_but_the_picture_and_the_table_scrolls_sideways_on_a_phone(open_file, model):
    page = open_file("a.html", cnncalc.draw(model, format="html"), viewport=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.locator("tbody button").first.click()
    assert page.locator("#working").evaluate("(panel) => panel.scrollWidth <= panel.clientWidth")
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(
    ("theme", "system", "dark"),
    [("auto", "light", False), ("auto", "dark", True), ("light", "dark", False), ("dark", "light", True)],
)
def test_the_page_and_its_picture_share_a_theme(open_file, theme, system, dark):
    page = open_file("a.html", cnncalc.draw("lenet5", format="html", theme=theme), color_scheme=system)
    colour = "rgb(22, 27, 34)" if dark else "rgb(255, 255, 255)"
    expect(page.locator("#picture")).to_have_css("background-color", colour)
    expect(page.locator("#picture .paper")).to_have_css("fill", colour)


def test_names_stay_text(open_file):
    page = open_file("a.html", cnncalc.draw(named(NAMES, True), format="html"))
    assert page.title() == NAMES[0]
    page.locator("tbody button").nth(3).click()
    expect(page.locator("dialog h2")).to_have_text(NAMES[3])
    expect(page.locator("img")).to_have_count(0)
