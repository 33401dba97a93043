import json

import pytest

import cnncalc
from tests.formats.keras.configs import called, conv, functional, layer, start, tensor


@pytest.mark.parametrize(
    ("main", "advice"),
    [
        (conv("main"), 'set `padding="same"` on main'),
        (conv("main", 8, strides=2, padding="same"), "pass image through `Conv2D(8, 1, strides=2)` before sum"),
        (
            layer("Cropping2D", "main", cropping=[[1, 0], [2, 1]]),
            "pass image through `Cropping2D(((0, 1), (1, 2)))` before sum",
        ),
        (conv("main", kernel_size=17), 'set `padding="same"` on main'),
    ],
)
def test_a_keras_model_is_told_its_fix_in_keras_words(main, advice, tmp_path):
    join = called(layer("Add", "sum"), [[tensor("main"), tensor("image")]])
    config = functional([start((16, 16, 4)), called(main, [tensor("image")]), join])
    (tmp_path / "net.json").write_text(json.dumps(config))
    (found,) = cnncalc.lint(tmp_path / "net.json", select=["shape-mismatch"])
    assert advice in [fix.text for fix in found.fixes]
