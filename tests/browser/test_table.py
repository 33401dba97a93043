import pytest
from playwright.sync_api import expect

import cnncalc
from tests.support import spec

ROWS = "tbody:not([hidden]) tr"


@pytest.fixture
def alexnet(open_file):
    return open_file("a.html", cnncalc.draw("alexnet_2012", format="html"))


def names(page):
    return page.locator(f"{ROWS} td:first-child").all_text_contents()


def test_a_header_sorts_down_then_up_then_not_at_all(alexnet):
    running_order = names(alexnet)
    header = alexnet.get_by_role("button", name="params", exact=True)
    header.click()
    assert names(alexnet)[:3] == ["fc6", "fc7", "fc8"]
    alexnet.locator("th[aria-sort='descending'] button").press("Enter")
    assert names(alexnet)[-3:] == ["fc8", "fc7", "fc6"]
    alexnet.locator("th[aria-sort='ascending'] button").press("Space")
    assert names(alexnet) == running_order


def test_memory_sorts_by_bytes_and_not_by_the_text(alexnet):
    alexnet.get_by_role("button", name="memory", exact=True).click()
    assert names(alexnet)[0] == "conv1"  # 1.11 MiB, above 729 KiB


def test_the_filter_matches_names_and_types(alexnet):
    alexnet.get_by_label("Filter").fill("DENSE")
    assert names(alexnet) == ["fc6", "fc7", "fc8"]
    expect(alexnet.locator("#count")).to_contain_text("the total is for all")
    alexnet.get_by_label("Filter").fill("dense 7")
    assert names(alexnet) == ["fc7"]


def test_the_table_folds(open_file):
    page = open_file("a.html", cnncalc.draw("resnet50", format="html"))
    page.get_by_label("Show").select_option(index=1)
    assert [name for name in names(page) if "stage" in name] == ["stage1", "stage2", "stage3", "stage4"]
    expect(page.locator(ROWS, has_text="stage1")).to_contain_text("215,808")  # torchvision's layer1


def test_the_header_and_the_names_stay_when_the_table_is_scrolled(open_file):
    page = open_file("a.html", cnncalc.draw("resnet50", format="html"), viewport={"width": 360, "height": 740})
    page.locator(".rows").scroll_into_view_if_needed()
    page.locator(".rows").evaluate("(rows) => rows.scrollTo(1e4, 1e5)")
    expect(page.locator("th").last).to_be_in_viewport(ratio=0.9)
    expect(page.locator(f"{ROWS} td:first-child").last).to_be_in_viewport(ratio=0.9)


def test_a_long_table_lays_out_few_rows_but_sorts_and_filters_all(open_file):
    model = cnncalc.loads(spec("8", *["dense: 8"] * 4998, "dense: 100"))
    page = open_file("a.html", cnncalc.draw(model, format="html"))
    assert page.locator(ROWS).count() <= 300
    page.get_by_role("button", name="params", exact=True).click()
    assert names(page)[0] == "dense4999"
    page.get_by_role("button", name="Show all rows").click()
    assert page.locator(ROWS).count() == 5000
