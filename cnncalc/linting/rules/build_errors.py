"""The manuals of the errors in building a model, in the form of a rule's docstring."""

SHAPE_ERRORS = {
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
    "ambiguous-sharing": """Two nested Keras models have a layer of the same name and settings.

    It may be one layer or a copy, and `to_json()` and Keras 3's `.h5` files don't say which. Both are counted, and the
    message gives the parameters at stake. A `.keras` file settles it.
    """,
    "uncounted-macs": """A PyTorch module runs convolutions or matrix products on constants alone.

    A learned position encoding or position bias is the usual case. That work does not depend on the input or grow with
    the batch, so it is not in the totals. PyTorch does it on every pass, and the message gives its MACs.
    """,
}
