"""Each kernel of the NumPy backend beside PyTorch's. An argument picks those whose name holds it."""

from __future__ import annotations

import sys
from fractions import Fraction
from statistics import median

from forward import compare_forward
from tables import duration, table, times

from cnncalc import layers
from cnncalc.graph import Builder

IMAGE, SMALL, VIDEO, SIGNAL = (64, 112, 112), (512, 14, 14), (32, 16, 56, 56), (64, 16_000)
THREE = {"kernel": (3,), "padding": ((1, 1),)}
DOUBLE = (Fraction(2),)

# A name, the layer, its inputs' shapes and the batch.
KERNELS = [
    ("conv 3×3", layers.Conv(filters=64, **THREE), [IMAGE], 1),
    ("conv 3×3, deep", layers.Conv(filters=512, **THREE), [SMALL], 1),
    ("conv 3×3, batch 64", layers.Conv(filters=32, **THREE), [(32, 32, 32)], 64),
    ("conv 3×3, 1000×1000×3", layers.Conv(filters=16, **THREE), [(3, 1000, 1000)], 1),
    ("conv 5×5, grey", layers.Conv(filters=6, kernel=(5,)), [(1, 28, 28)], 64),
    ("conv 3×3, one filter", layers.Conv(filters=1, **THREE), [IMAGE], 1),
    ("conv 7×7, stride 2", layers.Conv(filters=64, kernel=(7,), stride=(2,), padding=((3, 3),)), [(3, 224, 224)], 1),
    ("conv 1×1", layers.Conv(filters=256, kernel=(1,)), [IMAGE], 1),
    ("conv, 32 groups", layers.Conv(filters=128, groups=32, **THREE), [(128, 56, 56)], 1),
    ("conv, dilation 12", layers.Conv(filters=256, kernel=(3,), dilation=(12,), padding="same"), [(512, 33, 33)], 1),
    ("conv 1-D", layers.Conv(filters=64, kernel=(3,), dilation=(64,), padding="causal"), [SIGNAL], 1),
    ("conv 3-D", layers.Conv(filters=32, **THREE), [VIDEO], 1),
    ("depthwise 3×3", layers.DepthwiseConv(**THREE), [IMAGE], 1),
    ("depthwise, 16 channels", layers.DepthwiseConv(**THREE), [(16, 224, 224)], 1),
    ("depthwise, stride 2", layers.DepthwiseConv(stride=(2,), **THREE), [IMAGE], 1),
    ("depthwise 7×7", layers.DepthwiseConv(kernel=(7,), padding=((3, 3),)), [(96, 56, 56)], 1),
    ("depthwise, multiplier 2", layers.DepthwiseConv(multiplier=2, **THREE), [IMAGE], 1),
    ("separable_conv", layers.SeparableConv(filters=128, **THREE), [IMAGE], 1),
    ("locally_connected", layers.LocallyConnected(filters=16, kernel=(3,)), [(16, 55, 55)], 1),
    ("conv_transpose 2×2", layers.ConvTranspose(filters=32, kernel=(2,), stride=(2,)), [IMAGE], 1),
    ("conv_transpose 4×4", layers.ConvTranspose(filters=32, kernel=(4,), stride=(2,), padding="same"), [IMAGE], 1),
    ("conv_transpose to RGB", layers.ConvTranspose(filters=3, kernel=(4,), stride=(2,), padding="same"), [IMAGE], 1),
    ("conv_transpose 3-D", layers.ConvTranspose(filters=16, stride=(2,), **THREE), [VIDEO], 1),
    ("dense", layers.Dense(units=4096), [(4096,)], 1),
    ("dense, batch 64", layers.Dense(units=1000), [(2048,)], 64),
    ("dense on channels", layers.Dense(units=256, axis=0), [IMAGE], 1),
    ("embedding", layers.Embedding(vocabulary=10_000, size=128), [(500,)], 16),
    ("matmul", layers.Matmul(), [(8, 196, 64), (8, 64, 196)], 1),
    ("maxpool 2×2", layers.MaxPool(kernel=(2,)), [IMAGE], 1),
    ("maxpool 3×3", layers.MaxPool(stride=(2,), **THREE), [IMAGE], 1),
    ("maxpool, 3 channels", layers.MaxPool(kernel=(2,)), [(3, 1000, 1000)], 1),
    ("maxpool 1-D", layers.MaxPool(kernel=(4,)), [SIGNAL], 1),
    ("avgpool 3×3", layers.AvgPool(stride=(1,), **THREE), [IMAGE], 1),
    ("avgpool 3-D", layers.AvgPool(kernel=(2,)), [VIDEO], 1),
    ("adaptive_avgpool", layers.AdaptiveAvgPool(size=(6,)), [IMAGE], 1),
    ("adaptive_maxpool", layers.AdaptiveMaxPool(size=(7,)), [IMAGE], 1),
    ("global_avgpool, 3 channels", layers.GlobalAvgPool(), [(3, 1000, 1000)], 1),
    ("softmax, 2 classes", layers.Softmax(), [(2, 512, 512)], 1),
    ("groupnorm", layers.GroupNorm(groups=8), [IMAGE], 1),
    ("prelu", layers.PRelu(per_channel=True), [IMAGE], 1),
    ("math", layers.Math(op="exp"), [IMAGE], 1),
    ("clip", layers.Clip(min=-1, max=1), [IMAGE], 1),
    ("reduce", layers.Reduce(op="l2", axes=(0,)), [IMAGE], 1),
    ("multiply by a gate", layers.Multiply(), [IMAGE, (64, 1, 1)], 1),
    ("concat of 1,000", layers.Concat(), [(4, 16, 16)] * 1000, 1),
    ("pad", layers.Pad(amount=((3, 3),), mode="reflect"), [IMAGE], 1),
    ("upsample nearest", layers.Upsample(scale=DOUBLE), [IMAGE], 1),
    ("upsample linear", layers.Upsample(scale=DOUBLE, mode="linear"), [IMAGE], 1),
    ("upsample cubic", layers.Upsample(scale=DOUBLE, mode="cubic"), [(3, 512, 512)], 1),
    ("pixel_shuffle", layers.PixelShuffle(factor=2), [IMAGE], 1),
    ("pixel_unshuffle", layers.PixelUnshuffle(factor=2), [IMAGE], 1),
    ("channel_shuffle", layers.ChannelShuffle(groups=2), [IMAGE], 1),
]
# The layers that need no arguments. Those that PyTorch does as a view have nothing to time.
KERNELS += [
    (name, layer(), [IMAGE] * layer.input_count[0], 1)
    for name, layer in layers.LAYER_TYPES.items()
    if not any(argument.required for argument in layer.arguments.values())
    and name not in ("constant", "dropout", "identity", "flatten", "slice", "crop")
    and name not in ("prelu", "clip", "pad", "upsample", "matmul")
]


def main() -> None:
    only, results = "".join(sys.argv[1:]), []
    for name, layer, shapes, batch in KERNELS:
        if only in name:
            builder = Builder("kernel", "kernel")
            builder.add("layer", layer, tuple(builder.add_input(f"x{at}", shape) for at, shape in enumerate(shapes)))
            ours, theirs = compare_forward(builder.finish(["layer"], batch), turns=2)
            results.append((ours / theirs, name, ours, theirs))
    results.sort(reverse=True)
    ratios = [ratio for ratio, *_ in results]
    print(
        f"Of {len(ratios)} kernels, {sum(ratio > 1 for ratio in ratios)} are slower than PyTorch's, "
        f"{sum(ratio > 2 for ratio in ratios)} of them by more than 2×. The median ratio is {times(median(ratios))}.\n"
    )
    rows = [(name, duration(ours), duration(theirs), times(ratio)) for ratio, name, ours, theirs in results]
    titles = ("kernel", "cnncalc", "PyTorch", "ratio")
    print(table(titles, rows[:10]))
    if rest := rows[10:]:
        print(f"<details><summary>The other {len(rest)}</summary>\n\n{table(titles, rest)}\n</details>")


if __name__ == "__main__":
    main()
