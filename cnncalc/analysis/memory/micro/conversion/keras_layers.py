"""Keras's layers that convert to something else than their nodes suggest."""

from cnncalc.analysis.memory.micro.conversion.step import LayerToConvert
from cnncalc.analysis.memory.micro.findings import USE_KERAS_2, lacking, unsupported

_TILING = ("RepeatVector", "repeat", "tile")
_AT_ONCE = "apply one layer to all steps at once: `Conv1D` with a kernel of 1 is a `Dense` for each step"


def check_keras_layer(step: LayerToConvert) -> None:
    keras, layer = step.draft.keras, step.layer
    if not (kind := keras.kind_of(step.node.name)):
        return
    is_repeat = keras.version == 3 and kind.startswith("UpSampling") and layer.enlarges and layer.mode == "nearest"
    if is_repeat or (kind in _TILING and layer.type_name in ("upsample", "concat", "pad")):
        raise unsupported(*lacking("TILE"))
    if kind == "Softmax" and layer.type_name == "softmax" and step.node.sources == (f"{step.node.name}.merge",):
        raise unsupported(
            "works along several axes, and so needs EXP on int8, which TensorFlow Lite Micro lacks",
            "reshape those axes into the last one first",
        )
    if keras.version == 3 and kind == "TimeDistributed":
        message = "is planned as one operator, but Keras 3 converts it to several for each step"
        if layer.family != "rearrange":
            step.report("micro-steps", message, _AT_ONCE, "warning")
    elif keras.version == 3 and layer.type_name == "lstm":
        message = "is planned as the runtime's own LSTM operator, but Keras 3 converts it to a loop"
        step.report("micro-steps", message, USE_KERAS_2, "warning")
    elif keras.open_batch and layer.type_name == "dense" and len(step.shape) > 2:
        raise unsupported(*lacking("REDUCE_PROD"))
