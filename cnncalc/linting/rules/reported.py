"""Rules that the other readers and the commands raise. No spec can show them."""

from cnncalc.linting.rules.registry import raised


@raised(cause="text")
def invalid_model() -> None:
    """A model file is damaged, is of a kind that is not opened, or fails when it is traced.

    `.pt`, `.pth` and other pickles are never opened, since loading one can run code. Export the model to ONNX.
    """


@raised(cause="text")
def unsupported_op() -> None:
    """A model file uses an operator that no layer expresses.

    Nothing is counted as zero in silence. `--until LAYER` gives the figures for the part before it.
    """


@raised(casts_doubt=True)
def fixed_size() -> None:
    """`--input` or `--batch` changes a size that is frozen into a model file.

    It is a warning, and can be ignored, where the model still builds. Export the model again at the new size.
    """


@raised()
def cannot_convert() -> None:
    """The target of `cnncalc convert` can't express one of the layers."""


@raised("warning")
def lossy_conversion() -> None:
    """The result of `cnncalc convert` lacks something that the model has.

    The message names it: a size that no longer follows the input, a dtype, which weights are frozen. The result is
    written all the same. What changes neither a figure nor a value is a note.
    """


@raised()
def cannot_train() -> None:
    """A training step can't be worked out: a layer's backward pass is unknown, or its weights are integers."""


@raised("warning", casts_doubt=True)
def uncertain_training() -> None:
    """An `.onnx` or `.tflite` file or a Keras model is within a training limit, but not with its allowance.

    An export lacks dropout and whatever else only training does, and Keras keeps more tensors than PyTorch. So a limit
    allows for 3 or 6 times their activations. Ignoring this rule drops the allowance.
    """


@raised()
def no_solution() -> None:
    """No kernel, stride and padding give the `--output` that `cnncalc layer` was asked for."""


@raised()
def failed_verification() -> None:
    """Under `--verify`, a NumPy forward pass disagrees with the calculated figures.

    One of the two is wrong, so this is a fault in cnncalc and not in the model.
    """


@raised("warning", casts_doubt=True)
def ambiguous_sharing() -> None:
    """Two nested Keras models have a layer of the same name and settings.

    It may be one layer or a copy, and `to_json()` and Keras 3's `.h5` files don't say which. Both are counted, and the
    message gives the parameters at stake. A `.keras` file settles it.
    """


@raised("note", always_shown=True)
def unrecorded_setting() -> None:
    """A Keras file leaves out a setting that bears on a figure, and the message says what is assumed.

    Keras 3 does not record that an attention layer is quantised, nor Keras 2 that a nested `Sequential` is frozen.
    """


@raised("note", always_shown=True)
def assumed_value() -> None:
    """The figures depend on something that no shape gives, and the message says what is assumed.

    A branch on a random number follows one draw, a packed sequence is as long as the input, autocast for a GPU is off,
    and code that mixes samples gets one. In source code, a missing function such as `train` leaves the model alone,
    and `BATCH_SIZE` is the batch.
    """


@raised("note", casts_doubt=True, always_shown=True)
def uncounted_macs() -> None:
    """A model runs convolutions or matrix products on constants alone.

    A learned position encoding or position bias is the usual case. That work does not depend on the input or grow with
    the batch, so it is not in the totals. PyTorch does it on every pass, and the message gives its MACs.
    """


@raised()
def micro_unsupported() -> None:
    """TensorFlow Lite Micro has no kernel for a layer, or none for its type.

    `memory --for micro` and the `micro_ram` and `micro_flash` limits raise it, and say what to use instead.
    """


@raised("warning")
def micro_open_batch() -> None:
    """A dilated convolution computes wrong values on a microcontroller if it is converted with an open batch.

    Convert from `keras.Input(shape, batch_size=1)`. It is a note for a model that says nothing of its batch.
    """


@raised("warning", casts_doubt=True)
def micro_stale_shapes() -> None:
    """A `.tflite` file with an open batch stores a wrong placeholder for a shape, which the runtime trusts."""


@raised("warning")
def micro_float_io() -> None:
    """An int8 `.tflite` file takes or gives float32, and its arena is larger for it."""


@raised("warning", casts_doubt=True)
def micro_steps() -> None:
    """A Keras 3 `LSTM` or `TimeDistributed` is planned as one operator, but converts to a loop or to several a step.

    It will need more RAM and flash than predicted. Convert it, and ask about the `.tflite` file.
    """


@raised(cause="text", hides_files=True)
def syntax_error() -> None:
    """Source code is not valid Python."""


@raised(hides_files=True)
def unreadable_code() -> None:
    """A model in source code depends on something that only running the program would show.

    The message names it. Write the value out, give it with `--set`, or name the model as `FILE.py:NAME` to have it run.
    """


@raised(cause="text")
def several_models() -> None:
    """Source code has more than one model. Name one, as `FILE.py:NAME`."""


@raised(cause="text")
def unknown_format() -> None:
    """The text describes a network, but leaves out what the figures need, or is another tool's format.

    That is so of a table from `summary()`, of a printed class with its own `forward`, and of Darknet, Caffe and
    Ultralytics configs.
    """
