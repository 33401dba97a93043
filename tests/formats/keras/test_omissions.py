"""What Keras leaves out of its files is reported where they hold a trace of it."""

from tests.formats.keras.configs import build, conv, figures, layer, sequential


def built_for(entry, *shape):
    return entry | {"build_config": {"input_shape": [None, *shape]}}


def test_a_layer_listed_twice_is_one_layer():
    dense = layer("Dense", "d", units=4)
    assert figures(sequential((4,), dense, layer("ReLU", "r"), dense, dense)) == ([(4,)], 20, 0, 48)


def test_a_layer_that_was_built_for_a_smaller_map():
    config = sequential((8, 8, 1), built_for(conv("a"), 8, 8, 1), built_for(conv("b"), 3, 3, 4))
    (found,) = build(config).diagnostics
    assert (found.severity, found.message) == ("warning", "b was built for 3×3×4, but 6×6×4 arrives")
    assert not build(config, until="a").diagnostics


def test_layers_from_a_model_of_another_size_are_fine():
    config = sequential((8, 8, 1), built_for(conv("a"), 32, 32, 1), built_for(conv("b"), 30, 30, 4))
    assert not build(config).diagnostics


def test_a_nested_model_may_run_at_another_size():
    tower = built_for(sequential((32, 32, 4), built_for(conv("b"), 32, 32, 4), name="tower"), 32, 32, 4)
    assert not build(sequential((8, 8, 1), built_for(conv("a"), 8, 8, 1), tower)).diagnostics


def test_twins_without_weights_or_with_other_settings_are_fine():
    towers = [sequential((8, 8, 1), conv("c", filters), layer("ReLU", "r"), name=f"t{filters}") for filters in (1, 2)]
    assert not build(sequential((8, 8, 1), *towers)).diagnostics
