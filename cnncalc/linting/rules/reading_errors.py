"""Rules that the reader of specs raises, for how one is written."""

from cnncalc.linting.rules.registry import raised


@raised(cause="text")
def invalid_yaml() -> None:
    """The file is not valid YAML, or YAML reads it otherwise than it was meant.

    Example:
      input: 8x8x3
    - layers: [maxpool: {kernel: 2]
    + layers: [maxpool: {kernel: 2}]
    """


@raised(cause="text")
def not_a_spec() -> None:
    """The file is empty, or has no keys.

    Example:
    - - relu
    + input: 16
    + layers: [relu]
    """


@raised(cause="text")
def missing_key() -> None:
    """The spec lacks `input` or `layers`, or a block lacks `layers`.

    Example:
    + input: 16
      layers: [relu]
    """


@raised(cause="text")
def unknown_key() -> None:
    """A key or an argument is not known.

    Passing over a misspelt one would give wrong figures. Keys of your own belong under `meta`.

    Example:
      input: 8x8x3
    - layers: [maxpool: {kernel: 2, strid: 1}]
    + layers: [maxpool: {kernel: 2, stride: 1}]
    """


@raised(cause="text")
def unknown_layer() -> None:
    """An item is neither a layer type nor a block.

    Example:
      input: 16
    - layers: [dens: 10]
    + layers: [dense: 10]
    """


@raised()
def unknown_name() -> None:
    """`from`, `like`, `share`, `until` or `outputs` names no earlier layer.

    Example:
      input: 16
    - layers: [relu, add: {from: [relu1, inptu]}]
    + layers: [relu, add: {from: [relu1, input]}]
    """


@raised()
def unknown_variable() -> None:
    """An expression reads a variable that does not exist there.

    Example:
      input: 16
    + vars: {classes: 10}
      layers: [dense: classes]
    """


@raised()
def unknown_rule() -> None:
    """`ignore` names a rule that does not exist.

    Example:
      input: 16
    - layers: [dense: 8, dense: {units: 4, ignore: missing-activations}]
    + layers: [dense: 8, dense: {units: 4, ignore: missing-activation}]
    """


@raised(cause="text")
def duplicate_key() -> None:
    """A key is given twice, perhaps in two spellings.

    Example:
      input: 8x8x3
    - layers: [maxpool: {kernel: 2, pool_size: 4}]
    + layers: [maxpool: {kernel: 2}]
    """


@raised(cause="text")
def duplicate_name() -> None:
    """Two layers have one name.

    Example:
      input: 16
    - layers: [relu: {name: a}, tanh: {name: a}]
    + layers: [relu: {name: a}, tanh: {name: b}]
    """


@raised(cause="argument")
def missing_argument() -> None:
    """A layer or a block lacks an argument that has no default.

    Example:
      input: 8x8x3
    - layers: [conv: 8]
    + layers: [conv: {filters: 8, kernel: 3}]
    """


@raised(cause="argument")
def conflicting_arguments() -> None:
    """Two arguments set the same thing.

    Example:
      input: 8x8x3
    - layers: [upsample: {scale: 2, size: 16}]
    + layers: [upsample: {scale: 2}]
    """


@raised(cause="argument")
def invalid_value() -> None:
    """A value has the wrong type or is out of range.

    Example:
      input: 8x8x3
    - layers: [maxpool: {kernel: 2, stride: 0}]
    + layers: [maxpool: {kernel: 2, stride: 1}]
    """


@raised()
def invalid_expression() -> None:
    """An expression can't be read or worked out.

    Example:
      input: 16
    - layers: [dense: in_channels // 0]
    + layers: [dense: in_channels // 2]
    """


@raised()
def ambiguous_shape() -> None:
    """A shape does not show which number is the channels.

    Example:
    - input: 12x1000
    + input: {length: 1000, channels: 12}
      layers: [maxpool: 2]
    """


@raised()
def ambiguous_axis() -> None:
    """An axis is given by number, in a file whose layout is not known.

    Example:
      input: {height: 8, width: 8, channels: 3}
    - layers: [softmax: {axis: 1}]
    + layers: [softmax: {axis: channels}]
    """


@raised(cause="text")
def ambiguous_layer() -> None:
    """A word could mean several layer types.

    Example:
      input: 8x8x3
    - layers: [pool: 2]
    + layers: [maxpool: 2]
    """


@raised(cause="text")
def ambiguous_argument() -> None:
    """An argument has two readings.

    Example:
      input: 18x18x3
    - layers: [maxpool: {kernel: 3*3}]
    + layers: [maxpool: {kernel: 3x3}]
    """


@raised(hides_files=True)
def invalid_include() -> None:
    """`include` names something that is missing or is not a spec.

    Example:
      input: 224x224x3
    - layers: [include: resnet19]
    + layers: [include: resnet18]
    """


@raised()
def recursive_definition() -> None:
    """A block or an included file contains itself.

    Example:
      input: 16
    - blocks: {step: [relu, step]}
    - layers: [step]
    + blocks: {step: [relu]}
    + layers: [step: {repeat: 3}]
    """


@raised()
def limit_exceeded() -> None:
    """The model is past one of the limits that keep every run quick.

    Example:
      input: 16
    - layers: [relu: {repeat: 1000000}]
    + layers: [relu: {repeat: 10}]
    """


@raised("note")
def framework_refuses() -> None:
    """A layer has PyTorch's name, and arguments that PyTorch would refuse.

    `nn.Conv2d` takes `padding: same` only without a stride. The figures are those of Keras's padding.

    Example:
    - input: 8x8x3
    - layers: [nn.Conv2d: {filters: 4, kernel: 3, stride: 2, padding: same}]
    + input: 9x9x3
    + layers: [nn.Conv2d: {filters: 4, kernel: 3, stride: 2, padding: 1}]
    """
