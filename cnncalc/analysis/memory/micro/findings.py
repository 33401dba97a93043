"""What the runtime can't run in a program, and what it runs badly."""

from collections.abc import Iterator, Sequence

from cnncalc.analysis.memory.micro.kernels import (
    ACTIVATION_DTYPES,
    KERNELS,
    MOST_JOINED,
    WEIGHTED,
    data_input,
    operand,
)
from cnncalc.core.diagnostics import Diagnostic, Fault, Severity
from cnncalc.core.quantities import format_bytes
from cnncalc.core.shape import format_sizes
from cnncalc.graph import NO_ORIGIN, Graph
from cnncalc.graph.program import Program, ProgramOperator, ProgramTensor

FIX_THE_BATCH = "convert it with a batch of one, as from `keras.Input(shape, batch_size=1)`"
_FULL_INT8 = (
    "convert it to int8 throughout: give the converter a `representative_dataset`, the operator set "
    "`TFLITE_BUILTINS_INT8`, and `tf.int8` as its `inference_input_type` and `inference_output_type`"
)
USE_KERAS_2 = "build and convert the model with Keras 2 (`tf_keras`), whose LSTM becomes one operator"
_SMOOTH = "use `hardswish`, `silu` or `relu`"
# By operator: what to use in its place.
INSTEAD = {
    "TILE": "repeats, such as Keras 3's nearest `UpSampling2D`, convert to this: use `Resizing(height, width, "
    '"nearest")` or `UpSampling2D(interpolation="bilinear")`, which become a resize',
    **dict.fromkeys(("GELU", "SELECT"), _SMOOTH),
    **dict.fromkeys(("EXP", "LOG"), f"for `mish` or `softplus`, {_SMOOTH}; otherwise do this step in your own code"),
    **dict.fromkeys(("CONV_3D", "CONV_3D_TRANSPOSE"), "move the frames into the channels, and use 2-D layers"),
    **dict.fromkeys(("RELU_0_TO_1", "RELU_N1_TO_1"), "use `relu6`, scaled, or `tanh`"),
    "REDUCE_PROD": f"a dense layer on a sequence or an image gives this when the batch is open: {FIX_THE_BATCH}",
    "LOCAL_RESPONSE_NORMALIZATION": "use `batchnorm`, which folds into the convolution before it",
    "POW": "multiply the value by itself",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "use `lstm`, or causal convolutions",
}
OTHERWISE = "do this step in your own code, before or after the model, or write it with other layers"


def unsupported(message: str, help: str) -> Fault:
    """The message follows the layer's name."""
    return Fault("micro-unsupported", message, help)


def lacking(code: str) -> tuple[str, str]:
    return f"needs the operator {code}, which TensorFlow Lite Micro lacks", INSTEAD.get(code, OTHERWISE)


def finding(graph: Graph, layer: str, fault: Fault, severity: Severity = "error") -> Diagnostic:
    """At the layer's place in the model's text, if it has one. `layer` may be a step inside a layer."""
    node = graph.node(layer) or graph.node(layer.rpartition(".")[0])
    origin = node.origin if node else NO_ORIGIN
    return origin.diagnostic(graph.path, fault.rule, f"{layer} {fault.message}", fault.help, layer, severity)


def refusals(graph: Graph, program: Program) -> Iterator[Diagnostic]:
    for operator in program.operators:
        if refusal := _refusal(operator, program.tensors):
            yield finding(graph, operator.layer, unsupported(*refusal))
    callers = {index: each.layer for each in program.operators for index in each.calls}
    for index, part in enumerate(program.subprograms, 1):
        found = [_refusal(operator, part.tensors) for operator in part.operators]
        if any(tensor.open_axes for tensor in part.tensors):
            message = "is a loop whose shapes change as it runs, which TensorFlow Lite Micro can't follow"
            found.append((message, USE_KERAS_2))
        for refusal in filter(None, found):
            yield finding(graph, callers.get(index, graph.name), unsupported(*refusal))


def _refusal(operator: ProgramOperator, tensors: Sequence[ProgramTensor]) -> tuple[str, str] | None:
    code = operator.code
    if code not in KERNELS:
        return lacking(code)
    if not (x := data_input(operator, tensors)):
        return None
    kernel = KERNELS[code]
    if x.dtype in ACTIVATION_DTYPES and x.dtype not in kernel.dtypes:
        help = INSTEAD.get(code, OTHERWISE) if x.dtype == "int8" else _FULL_INT8
        return f"needs {code} on {x.dtype}, but TensorFlow Lite Micro has it only for {', '.join(kernel.dtypes)}", help
    if code in WEIGHTED and x.dtype == "float32" and (weight := operand(operator, tensors, 1) or x).dtype != x.dtype:
        return f"has {weight.dtype} weights for float32 values, which TensorFlow Lite Micro can't mix", _FULL_INT8
    if len(x.shape) > kernel.most_axes:
        message = f"needs {code} on {len(x.shape)} axes with the batch, but TensorFlow Lite Micro's takes "
        return f"{message}{kernel.most_axes}", "reshape to fewer axes first"
    if code == "CONCATENATION" and len(operator.inputs) > MOST_JOINED:
        message = f"joins {len(operator.inputs):,} tensors, but TensorFlow Lite Micro joins at most {MOST_JOINED}"
        return message, "join them in two steps"
    return None


def stale_shapes(graph: Graph, program: Program) -> Iterator[Diagnostic]:
    """The runtime never works a shape out again, so it trusts the placeholders that an open batch leaves."""
    for operator in program.operators if program.stale else ():
        if (index := next((each for each in operator.outputs if each in program.stale), None)) is not None:
            stored = format_sizes(program.tensors[index].shape)
            what = "a dilated convolution" if operator.code == "SPACE_TO_BATCH_ND" else "it"
            message = (
                f"has the stale shape {stored}, as {what} was converted with an open batch; "
                "TensorFlow Lite Micro plans for that shape, and computes wrong values"
            )
            yield finding(graph, operator.layer, Fault("micro-stale-shapes", message, FIX_THE_BATCH), "warning")
            return


def with_int8_ends(program: Program) -> Program | None:
    """The same without the operators that quantise a float input and dequantise an output, if it has any."""
    tensors, swaps = list(program.tensors), {}
    for each in program.operators:
        if each.code in ("QUANTIZE", "DEQUANTIZE") and len(each.inputs) == len(each.outputs) == 1:
            ends = program.inputs if each.code == "QUANTIZE" else program.outputs
            outer, inner = (*each.inputs, *each.outputs)[:: 1 if each.code == "QUANTIZE" else -1]
            if outer in ends and tensors[outer].dtype == "float32":
                swaps[outer] = inner
    operators = [each for each in program.operators if swaps.keys().isdisjoint(each.inputs + each.outputs)]
    if not swaps or len(operators) + len(swaps) != len(program.operators):
        return None
    for index in swaps:
        tensors[index] = tensors[index]._replace(shape=(0,))
    inputs, outputs = (tuple(swaps.get(index, index) for index in each) for each in (program.inputs, program.outputs))
    return Program(tensors, operators, inputs, outputs, subprograms=program.subprograms)


def float_ends(graph: Graph, planned: int, with_int8: int) -> Diagnostic:
    message = (
        f"{graph.name} takes or gives float32, which makes its activations {format_bytes(planned)}; with int8 input "
        f"and output they would be {format_bytes(with_int8)}"
    )
    help = "set the converter's `inference_input_type` and `inference_output_type` to `tf.int8`"
    return Diagnostic("micro-float-io", message, help, graph.path, severity="warning")
