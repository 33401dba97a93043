"""`convert`: the same network in another form."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Literal, overload

from cnncalc.analysis.resizing import Resizer
from cnncalc.api.models import ModelLike, Options, load
from cnncalc.api.results import unanswered
from cnncalc.api.summary import Summary
from cnncalc.api.written import Output, Written
from cnncalc.conversion import WRITERS as WRITERS
from cnncalc.conversion import converted
from cnncalc.core.diagnostics import ModelError, UsageError, suggest
from cnncalc.core.garbage import seldom_collected
from cnncalc.report.records import conversion_record

if TYPE_CHECKING:
    from typing_extensions import Unpack


@overload
def convert(model: ModelLike, to: Literal["onnx"], output: Output = None, **options: Unpack[Options]) -> bytes: ...
@overload
def convert(
    model: ModelLike, to: Literal["yaml", "pytorch", "keras"], output: Output = None, **options: Unpack[Options]
) -> str: ...
@overload
def convert(model: ModelLike, to: str, output: Output = None, **options: Unpack[Options]) -> str | bytes: ...
def convert(model: ModelLike, to: str, output: Output = None, **options: Unpack[Options]) -> str | bytes:
    """The network as `yaml`, `pytorch` or `keras` text, or as `onnx` bytes; also saved as `output`, if that is given.

    Whatever the target has to freeze or drop is named in a Python warning.
    Raises `ModelError` if the model can't be built, or if the target can't express one of its layers.

    >>> convert("lenet5", "yaml").splitlines()[0]
    'name: lenet5'
    """
    return conversion(model, to, output, **options).content()


@seldom_collected()
def conversion(model: ModelLike, to: str, output: Output, **options: Unpack[Options]) -> Written[str | bytes]:
    if to not in WRITERS:
        raise UsageError(f"can't convert to `{to}`; {suggest(str(to), WRITERS, 'targets')}")
    summary = Summary(load(model, **options))
    path = summary.model.source.path
    try:
        if summary.errors:
            raise ModelError(summary.errors)
        content, losses = converted(Resizer(*summary.model, summary.graph), to)
    except ModelError as error:
        raise unanswered(error.diagnostics, partial(conversion_record, path, to, None, None)) from None
    name, printed = (None, content) if output is None else (os.fspath(output), None)
    return Written(summary, content, output, partial(conversion_record, path, to, name, printed), losses)
