"""Random graphs of one layer, for every layer class, and ways to run them."""

from fractions import Fraction
from math import prod
from random import Random
from unittest.mock import Mock

import numpy as np

from cnncalc import layers
from cnncalc.core.shape import from_layout, to_layout
from cnncalc.graph import Builder
from cnncalc.layers.merge import Elementwise
from cnncalc.verification.backend import ForwardPass, RandomWeights, arrays, filtering, products, sliding, threads
from cnncalc.verification.backend.kernels import merge, normalization, reduction

LAYER_CLASSES = list(layers.layer_types().values())


def graph_of(layer, *shapes, like=None, batch=1):
    builder = Builder("net", "net")
    sources = tuple(builder.add_input(f"x{index}", shape) for index, shape in enumerate(shapes))
    builder.add("layer", layer, sources, like=like and builder.add_input("like", like))
    return builder.finish(["layer"], batch)


class RecordedWeights(RandomWeights):
    """Remembers each array under the last word of its key: `weight`, `bias` and so on."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.arrays = {}

    def make(self, key, *arguments):
        array = self.arrays[key.split()[-1]] = super().make(key, *arguments)
        return array


def random_inputs(graph, seed=0):
    generator, layer = np.random.default_rng(seed), graph.nodes[0].layer
    shapes = {name: (graph.batch, *shape) for name, shape in graph.inputs.items()}
    if isinstance(layer, layers.Embedding):
        return {name: generator.integers(layer.vocabulary, size=shape).astype("f") for name, shape in shapes.items()}
    return {name: 2 * generator.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def run_layer(graph, inputs):
    """The output of a graph of one layer, and the weights that it used, in PyTorch's shapes."""
    weights = RecordedWeights()
    forward = ForwardPass(graph, weights, inputs)
    list(forward)
    return forward.outputs["layer"], weights.arrays


def shrink_blocks(monkeypatch):
    """Make the kernels cut even small tensors into pieces, and share them among threads."""
    for module in (arrays, merge, normalization, reduction):
        monkeypatch.setattr(module, "CACHE_VALUES", 50)
    monkeypatch.setattr(sliding, "SLAB_VALUES", 20)
    monkeypatch.setattr(filtering, "MATRIX_VALUES", 200)
    monkeypatch.setattr(arrays, "_UNBUFFERED", 10)
    for module in (arrays, filtering):
        monkeypatch.setattr(module, "SHARED_VALUES", 10)
    monkeypatch.setattr(products, "SHARED_MACS", 10)
    use_threads(monkeypatch, 3)


def use_threads(monkeypatch, count):
    """As on a machine with this many cores."""
    library = Mock(num_threads=count)
    monkeypatch.setattr(threads, "blas_libraries", lambda: [library])


def samples(layer_class, count, longest=9):
    """Graphs that build, in one to three dimensions."""
    random = Random(layer_class.type_name)
    while count:
        graph = _sample(random, layer_class, longest)
        if graph.complete:
            count -= 1
            yield graph


def _sample(random, layer_class, longest):
    rank = random.choice([0, 1, 1, 2, 2, 2, 3])
    shape = (random.choice([1, 2, 3, 4, 8, 12, 16]), *(random.randint(1, longest) for _ in range(rank)))
    frame = shape[1:] or shape if layer_class is layers.ConvLstm else shape
    given = {
        name: _argument(random, name, declared, frame)
        for name, declared in layer_class.arguments.items()
        if name not in ("in_channels", "in_features") and (declared.required or random.random() < 0.6)
    }
    if "num_layers" in given:
        given["num_layers"] = random.randint(1, 3)
    if "groups" in given and "filters" in given:
        given["filters"] = given["groups"] * random.randint(1, 3)
    layer = layer_class(**given)
    like = (
        (2, *(random.randint(1, longest) for _ in range(rank))) if layer.takes_like and random.random() < 0.4 else None
    )
    return graph_of(layer, *_input_shapes(random, layer, shape), like=like, batch=random.randint(1, 3))


def _input_shapes(random, layer, shape):
    others = range(random.randint(1, 3))
    if isinstance(layer, layers.Recurrent):
        first = graph_of(layer.replace(return_state=True), shape if shape[1:] else (*shape, 1))
        states = [value.shape for node in first.nodes for value in node.outputs[1:]]
        return [shape, *states[: random.randint(0, 2)]]
    if isinstance(layer, Elementwise):
        others = range(layer.input_count[1] - 1) if layer.input_count[1] else others
        stretched = [tuple(random.choice([size, size, 1]) for size in shape) for _ in others]
        return random.sample(
            [shape, *(random.choice([shape, shape, each, shape[:1]]) for each in stretched)], len(others) + 1
        )
    if isinstance(layer, layers.Concat):
        return [shape, *((*shape[: layer.axis], random.randint(1, 4), *shape[layer.axis + 1 :]) for _ in others)]
    if isinstance(layer, layers.Matmul):
        *stack, inner = to_layout(shape, layer.layout)
        right = random.choice([(inner,), (inner, 3), (*stack[:-1], inner, 2), (2, *[1] * len(stack[:-1]), inner, 4)])
        return [shape, from_layout(right, layer.layout)]
    return [shape] * layer.input_count[0]


def _argument(random, name, declared, shape):
    axes = range(len(shape))

    def per_axis(draw):
        return tuple(draw() for _ in range(random.choice([1, len(shape) - 1]) or 1))

    def padding():
        pairs = per_axis(lambda: (random.randint(0, 2), random.randint(0, 2)))
        return random.choice([pairs, tuple((before, before) for before, _ in pairs), *declared.choices])

    def factors():
        first = random.choice([size for size in range(1, 13) if prod(shape) % size == 0])
        return random.choice([(first, -1), (-1, 1, first), tuple(random.sample(shape, len(shape)))])

    draws = {
        "count": lambda: random.choice([1, 2, 3, 4, shape[0]]),
        "amount": lambda: random.choice([0, 7, 3_000_000]),
        "index": lambda: random.randint(-4, 4),
        "number": lambda: random.choice([0.05, 0.3, 0.75]),
        "flag": lambda: random.random() < 0.5,
        "choice": lambda: random.choice(declared.choices),
        "layout": lambda: random.choice(declared.choices),
        "sizes": lambda: per_axis(lambda: random.randint(1, {"size": 11, "kernel": 4}.get(name, 3))),
        "offsets": lambda: per_axis(lambda: random.randint(0, 1)),
        "ratios": lambda: per_axis(lambda: Fraction(random.choice(["1/2", "3/4", "1", "5/4", "3/2", "2", "4"]))),
        "padding": padding,
        "axis": lambda: random.choice(axes),
        "axes": lambda: tuple(random.sample(axes, random.randint(1, len(shape)))),
        "order": lambda: tuple(random.sample(axes, len(shape))),
        "shape": lambda: factors() if declared.required else shape,
    }
    return draws[declared.kind]()
