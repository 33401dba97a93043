"""Rules that the builder raises, for a layer that does not fit its inputs."""

from cnncalc.linting.rules.registry import raised


@raised(cause="window", fixer="arguments.fit_the_kernel", trace="causes.shrinking")
def kernel_too_large() -> None:
    """A window does not fit its input.

    Each stride and each unpadded convolution shrinks the volume, until (W − F + 2P)/S + 1 is below 1.

    Example:
      input: 8x8x3
    - layers: [maxpool: 2, conv: {filters: 8, kernel: 5}]
    + layers: [maxpool: 2, conv: {filters: 8, kernel: 5, padding: 2}]
    """


@raised(fixer="joins.make_them_agree", trace="causes.disagreement", casts_doubt=True)
def shape_mismatch() -> None:
    """Volumes that are joined, or a reshape and its input, don't agree.

    The cause is usually earlier: a pool that rounded down, or a stride or more filters on only one path. In a model
    file it is a warning, and can be ignored, where only a shape recorded in the file differs from the layers' own.

    Example:
      input: 8x8x3
    - layers: [residual: [conv: {filters: 3, kernel: 3}]]
    + layers: [residual: [conv: {filters: 3, kernel: 3, padding: 1}]]
    """


@raised(fixer="arguments.declare_what_arrives", trace="causes.channels")
def wrong_input_size() -> None:
    """A declared `in_channels` or `in_features` is not what arrives.

    Both are optional. Declared, they catch the same mistake that PyTorch would at its first forward pass.

    Example:
    - input: 6x6x16
    + input: 5x5x16
      layers: [fc: {units: 10, in_features: 400}]
    """


@raised()
def wrong_rank() -> None:
    """A layer gets the wrong number of axes.

    Example:
      input: 8x8x3
    - layers: [flatten, maxpool: 2]
    + layers: [maxpool: 2, flatten]
    """


@raised()
def wrong_input_count() -> None:
    """A layer gets too few or too many inputs.

    Example:
      input: 16
    - layers: [relu, add]
    + layers: [relu, add: {from: [previous, input]}]
    """


@raised()
def dense_on_volume() -> None:
    """`dense` gets a volume.

    A textbook connects every value, and Keras acts on the channels at each position, so the spec has to say which.

    Example:
      input: 8x8x3
    - layers: [dense: 10]
    + layers: [flatten, dense: 10]
    """


@raised(fixer="arguments.regroup", trace="causes.channels")
def not_divisible() -> None:
    """Channels or positions don't split evenly into groups or blocks.

    Example:
      input: 8x8x6
    - layers: [groupnorm: 4]
    + layers: [groupnorm: 3]
    """


@raised(cause="window")
def invalid_padding() -> None:
    """A padding is more than the layer allows.

    A pool pads by at most half its kernel, `output_padding` is below the stride, and a reflection fits its input.

    Example:
      input: 8x8x3
    - layers: [maxpool: {kernel: 2, padding: 2}]
    + layers: [maxpool: {kernel: 2, padding: 1}]
    """


@raised(cause="window", fixer="arguments.trim_less", trace="causes.shrinking")
def empty_output() -> None:
    """A crop, a slice or a resize leaves nothing.

    Example:
      input: 8x8x3
    - layers: [crop: 4]
    + layers: [crop: 2]
    """


@raised()
def share_mismatch() -> None:
    """Layers that share weights need different ones.

    Example:
      input: 16
    - layers: [dense: 8, relu, dense: {units: 8, share: dense1}]
    + layers: [dense: 16, relu, dense: {units: 16, share: dense1}]
    """
