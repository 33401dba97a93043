"""A layer that a fix inserts, as PyTorch or Keras makes it."""

from cnncalc.graph.edits import Insertion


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
