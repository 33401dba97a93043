"""Geometry that needs no fonts. tests/browser measures the labels."""

import re
from itertools import combinations, pairwise, product
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnncalc
from cnncalc.drawing import flow, marks
from cnncalc.drawing.diagram import diagram_of
from cnncalc.drawing.picture import picture_of
from tests.drawing.samples import TWO_HEADS, dense_block, wired
from tests.support import figures, spec


def drawn(diagram):
    """The rectangles by box or by tag number, and the arrows, as they are drawn."""
    routes = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(marks, "connector", lambda parent, route, head=True: routes.append(route))
        panel = flow.draw_flow(diagram.boxes, diagram.analysis.graph, marks.Room().less(0, 150))

    def sides(group):
        x, y, width, height = (float(group.find("rect").get(name)) for name in ("x", "y", "width", "height"))
        return x, y, x + width, y + height

    places = {id(box): index for index, box in enumerate(diagram.boxes)}
    tags = [(f"tag {tag.findtext('text')}", sides(tag)) for tag in panel.group.findall("g[@class='tag']")]
    return [(places[id(box)], sides(group)) for box, group in panel.shown] + tags, routes, panel


def overlap(one, other, slack):
    return all(min(one[i + 2], other[i + 2]) - max(one[i], other[i]) > -slack for i in (0, 1))


def enters(start, end, rectangle):
    xs, ys = zip(start, end, strict=True)
    left, top, right, bottom = rectangle
    return max(xs) > left + 1 and min(xs) < right - 1 and max(ys) > top + 1 and min(ys) < bottom - 1


def share_a_line(one, other):
    for ends in product(pairwise(one), pairwise(other)):
        for along, across in ((0, 1), (1, 0)):
            if len({round(point[across], 1) for segment in ends for point in segment}) == 1:
                lows, highs = zip(*(sorted(point[along] for point in segment) for segment in ends), strict=True)
                if min(highs) - max(lows) > 2:
                    return True
    return False


def check_layout(diagram):
    """Nothing overlaps, and following the lines and tags leads from box to box just as the network does."""
    rectangles, routes, panel = drawn(diagram)
    for _, (left, top, right, bottom) in rectangles:
        assert -0.1 <= left < right <= panel.width + 0.1 and -0.1 <= top < bottom <= panel.height + 0.1
    assert not any(overlap(one, other, 2) for (_, one), (_, other) in combinations(rectangles, 2))
    for route in routes:
        assert not any(enters(*segment, sides) for segment in pairwise(route) for _, sides in rectangles)

    def at(point):
        touched = (name for name, sides in rectangles if overlap((*point, *point), sides, 0.2))
        return next(touched, (round(point[0], 3), round(point[1], 3)))

    steps = [(at(route[0]), at(route[-1])) for route in routes]
    for (one, (start, end)), (other, (other_start, other_end)) in combinations(zip(routes, steps, strict=True), 2):
        assert start == other_start or end == other_end or not share_a_line(one, other)
    followed = set()
    pending = [step for step in steps if isinstance(step[0], int)]
    while pending:
        source, reached = pending.pop()
        if isinstance(reached, int):
            followed.add((source, reached))
        else:
            onward = [(source, end) for start, end in steps if start == reached]
            assert onward, "a line ends in mid-air"
            pending += onward
    assert followed == set(diagram.edges)


@pytest.mark.parametrize(
    ("name", "depth"),
    [
        *(("unet", 0), ("unet", 1), ("unet", 2), ("googlenet", 2), ("resnet50", 0), ("siamese", 0), ("tcn", 3)),
        *(("medical_codes", 0), ("inception_v3", 0), ("shufflenet_v2_x1_0", 0), ("efficientnet_b0", 0)),
    ],
)
def test_bundled_graphs(name, depth):
    check_layout(diagram_of(cnncalc.analyze(name), depth))


@pytest.mark.parametrize("text", [TWO_HEADS, dense_block(10), wired([[0]] * 30 + [range(1, 31)])], ids=range(3))
def test_awkward_graphs(text):
    check_layout(diagram_of(figures(text), 0))


@settings(max_examples=40)
@given(st.randoms(use_true_random=True), st.integers(2, 45), st.integers(1, 8))
def test_random_graphs(random, size, reach):
    picks = (
        {random.randint(max(0, last - reach), last) for _ in range(random.choice([1, 1, 2]))} for last in range(size)
    )
    check_layout(diagram_of(figures(wired([sorted(each) for each in picks])), 0))


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 2), st.integers(0, 3)), min_size=2, max_size=4))
def test_random_hourglasses(levels):
    conv = "conv: {{filters: 2, kernel: 1, {}}}".format
    down, up = [], []
    for level, (before, across, after) in enumerate(levels):
        down += [*[conv("")] * (before - 1), conv(f"name: s{level}_0"), "maxpool: 2"]
        side = [conv(f"name: s{level}_{step + 1}, from: s{level}_{step}") for step in range(across)]
        join = f"add: {{from: [u{level}, s{level}_{across}]}}"
        up = [f"upsample: {{name: u{level}, scale: 2}}", *side, join, *[conv("")] * after, *up]
    check_layout(diagram_of(figures(spec("32x32x2", *down, *up)), 0))


def test_unet_is_a_u():
    diagram = diagram_of(cnncalc.analyze("unet"))
    middles = {diagram.boxes[index].name: (sides[1] + sides[3]) / 2 for index, sides in drawn(diagram)[0]}
    heights = [middles[f"enc{level}"] for level in range(1, 5)]
    assert heights == [middles[f"dec{level}"] for level in range(1, 5)]
    assert all(upper < lower for upper, lower in pairwise([*heights, middles["bottom"]]))


def test_volumes_are_sized_by_their_shapes():
    fronts = {}
    for box, group in picture_of(diagram_of(cnncalc.analyze("alexnet_2012"))).shown:
        left, top, right, _, _, bottom, *_ = map(float, re.split("[ ,]", group.find("polygon").get("points")))
        fronts[box.name] = right - left, bottom - top
    thickness, height = zip(*(fronts[name] for name in ("input", "conv1", "conv2", "conv3")), strict=True)
    assert list(thickness) == sorted(set(thickness))  # 3, 96, 256 and 384 channels
    assert list(height) == sorted(set(height), reverse=True)  # 227, 55, 27 and 13 rows


@pytest.mark.parametrize("block", ["conv: {filters: 2, kernel: 1}", "residual: [conv: {filters: 2, kernel: 1}]"])
def test_a_long_network_is_wrapped(block):
    text = spec("8x8x2", f"group: {{repeat: 1200, layers: [{block}]}}")
    root = fromstring(cnncalc.draw(cnncalc.loads(text), depth=0))
    assert 1.2 < float(root.get("width")) / float(root.get("height")) < 2.6
