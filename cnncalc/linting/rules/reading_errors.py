"""The manuals of the errors in how a spec is written, in the form of a rule's docstring."""

READING_ERRORS = {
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
