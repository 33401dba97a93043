import re

import pytest

import cnncalc
from tests.drawing.samples import NAMES, TWO_HEADS, named
from tests.support import BUNDLED, spec

# Labels that leave the picture or their box, or that touch another label, a volume or a line.
FAULTS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const bounds = (each) => each.getBoundingClientRect();
  const within = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  const picture = bounds(document.querySelector("svg"));
  const labels = all("text").map((each) => ({each, box: bounds(each), text: each.textContent}));
  const shapes = all("polygon").map(bounds);
  const dots = all("path.line").flatMap((path) => {
    const matrix = path.getScreenCTM();
    const length = path.getTotalLength() / 8;
    return Array.from({length}, (_, step) => path.getPointAtLength(8 * step).matrixTransform(matrix));
  });
  const faults = all("polygon, path, rect").filter((each) => !within(bounds(each), picture)).map(() => "shape clipped");
  labels.forEach(({each, box, text}, index) => {
    const frame = each.parentNode.matches(".box, .tag") && each.parentNode.querySelector("rect");
    if (!within(box, frame ? bounds(frame) : picture)) faults.push(`clipped: ${text}`);
    if (labels.slice(0, index).some((other) => overlap(box, other.box))) faults.push(`on a label: ${text}`);
    if (shapes.some((shape) => overlap(box, shape))) faults.push(`on a shape: ${text}`);
    if (dots.some(({x, y}) => within({left: x, right: x, top: y, bottom: y}, box))) faults.push(`on a line: ${text}`);
  });
  return labels.length ? faults : ["no labels"];
}"""

AWKWARD = {
    "names in a chain": lambda: named(NAMES, False),
    "names in a graph": lambda: named(NAMES, True),
    "long names": lambda: named(["W" * 300, "字" * 300, "i" * 300], True),
    "two heads": lambda: cnncalc.loads(TWO_HEADS),
    "one layer": lambda: cnncalc.loads(spec("1", "dense: 1")),
    "huge sizes": lambda: cnncalc.loads(spec("2000000x3000x3", "conv: {filters: 1, kernel: [999999, 1]}", "flatten")),
}


@pytest.mark.parametrize(
    ("name", "depth"), [*((name, None) for name in BUNDLED), ("unet", 0), ("googlenet", 2), ("resnet50", 0)]
)
def test_no_label_overlaps_or_is_clipped(open_file, name, depth):
    assert open_file("a.svg", cnncalc.draw(name, depth=depth)).evaluate(FAULTS) == []


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_labels(open_file, name):
    assert open_file("a.svg", cnncalc.draw(AWKWARD[name](), depth=0)).evaluate(FAULTS) == []


def test_the_check_notices_labels_that_are_too_large(open_file):
    svg = cnncalc.draw("googlenet").replace('font-size="12"', 'font-size="30"')
    kinds = {fault.partition(":")[0] for fault in open_file("a.svg", svg).evaluate(FAULTS)}
    assert {"clipped", "on a label", "on a shape", "on a line"} <= kinds


def luminance(colour):
    """As WCAG 2 defines it."""
    values = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    red, green, blue = (each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in values)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("name", ["googlenet", "unet", "siamese"])
def test_every_label_has_a_background_of_its_own_to_stand_out_from(open_file, name, scheme):
    page = open_file("a.svg", cnncalc.draw(name), color_scheme=scheme)
    pairs = page.evaluate(
        """[...document.querySelectorAll("text")].map((text) => [
             text, text.closest(".box")?.querySelector("rect") ?? document.querySelector(".paper")
           ].map((each) => getComputedStyle(each).fill))"""
    )
    for ink, ground in pairs:
        darker, lighter = sorted(map(luminance, (ink, ground)))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5
        assert (luminance(ground) < luminance(ink)) == (scheme == "dark")
