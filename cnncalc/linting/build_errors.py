"""The manuals of the rules that readers and the builder report, in the form of a rule's docstring."""

SPEC_ERRORS = {
    "kernel-too-large": """A window does not fit its input.

    Each stride and each unpadded convolution shrinks the volume, until (W − F + 2P)/S + 1 is below 1.

    Bad:
        input: 8x8x3
        layers: [maxpool: 2, conv: {filters: 8, kernel: 5}]

    Good:
        input: 8x8x3
        layers: [maxpool: 2, conv: {filters: 8, kernel: 5, padding: 2}]
    """,
    "shape-mismatch": """Volumes that are joined, or a reshape and its input, don't agree.

    The cause is usually earlier: a pool that rounded down, or a stride or more filters on only one path. In a model
    file it is a warning, and can be ignored, where only a shape recorded in the file differs from the layers' own.

    Bad:
        input: 8x8x3
        layers: [residual: [conv: {filters: 3, kernel: 3}]]

    Good:
        input: 8x8x3
        layers: [residual: [conv: {filters: 3, kernel: 3, padding: 1}]]
    """,
    "wrong-input-size": """A declared `in_channels` or `in_features` is not what arrives.

    Both are optional. Declared, they catch the same mistake that PyTorch would at its first forward pass.

    Bad:
        input: 6x6x16
        layers: [fc: {units: 10, in_features: 400}]

    Good:
        input: 5x5x16
        layers: [fc: {units: 10, in_features: 400}]
    """,
    "wrong-rank": """A layer gets the wrong number of axes.

    Bad:
        input: 8x8x3
        layers: [flatten, maxpool: 2]

    Good:
        input: 8x8x3
        layers: [maxpool: 2, flatten]
    """,
    "wrong-input-count": """A layer gets too few or too many inputs.

    Bad:
        input: 16
        layers: [relu, add]

    Good:
        input: 16
        layers: [relu, add: {from: [previous, input]}]
    """,
    "dense-on-volume": """`dense` gets a volume.

    A textbook connects every value, and Keras acts on the channels at each position, so the spec has to say which.

    Bad:
        input: 8x8x3
        layers: [dense: 10]

    Good:
        input: 8x8x3
        layers: [flatten, dense: 10]
    """,
    "not-divisible": """Channels or positions don't split evenly into groups or blocks.

    Bad:
        input: 8x8x6
        layers: [groupnorm: 4]

    Good:
        input: 8x8x6
        layers: [groupnorm: 3]
    """,
    "invalid-padding": """A padding is more than the layer allows.

    A pool pads by at most half its kernel, `output_padding` is below the stride, and a reflection fits its input.

    Bad:
        input: 8x8x3
        layers: [maxpool: {kernel: 2, padding: 2}]

    Good:
        input: 8x8x3
        layers: [maxpool: {kernel: 2, padding: 1}]
    """,
    "empty-output": """A crop, a slice or a resize leaves nothing.

    Bad:
        input: 8x8x3
        layers: [crop: 4]

    Good:
        input: 8x8x3
        layers: [crop: 2]
    """,
    "share-mismatch": """Layers that share weights need different ones.

    Bad:
        input: 16
        layers: [dense: 8, relu, dense: {units: 8, share: dense1}]

    Good:
        input: 16
        layers: [dense: 16, relu, dense: {units: 16, share: dense1}]
    """,
    "invalid-yaml": """The file is not valid YAML, or YAML reads it otherwise than it was meant.

    Bad:
        input: 8x8x3
        layers: [maxpool: {kernel: 2]

    Good:
        input: 8x8x3
        layers: [maxpool: {kernel: 2}]
    """,
    "not-a-spec": """The file is empty, or has no keys.

    Bad:
        - relu

    Good:
        input: 16
        layers: [relu]
    """,
    "missing-key": """The spec lacks `input` or `layers`, or a block lacks `layers`.

    Bad:
        layers: [relu]

    Good:
        input: 16
        layers: [relu]
    """,
    "unknown-key": """A key or an argument is not known.

    Passing over a misspelt one would give wrong figures. Keys of your own belong under `meta`.

    Bad:
        input: 8x8x3
        layers: [maxpool: {kernel: 2, strid: 1}]

    Good:
        input: 8x8x3
        layers: [maxpool: {kernel: 2, stride: 1}]
    """,
    "unknown-layer": """An item is neither a layer type nor a block.

    Bad:
        input: 16
        layers: [dens: 10]

    Good:
        input: 16
        layers: [dense: 10]
    """,
    "unknown-name": """`from`, `like`, `share`, `until` or `outputs` names no earlier layer.

    Bad:
        input: 16
        layers: [relu, add: {from: [relu1, inptu]}]

    Good:
        input: 16
        layers: [relu, add: {from: [relu1, input]}]
    """,
    "unknown-variable": """An expression reads a variable that does not exist there.

    Bad:
        input: 16
        layers: [dense: classes]

    Good:
        input: 16
        vars: {classes: 10}
        layers: [dense: classes]
    """,
    "unknown-rule": """`ignore` names a rule that does not exist.

    Bad:
        input: 16
        layers: [dense: 8, dense: {units: 4, ignore: missing-activations}]

    Good:
        input: 16
        layers: [dense: 8, dense: {units: 4, ignore: missing-activation}]
    """,
    "duplicate-key": """A key is given twice, perhaps in two spellings.

    Bad:
        input: 8x8x3
        layers: [maxpool: {kernel: 2, pool_size: 4}]

    Good:
        input: 8x8x3
        layers: [maxpool: {kernel: 2}]
    """,
    "duplicate-name": """Two layers have one name.

    Bad:
        input: 16
        layers: [relu: {name: a}, tanh: {name: a}]

    Good:
        input: 16
        layers: [relu: {name: a}, tanh: {name: b}]
    """,
    "missing-argument": """A layer or a block lacks an argument that has no default.

    Bad:
        input: 8x8x3
        layers: [conv: 8]

    Good:
        input: 8x8x3
        layers: [conv: {filters: 8, kernel: 3}]
    """,
    "conflicting-arguments": """Two arguments set the same thing.

    Bad:
        input: 8x8x3
        layers: [upsample: {scale: 2, size: 16}]

    Good:
        input: 8x8x3
        layers: [upsample: {scale: 2}]
    """,
    "invalid-value": """A value has the wrong type or is out of range.

    Bad:
        input: 8x8x3
        layers: [maxpool: {kernel: 2, stride: 0}]

    Good:
        input: 8x8x3
        layers: [maxpool: {kernel: 2, stride: 1}]
    """,
    "invalid-expression": """An expression can't be read or worked out.

    Bad:
        input: 16
        layers: [dense: in_channels // 0]

    Good:
        input: 16
        layers: [dense: in_channels // 2]
    """,
    "ambiguous-shape": """A shape does not show which number is the channels.

    Bad:
        input: 12x1000
        layers: [maxpool: 2]

    Good:
        input: {length: 1000, channels: 12}
        layers: [maxpool: 2]
    """,
    "ambiguous-axis": """An axis is given by number, in a file whose layout is not known.

    Bad:
        input: {height: 8, width: 8, channels: 3}
        layers: [softmax: {axis: 1}]

    Good:
        input: {height: 8, width: 8, channels: 3}
        layers: [softmax: {axis: channels}]
    """,
    "ambiguous-layer": """A word could mean several layer types.

    Bad:
        input: 8x8x3
        layers: [pool: 2]

    Good:
        input: 8x8x3
        layers: [maxpool: 2]
    """,
    "ambiguous-argument": """An argument has two readings.

    Bad:
        input: 18x18x3
        layers: [maxpool: {kernel: 3*3}]

    Good:
        input: 18x18x3
        layers: [maxpool: {kernel: 3x3}]
    """,
    "invalid-include": """`include` names something that is missing or is not a spec.

    Bad:
        input: 224x224x3
        layers: [include: resnet19]

    Good:
        input: 224x224x3
        layers: [include: resnet18]
    """,
    "recursive-definition": """A block or an included file contains itself.

    Bad:
        input: 16
        blocks: {step: [relu, step]}
        layers: [step]

    Good:
        input: 16
        blocks: {step: [relu]}
        layers: [step: {repeat: 3}]
    """,
    "limit-exceeded": """The model is past one of the limits that keep every run quick.

    Bad:
        input: 16
        layers: [relu: {repeat: 1000000}]

    Good:
        input: 16
        layers: [relu: {repeat: 10}]
    """,
}

# No spec can show these.
OTHER_ERRORS = {
    "invalid-model": """A model file is damaged, is of a kind that is not opened, or fails when it is traced.

    `.pt`, `.pth` and other pickles are never opened, since loading one can run code. Export the model to ONNX.
    """,
    "unsupported-op": """A model file uses an operator that no layer expresses.

    Nothing is counted as zero in silence. `--until LAYER` gives the figures for the part before it.
    """,
    "fixed-size": """`--input` or `--batch` changes a size that is frozen into a model file.

    It is a warning, and can be ignored, where the model still builds. Export the model again at the new size.
    """,
    "cannot-convert": """The target of `cnncalc convert` can't express one of the layers.""",
    "no-solution": """No kernel, stride and padding give the `--output` that `cnncalc layer` was asked for.""",
    "failed-verification": """Under `--verify`, a NumPy forward pass disagrees with the calculated figures.

    One of the two is wrong, so this is a fault in cnncalc and not in the model.
    """,
}
OTHER_WARNINGS = {
    "uncounted-macs": """A PyTorch module runs convolutions or matrix products on constants alone.

    A learned position encoding or position bias is the usual case. That work does not depend on the input or grow with
    the batch, so it is not in the totals. PyTorch does it on every pass, and the message gives its MACs.
    """,
}
