"""Networks that are awkward to draw."""

import json

from cnncalc.graph import SpecDetails
from tests.support import spec

NAMES = [
    "<script>alert(1)</script>",
    '"];x[label="y',
    "a&amp;b \\N \\",
    "</title></svg><img src=x>",
    "`**b**` _i_ $$x^2$$",
    "%%{init:{}}%% #35;",
    "fa:fa-car --> end",
    "bell\x07\x1b[31m\n\u202e",
    "卷积层一号卷积层一号",
    "ЩЖШМЮЩЖШМЮ",
    "WMWMWMWMWMWMWMWMWMWMWMWMWMWM",
]


def named(names, branching):
    """A diagram's source whose names are those of an imported model, which may hold anything."""
    from cnncalc.api.models import Model, loads

    items = [f"conv: {{name: n{index}, filters: 2, kernel: 1}}" for index in range(len(names))]
    model = loads(spec("8x8x2", *items, *["add: {from: [n0, previous]}"] * branching))
    new = {f"n{index}": name for index, name in enumerate(names)}
    graph = model.source.build(model.overrides)
    nodes = [
        node._replace(
            name=(name := new.get(node.name, node.name)),
            outputs=(node.outputs[0]._replace(name=name),),
            sources=tuple(new.get(each, each) for each in node.sources),
        )
        for node in graph.nodes
    ]
    outputs = {new.get(name, name): shape for name, shape in graph.outputs.items()}
    renamed = graph._replace(name=names[0], spec=SpecDetails(names[-1]), nodes=nodes, output_names=list(outputs))

    class Renamed:
        path = graph.path

        def build(self, overrides):
            return renamed

    return Model(Renamed(), model.overrides)


def wired(sources, prefix="l"):
    """A spec in which layer i + 1 reads the layers numbered in `sources[i]`; 0 is the input."""
    items = []
    for number, read in enumerate(sources, 1):
        names = json.dumps([f"{prefix}{each}" if each else "input" for each in read])
        kind = "add: {" if len(read) > 1 else "conv: {filters: 4, kernel: 1, "
        items.append(f"{kind}name: {prefix}{number}, from: {names}}}")
    return spec("8x8x4", *items)


def dense_block(size):
    """Each join reads all that came before, as in an exported DenseNet."""
    return wired([read for step in range(size) for read in ([2 * step], [0, *range(1, 2 * step + 2, 2)])])


TWO_HEADS = """
inputs: {image: 32x32x3, age: 1}
layers:
  - conv: {name: features, filters: 8, kernel: 3, from: image}
  - relu
  - global_avgpool: {name: pooled}
  - concat: {name: both, from: [pooled, age]}
  - dense: {name: risk, units: 1}
  - dense: {name: stage, units: 4, from: both}
outputs: [features, risk, stage]
"""
