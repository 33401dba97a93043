"""Names without dots still fold."""

import cnncalc
from cnncalc.analysis.folding import fold
from tests.support import spec


def residual_network(name):
    """Three stages of four blocks, each of five layers; `name` is given a layer's stage, block and place."""
    items, last = ["{conv: {filters: 8, kernel: 1}, name: stem}"], "stem"
    for stage in (1, 2, 3):
        for block in (1, 2, 3, 4):
            layers = ["conv: {filters: 8, kernel: 3, padding: 1}", "relu: {}", "conv: {filters: 8, kernel: 1}"]
            layers += [f"add: {{}}, from: [{name(stage, block, 2)}, {last}]", "relu: {}"]
            items += [f"{{{layer}, name: {name(stage, block, place)}}}" for place, layer in enumerate(layers)]
            last = name(stage, block, 4)
    return cnncalc.analyze(cnncalc.loads(spec("16x16x3", *items)))


def test_by_the_prefixes_of_their_names():
    layers = residual_network(lambda stage, block, place: f"conv{stage}_block{block}_{'abcde'[place]}").layers
    assert [row.name for row in fold(layers, 1)] == ["stem", "conv1", "conv2", "conv3"]
    assert [(row.name, len(row.layers)) for row in fold(layers, 2)][1:3] == [("conv1_block1", 5), ("conv1_block2", 5)]


def test_by_their_structure_where_names_only_count():
    analysis = residual_network(lambda stage, block, place: f"layer_{20 * stage + 5 * block + place}")
    rows = next(rows for depth in (1, 2, 3) if len(rows := fold(analysis.layers, depth)) > 6)
    assert [[layer.type for layer in row.layers].count("add") for row in rows].count(1) == 12
    assert len(rows) <= 14
    assert "61 layers are folded" in analysis.text()
