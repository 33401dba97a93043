"""The answers are checked against building every size."""

import pytest

import cnncalc
from cnncalc.analysis import Analysis
from cnncalc.analysis.resizing import BuildBudget, Resizer, largest_batch, largest_input

CONV = "conv: {filters: 4, kernel: 3, padding: 1}"
VALID = "conv: {filters: 4, kernel: 3}"
SKIP = f"{{relu: {{name: top}}}}, maxpool: 4, {CONV}, maxpool: 4, upsample: 16, add: {{from: [top, previous]}}"
CROPPED = f"relu: {{name: top}}, {VALID}, maxpool: 8, {VALID}, upsample: 8, pad: 10, add: {{from: [top, previous]}}"
SPECS = {
    "every size": f"input: 64x64x3\nlayers: [{CONV}, maxpool: 2, {VALID}, global_avgpool]",
    "multiples of 16": f"input: 64x64x4\nlayers: [{SKIP}]",
    "28 + 8n": f"input: 68x68x4\nlayers: [{CROPPED}]",
    "a few sizes": "input: 64x64x3\nlayers: [maxpool: 8, flatten, dense: {units: 4, in_features: 192}]",
    "one size": "input: 64x64x3\nlayers: [reshape: [32, 32, 12]]",
    "a sequence": f"input: {{length: 64, channels: 4}}\nlayers: [{SKIP}]",
}


class Counting:
    def __init__(self, source):
        self.source, self.path, self.builds = source, source.path, 0

    def build(self, overrides):
        self.builds += 1
        return self.source.build(overrides)


def resizer_of(model, **budget):
    graph = model.source.build(model.overrides)
    return Resizer(Counting(model.source), model.overrides, graph, BuildBudget(graph, **budget))


def peak(graph):
    return Analysis(graph).totals.peak_bytes


@pytest.mark.parametrize("name", SPECS)
def test_the_largest_input_is_that_of_a_full_scan(name):
    model = cnncalc.loads(SPECS[name])
    scan = resizer_of(model)
    graphs = {size: scan.build(scan.shapes(size)) for size in range(1, 260)}
    peaks = {size: peak(graph) for size, graph in graphs.items() if graph.complete}
    assert peaks
    for limit in [figure + change for figure in list(peaks.values())[:-1:3] or peaks.values() for change in (-1, 0)]:
        resizer = resizer_of(model)
        found = largest_input(resizer, peak, limit)
        expected = max((size for size in peaks if peaks[size] <= limit), default=None)
        assert (found and found.inputs["input"][1]) == expected
        assert resizer.source.builds <= 24


@pytest.mark.parametrize("name", ["resnet50", "unet", "r3d_18", "tcn", "alexnet"])
@pytest.mark.parametrize("limit", [10**7, 10**9, 10**12])
def test_few_builds_are_needed(name, limit):
    resizer = resizer_of(cnncalc.load(name))
    found = largest_input(resizer, peak, limit)
    assert found is None or peak(found) <= limit
    assert resizer.source.builds <= 22 and not resizer.budget.is_spent


def test_unequal_axes_keep_their_proportions_as_far_as_they_build():
    free = largest_input(resizer_of(cnncalc.loads("input: 30x40x1\nlayers: [maxpool: 4]")), peak, 4 * 51_000)
    assert free.inputs["input"] == (1, 189, 253)  # 189·253 + 47·63 = 50,778, and 190·254 + 47·63 = 51,221
    stepped = largest_input(resizer_of(cnncalc.loads(f"input: 48x64x4\nlayers: [{SKIP}]")), peak, 48 * 112 * 160)
    assert stepped.inputs["input"] == (4, 112, 160)


def test_a_figure_that_never_grows_stops_at_the_largest_size():
    resizer = resizer_of(cnncalc.loads("input: {length: 8, channels: 1}\nlayers: [relu]"))
    assert largest_input(resizer, lambda graph: 5, 5).inputs["input"] == (1, 2**31)
    assert largest_input(resizer, lambda graph: 6, 5) is None


def test_a_spent_budget_still_gives_a_size_that_fits():
    resizer = resizer_of(cnncalc.loads(SPECS["multiples of 16"]), work=0, builds=2)
    assert peak(largest_input(resizer, peak, 10**7)) <= 10**7
    assert resizer.source.builds == 2 and resizer.budget.is_spent


@pytest.mark.parametrize(("limit", "expected"), [(1_039, None), (1_040, 1), (5_039, 100), (10**30, 2**31)])
def test_the_largest_batch(limit, expected):
    graph = cnncalc.analyze(cnncalc.loads("input: 4\nlayers: [dense: 6]"), batch=7).graph
    assert largest_batch(graph, lambda built: 1_000 + peak(built), limit) == expected
