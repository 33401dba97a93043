"""Every layer says what its backward pass needs. `tests/frameworks/test_training.py` checks that against autograd."""

import pytest

from cnncalc import layers
from cnncalc.layers.backward import OUTPUT
from tests.verification.backend.samples import LAYER_CLASSES, samples


@pytest.mark.parametrize("layer_class", LAYER_CLASSES, ids=lambda each: each.type_name)
def test_what_a_layer_keeps_is_something_that_it_has(layer_class):
    for graph in samples(layer_class, 20):
        node = graph.nodes[0]
        backward = node.layer.backward(node.input_shapes, node.shape)
        assert (backward is None) == (layer_class is layers.Custom)
        operands = {*range(len(node.sources)), *node.arrays}
        for kept in backward.keeps if backward else ():
            assert kept.size or kept.what in {*operands, OUTPUT}
            assert operands.issuperset(kept.needed_by)
