"""What has one reading is read; what has two, or none, gets the line to write."""

import re

import pytest

from cnncalc.formats.spellings.table import DIALECTS, TYPES, read_type
from tests.support import build, figures, spec

PLAIN = "name: réseau\ninput: 8×8×3  # H×W×C\nlayers:\n  - conv: {name: 卷积, filters: 4, kernel: 3}\n  - fc: 2\n"


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        b"\xfe\xff" + PLAIN.encode("utf-16-be"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").encode(),
        f"{PLAIN}...\n".encode(),
        f"{PLAIN}---\n".encode(),
        f"{PLAIN}meta: {{a: !custom 1, a: 2}}".encode(),
    ],
)
def test_files_as_they_are_saved(data):
    analysis = figures(data)
    assert (analysis.graph.name, analysis.layers[0].name, analysis.totals.params) == ("réseau", "卷积", 112 + 290)
    assert analysis.layers[0].node.origin.position[1:3] == (4, 5)


def test_a_legacy_encoding_is_named_as_the_cause():
    (fault,) = build("input: 8x8x3\nlayers: [relu]  # café\n".encode("cp1252")).diagnostics
    assert (fault.line, "UTF-8" in fault.message) == (2, True)


def test_a_tab_among_deep_spaces_and_a_markdown_fence():
    text = "```yaml\ninput: 4\nlayers:\n  - group:\n      layers:\n            - relu\n\t- tanh\n```\n"
    helps = [fault.help for fault in build(text).diagnostics]
    assert helps == ["remove this line, and likewise on 1 more line", "write `            - tanh`"]


def test_anchors_and_merges():
    items = "conv: &c {filters: 4, kernel: 3}", "conv: {<<: *c, out_channels: 2}", "&p {maxpool: 2, stride: 1}"
    text = spec("12x12x3", *items, "{<<: *p, stride: 2}", "*p")
    assert [layer.shape for layer in figures(text).layers] == [(4, 10, 10), (2, 8, 8), (2, 7, 7), (2, 3, 3), (2, 2, 2)]


# Shapes and parameters as PyTorch or Keras gives them for the same spelling.
@pytest.mark.parametrize(
    ("shape", "item", "output", "params"),
    [
        ("9x9x4", "Conv2D: {filters: 8, kernel_size: (3, 3), strides: (2, 2), padding: SAME}", (8, 5, 5), 296),
        ("4x9x9", "nn.Conv2d: {in_channels: 4, out_channels: 8, kernel_size: 3, bias: False}", (8, 7, 7), 288),
        ("9x9x4", "CONV: {K: 8, F: 3, S: 2, P: 1}", (8, 5, 5), 296),
        ("9x9x4", "conv: {filters: 8, kernel: 1x7, padding: 0x3, use-bias: no}", (8, 9, 9), 224),
        ("9x9x4", "conv: {filters: make_divisible(32 * 0.35, 8), kernel: 1, stride: None}", (16, 9, 9), 80),
        ("9x9x4", "conv: {filters: 1, kernel: 3, padding: ((1, 0), (0, 2))}", (1, 8, 9), 37),
        ("9x4", "Conv1D: {filters: 1, kernel_size: 3, padding: [2, 0]}", (1, 9), 13),
        ("9x9x4", "MaxPooling2D", (4, 4, 4), 0),
        ("9x9x4", "MAX POOL: {size: 3}", (4, 3, 3), 0),
        ("4x9x9", "MaxPool2d: [2, 2]", (4, 4, 4), 0),
        ("9x9x4", "maxpool: [3, 2]", (4, 3, 4), 0),
        ("9x9x4", "UpSampling2D: {size: (2, 3), interpolation: bilinear}", (4, 18, 27), 0),
        ("4x9x9", "Upsample: {size: (2, 3)}", (4, 2, 3), 0),
        ("9x9x4", "Conv2DTranspose: {filters: 1, kernel_size: 1, strides: 2}", (1, 18, 18), 5),
        ("4x9x9", "ConvTranspose2d: {out_channels: 1, kernel_size: 1, stride: 2}", (1, 17, 17), 5),
        (
            "9x9x4",
            "Conv2DTranspose: {filters: 1, kernel_size: 3, strides: 2, padding: same, output_padding: 0}",
            (1, 17, 17),
            37,
        ),
        ("9x9x4", "ZeroPadding2D: {padding: (1, 2)}", (4, 11, 13), 0),
        ("4x9x9", "ZeroPad2d: (1, 2, 3, 4)", (4, 16, 12), 0),
        ("4x9x9", "ReflectionPad2d: 2", (4, 13, 13), 0),
        ("9x9x4", "Cropping2D: {cropping: ((1, 0), (2, 2))}", (4, 8, 5), 0),
        ("4x9x9", "LayerNorm: {normalized_shape: [4, 9, 9]}", (4, 9, 9), 648),
        ("4x9x9", "LayerNorm: {normalized_shape: 9, bias: False}", (4, 9, 9), 9),
        ("9x9x4", "LayerNormalization: {epsilon: 1e-6}", (4, 9, 9), 8),
        ("9x9x4", "BatchNormalization: {axis: -1, momentum: 0.99, scale: false}", (4, 9, 9), 4),
        ("16", "BatchNorm1d: 16", (16,), 32),
        ("4x9x9", "InstanceNorm2d: 4", (4, 9, 9), 0),
        ("4x9x9", "GroupNorm: {num_groups: 2, num_channels: 4}", (4, 9, 9), 8),
        ("4x9x9", "PReLU: {num_parameters: 4}", (4, 9, 9), 4),
        ("9x7x4", "PReLU: {shared_axes: [1]}", (4, 9, 7), 28),
        ("9x9x4", "ReLU: {max_value: 6}", (4, 9, 9), 0),
        ("4x9x9", "ReLU: True", (4, 9, 9), 0),
        ("4x9x9", "Flatten: {start_dim: 1, end_dim: -1}", (324,), 0),
        ("4x9x9", "Dropout2d: {p: 0.25}", (4, 9, 9), 0),
        ("9x9x4", "FullyConnected: 2", (2,), 650),
        ("16", "Linear: {in_features: 16, out_features: 2}", (2,), 34),
        ("16", "Embedding: {input_dim: 100, output_dim: 8}", (8, 16), 800),
        ("9x9x4", "{class_name: DepthwiseConv2D, config: {kernel_size: 3, depth_multiplier: 2}}", (8, 7, 7), 80),
    ],
)
def test_framework_spellings(shape, item, output, params):
    analysis = figures(spec(shape, item))
    assert (analysis.layers[-1].shape, analysis.totals.params) == (output, params)


def test_every_alias_and_dialect_is_reachable():
    for type_name, aliases in TYPES.items():
        assert {read_type(alias).type for alias in aliases.split()} == {type_name}
    for name, dialect in DIALECTS.items():
        found = read_type(name.replace("#", "2d")).dialect
        assert found._replace(defaults=dialect.defaults) == dialect and bool(found.defaults) >= bool(dialect.borrows)


def test_a_name_is_text():
    assert figures(spec("4", "relu: {name: 010}", "relu: {name: no}", "add: [010, no]")).layers[2].node.sources == (
        "010",
        "no",
    )


@pytest.mark.parametrize(
    ("line", "corrected"),
    [
        ("\t- relu", "  - relu"),
        ("\xa0\xa0- relu", "  - relu"),
        ("  -relu: {}", "  - relu: {}"),
        ("   - maxpool: 2", "  - maxpool: 2"),
        ("  - maxpool: {kernel:3}", "- maxpool: {kernel: 3}"),
        ("  - maxpool:2", "- maxpool: 2"),
        ("  - maxpool: {kernel=3}", "- maxpool: {kernel: 3}"),
        ("  - maxpool: {kernel: 3", "  - maxpool: {kernel: 3}"),
        ("  - maxpool: {kernel: 3 stride: 2}", "  - maxpool: {kernel: 3, stride: 2}"),
        ("  - maxpool: kernel: 3, stride: 2", "  - maxpool: {kernel: 3, stride: 2}"),
        ("  - maxpool: {kernel: 3,2}", "- maxpool: {kernel: [3, 2]}"),
        ("  - maxpool: {kernel: dims[0], stride: 1}", '  - maxpool: {kernel: "dims[0]", stride: 1}'),
        ("  - maxpool: {kernel: max(dims[0], 2)}", '  - maxpool: {kernel: "max(dims[0], 2)"}'),
        ("  - relu: {expect: {params: 25,557,032}}", "- relu: {expect: {params: 25557032}}"),
        ("  - pool: 2", "- maxpool: 2"),
        ("  - norm", "- batchnorm"),
        ("  - maxpool: {kernel: 3*3}", "- maxpool: {kernel: 3x3}"),
        ("  - maxpool: 2/2", "- maxpool: {kernel: 2, stride: 2}"),
        ("  - maxpool 2", "- maxpool: 2"),
        ("  - MaxPool2d: [3, 2]", "- maxpool: {kernel: 3, stride: 2}"),
        ("  - Conv2d: [3, 32, 3]", "- conv: {in_channels: 3, filters: 32, kernel: 3}"),
        ("  - conv: 10 5x5 filters, stride 1, pad 2", "- conv: {filters: 10, kernel: 5x5, stride: 1, padding: 2}"),
        ("  - conv3-64", "- conv: {filters: 64, kernel: 3, padding: same}"),
        ("  - conv: 32", "- conv: {filters: 32, kernel: 3}"),
    ],
)
def test_a_slip_gets_a_corrected_line_that_works(line, corrected):
    text = "input: 16x16x3\nvars: {{dims: [2]}}\nlayers:\n  - tanh: {{}}\n{}\n  - tanh\n"
    (fault,) = build(text.format(line)).diagnostics
    assert (fault.line, re.search("`(.*?)`", fault.help)[1]) == (5, corrected)
    assert build(text.format(f"  {corrected.strip()}")).complete


@pytest.mark.parametrize(
    ("item", "rule", "words"),
    [
        ("conv: {filters: 8, kernal: 3}", "unknown-key", "did you mean `kernel`?"),
        ("conv: {filters: 8, kernel: 3, colour: red}", "unknown-key", "conv takes filters, kernel"),
        ("covn: {filters: 8, kernel: 3}", "unknown-layer", "did you mean `conv`?"),
        ("conv: {filters: 8, k: 3}", "ambiguous-argument", "`kernel` for the window's size"),
        ("conv: {filters: 8, kernel: 3, kernel_size: 5}", "duplicate-key", "first as `kernel`"),
        ("conv: {filters: 8, kernel: 3, stride: 0}", "invalid-value", "`stride` must be at least 1, not 0"),
        ("conv: {filters: 8, kernel: 3, bias: 1}", "invalid-value", "true or false"),
        ("conv: {filters: 8, kernel: 3, padding: smae}", "invalid-value", "did you mean `same`?"),
        ("conv: {filters: 8, kernel: 3, activation: rleu}", "invalid-value", "did you mean"),
        ("conv: {filters: 8, kernel: [3, 3, 3]}", "wrong-rank", "has 3 values"),
        ("Conv1d: {filters: 8, kernel: 3}", "wrong-rank", "spelt for 1 spatial axis"),
        ("Conv2D: {filters: 8, kernel: 3, data_format: channels_first}", "invalid-value", "channels_last"),
        ("Flatten: {start_dim: 2}", "invalid-value", "use `reshape`"),
        ("LayerNorm: {normalized_shape: 5}", "wrong-input-size", "the last axes"),
        ("prelu", "missing-argument", "per_channel"),
        ("relu: 64", "invalid-value", "no short form"),
        ("relu: {from: inptu}", "unknown-name", "did you mean `input`?"),
        ("relu: {name: input}", "duplicate-name", "an input"),
        ("relu:\n      when: ! true", "invalid-yaml", "`not true`"),
        ("{filters: 8, conv: {kernel: 3}}", "unknown-layer", "put the layer's type first"),
    ],
)
def test_one_clear_message(item, rule, words):
    (fault,) = build(spec("16x16x3", item, "relu")).diagnostics
    assert fault.rule == rule
    assert words in f"{fault.message} {fault.help}"


def test_faults_after_broken_yaml_are_reported_in_the_same_run():
    text = "inptu: 8x8x3\nlayers:\n  - maxpool: {kernel: dims[0]}\n  - conv: {filters: 3\n  - rleu\n"
    assert [(fault.line, fault.rule) for fault in build(text).diagnostics] == [
        (1, "unknown-key"),
        (3, "invalid-yaml"),
        (3, "unknown-variable"),
        (4, "missing-argument"),
        (4, "invalid-yaml"),
        (5, "unknown-layer"),
    ]


@pytest.mark.parametrize(
    ("shape", "item", "output"),
    [
        ("3,072", "relu", (3072,)),
        ("1,024x3", "relu", (3, 1024)),
        ("3,224,224", "relu", (3, 224, 224)),
        ("8", "dense: 1,280", (1280,)),
        ("8", "Linear: 4,096", (4096,)),
        ("8", "embedding: {vocabulary: 9, size: 4*16}", (64, 8)),
        ("20x4x4", "view: [-1, 320]", (320,)),
        ("8x8x3", "parallel: {branches: [[relu], []], merge: sum}", (3, 8, 8)),
        ("8x8x3", "conv: {num_output: 2, F: 3, zero_padding: 1, activation: tf.nn.relu}", (2, 8, 8)),
        ("3x8x8", "batch_normalization", (3, 8, 8)),
    ],
)
def test_one_reading(shape, item, output):
    assert figures(spec(shape, item)).layers[-1].shape == output


@pytest.mark.parametrize(
    ("item", "help"),
    [
        ("Linear: 512,256", "`- dense: {in_features: 512, units: 256}` or `- Linear: 512256`"),
        ("dense: [128, 64]", "`- dense: {units: n, for: {n: [128, 64]}}`"),
        ("nn.Upsample: 2", "`- nn.Upsample: {scale: 2}` or `- nn.Upsample: {size: 2}`"),
        ("ConstantPad2d: [1, 0]", "`- ConstantPad2d: {padding: 1, value: 0}`"),
        ("conv: [filters: 8, kernel: 3]", "`- conv: {filters: 8, kernel: 3}`"),
        ("conv: 6@5x5", "`- conv: {filters: 6, kernel: 5x5}`"),
        ("3x3 conv, 64", "`- conv: {filters: 64, kernel: 3x3}`"),
        ("conv3x3: 64", "kernel: 3x3"),
        ("conv1: {filters: 8}", "`- conv: {name: conv1, …}`"),
        ("stem: {type: relu}", "`- relu: {name: stem"),
        ("op: relu", "`- type: relu`"),
        ("{repeat: 2, layers: [relu]}", "`- group: {repeat"),
        ("resnet18", "`- include: resnet18`"),
        ("include: {model: resnet18, classes: 10}", "`set: {classes: …}`"),
        ("add: input", "`- add: {from: [previous, input]}`"),
        ("concat: input", "`from: [previous, input]`"),
        ("conv: {channels: 8, kernel: 3}", "did you mean `filters`?"),
        ("dense: {in: 8, units: 3}", "did you mean `in_features`?"),
        ("relu: {times: 2}", "did you mean `repeat`?"),
        ("conv: {K: 8, F: 3, input_shape: (28, 28, 1)}", "`input: (28, 28, 1)`"),
        ("conv: {K: 8, F: 3, activation: prelu}", "`- prelu` as an item of its own"),
        ("conv: {K: 8, F: 3, activation: LeakyReLU(0.2)}", "`- leaky_relu: 0.2`"),
    ],
)
def test_a_first_try_is_told_what_to_write(item, help):
    (fault,) = build(spec("16x16x3", item)).diagnostics
    assert help in fault.help


@pytest.mark.parametrize(
    ("shape", "help"),
    [
        ("{name: image, shape: [3, 8, 8]}", "`inputs: {image: [3, 8, 8]}`"),
        ("[{name: image, shape: 8x8x3}]", "`inputs: {image: 8x8x3}`"),
        ("{W: 8, H: 8, D: 3}", "channels"),
        ("{width: 8, height: 8, depth: 3}", "write `channels` for `depth`"),
        ("(batch, 3, 8, 8)", "without the batch"),
        ("8 8 3", "as in `224x224x3`"),
    ],
)
def test_an_input_as_first_tried(shape, help):
    (fault,) = build(spec(shape, "relu")).diagnostics
    assert help in fault.help


@pytest.mark.parametrize("line", ["trainable: false", "repeat: 2"])
def test_an_items_key_at_the_top_level_is_sent_to_a_group(line):
    (found,) = build(spec("8", "dense: 4", top=line)).diagnostics
    assert (found.rule, "put them in a `group`" in found.help) == ("unknown-key", True)
