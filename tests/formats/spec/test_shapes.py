import pytest

from tests.support import build, figures, spec


@pytest.mark.parametrize(
    ("written", "shape"),
    [
        ("224x224x3", (3, 224, 224)),
        ("224 × 224 × 3", (3, 224, 224)),
        ("224 X 224 X 3", (3, 224, 224)),
        ("224,224,3", (3, 224, 224)),
        ("[3, 224, 224]", (3, 224, 224)),
        ("(3, 224, 224)", (3, 224, 224)),
        ("(None, 28, 28, 1)", (1, 28, 28)),
        ("[null, 1, 28, 28]", (1, 28, 28)),
        ("4x4x512", (512, 4, 4)),
        ("512x4x4", (512, 4, 4)),
        ("3x480x640", (3, 480, 640)),
        ("480x640x3", (3, 480, 640)),
        ("1000x3", (3, 1000)),
        ("8x8x8", (8, 8, 8)),
        ("784", (784,)),
        ("(784,)", (784,)),
        ("{length: 1000, channels: 12}", (12, 1000)),
        ("{Channels: 3, Width: 5, Height: 7}", (3, 7, 5)),
        ("{H: 7, W: 5, C: 3}", (3, 7, 5)),
        ("{depth: 16, height: 9, width: 7, channels: 3}", (3, 16, 9, 7)),
    ],
)
def test_notations(written, shape):
    assert figures(spec(written, "relu")).graph.inputs == {"input": shape}


@pytest.mark.parametrize(("layout", "shape"), [("channels_first", (32, 32, 3)), ("channels_last", (3, 32, 32))])
def test_declared_layout_beats_the_evident_one(layout, shape):
    assert figures(spec("32x32x3", "relu", top=f"layout: {layout}")).graph.inputs["input"] == shape


@pytest.mark.parametrize(
    ("written", "likeliest"),
    [
        ("12x1000", "{length: 1000, channels: 12}"),
        ("28x28", "{height: 28, width: 28, channels: 1}"),
        ("[1, 3, 224, 224]", "{height: 224, width: 224, channels: 3}"),
        ("16x112x112x3", "{depth: 16, height: 112, width: 112, channels: 3}"),
        ("40x60x8", "{height: 40, width: 60, channels: 8}"),
    ],
)
def test_ambiguous_shape_offers_the_likeliest_line_first(written, likeliest):
    (fault,) = build(spec(written, "relu")).diagnostics
    assert fault.rule == "ambiguous-shape"
    assert fault.help.startswith(f"write `input: {likeliest}` or ")


def test_an_earlier_shape_settles_the_order():
    assert figures(spec("28x28x1", "fc: 240", "reshape: [5, 6, 8]")).layers[-1].shape == (8, 5, 6)
    assert figures(spec("1x28x28", "fc: 240", "reshape: [5, 6, -1]")).layers[-1].shape == (5, 6, 8)


def test_an_evidently_opposite_order_is_an_error():
    (fault,) = build(spec("28x28x1", "fc: 1568", "reshape: [32, 7, 7]")).diagnostics
    assert (fault.rule, fault.line) == ("ambiguous-shape", 4)
    assert "`- reshape: 7x7x32`" in fault.help


@pytest.mark.parametrize(
    ("shape", "axis", "joined"),
    [
        ("5x7x3", "-1", (6, 5, 7)),
        ("5x7x3", "1", (3, 10, 7)),
        ("3x5x7", "1", (6, 5, 7)),
        ("3x5x7", "-1", (3, 5, 14)),
        ("{height: 5, width: 7, channels: 3}", "width", (3, 5, 14)),
    ],
)
def test_axes_count_in_the_files_order(shape, axis, joined):
    assert figures(spec(shape, f"concat: {{from: [input, input], axis: {axis}}}")).layers[0].shape == joined


def test_an_axis_number_needs_a_known_layout():
    (fault,) = build(spec("{height: 5, width: 7, channels: 3}", "softmax: -1")).diagnostics
    assert fault.rule == "ambiguous-axis"
    assert "`width` or `channels`" in fault.help


def test_a_numeric_variable_does_not_hide_an_axis():
    text = spec("3x5x7", "concat: {from: [input, input], axis: width}", top="vars: {width: 1}")
    assert figures(text).layers[0].shape == (3, 5, 14)


@pytest.mark.parametrize(
    ("shape", "order", "result"),
    [("5x7x3", "[2, 1, 3]", (3, 7, 5)), ("5x7x3", "[3, 1, 2]", (7, 3, 5)), ("3x5x7", "[0, 2, 3, 1]", (5, 7, 3))],
)
def test_permute_follows_the_frameworks(shape, order, result):
    assert figures(spec(shape, f"permute: {order}")).layers[0].shape == result


@pytest.mark.parametrize(
    ("declared", "size", "shape"),
    [
        ("224x224x3", "320", (3, 320, 320)),
        ("224x224x3", "480x640", (3, 480, 640)),
        ("224x224x3", "3x97x131", (3, 97, 131)),
        ("224x224x3", "97x131x3", (3, 97, 131)),
        ("224x224x3", "1x3x64x64", (3, 64, 64)),
        ("224x224x3", "64x64x1", (1, 64, 64)),
        ("224x224x3", (8, 9, 3), (8, 9, 3)),
        ("{length: 9, channels: 12}", "500x12", (12, 500)),
        ("{length: 9, channels: 12}", "12x500", (12, 500)),
        ("{depth: 4, height: 5, width: 6, channels: 3}", "9x97x131", (3, 9, 97, 131)),
        ("100", "50", (50,)),
    ],
)
def test_input_override(declared, size, shape):
    assert figures(spec(declared, "relu"), inputs={None: size}).graph.inputs["input"] == shape
