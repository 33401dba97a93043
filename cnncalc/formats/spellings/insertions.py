"""A layer that a fix inserts, or an argument that it sets, as PyTorch or Keras spells it."""

from cnncalc.graph.edits import Insertion
from cnncalc.layers.base import Layer

# The names that differ from cnncalc's: by argument, or by family or type and argument. None is for what it can't say.
_NAMES: dict[str, dict[str, str | None]] = {
    "PyTorch": {
        "kernel": "kernel_size",
        "filters": "out_channels",
        "units": "out_features",
        "scale": "scale_factor",
        "embedding size": "embedding_dim",
        "normalization in_channels": "num_features",
        "groupnorm in_channels": "num_channels",
        "groupnorm groups": "num_groups",
        "recurrent in_channels": "input_size",
        "recurrent units": "hidden_size",
    },
    "Keras": {
        "kernel": "kernel_size",
        "pooling kernel": "pool_size",
        "stride": "strides",
        "dilation": "dilation_rate",
        "scale": "size",
        "shape": "target_shape",
        "embedding size": "output_dim",
        **dict.fromkeys(("ceil_mode", "in_channels", "in_features")),
    },
}


def argument_name(layer: Layer, name: str, framework: str) -> str | None:
    names = _NAMES.get(framework, {})
    keys = f"{layer.type_name} {name}", f"{layer.family} {name}", name
    return next((names[key] for key in keys if key in names), name)


def new_layer(step: Insertion, framework: str) -> str:
    shapes, is_keras = step.node.input_shapes, framework == "Keras"
    (channels, *sizes), given = shapes[step.side], step.arguments
    if step.like is None and not sizes:
        return f"Dense({given['units']})" if is_keras else f"nn.Linear({channels}, {given['units']})"
    if step.like is None:
        stride = f", stride{'s' * is_keras}={given['stride']}" if given.get("stride", 1) != 1 else ""
        opening = f"Conv{len(sizes)}D(" if is_keras else f"nn.Conv{len(sizes)}d({channels}, "
        return f"{opening}{given['filters']}, 1{stride})"
    wanted = shapes[step.like][1:]
    if step.type_name == "upsample":
        if is_keras and all(new == old * (wanted[0] // sizes[0]) for old, new in zip(sizes, wanted, strict=True)):
            return f"UpSampling{len(sizes)}D({wanted[0] // sizes[0]})"
        return f"Resizing{wanted}" if is_keras else f"nn.Upsample(size={wanted})"
    sign = -1 if is_keras and step.type_name == "crop" else 1  # PyTorch crops by padding less than nothing
    gaps = [sign * (new - old) for old, new in zip(sizes, wanted, strict=True)]
    ends = tuple((int(gap / 2), gap - int(gap / 2)) for gap in gaps)
    if is_keras:
        return f"{'Cropping' if sign < 0 else 'ZeroPadding'}{len(sizes)}D({ends if ends[1:] else ends[0]})"
    return f"nn.ZeroPad{len(sizes)}d({sum(ends[::-1], ())})"
