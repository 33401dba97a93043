"""`load`, `loads` and `analyze`, and the options that every function takes."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import Diagnostic, ModelError, UsageError
from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.overrides import InputSize, Overrides
from cnncalc.core.shape import MAX_SIZE
from cnncalc.formats.loading import open_module, open_source
from cnncalc.formats.spec import read_spec
from cnncalc.graph import Source
from cnncalc.linting import check

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(TypedDict, total=False):
    """The command line's options. A shape given as a tuple is channels first; as text, it is read like `--input`."""

    input: InputSize | Sequence[int] | Mapping[str, InputSize | Sequence[int]] | None
    set: Mapping[str, object] | None
    until: str | None
    batch: int | None
    dtype: str | None
    freeze: str | Sequence[str] | None


class Model(NamedTuple):
    """A model that has been read, and the options given so far. Pass it on to avoid reading the file again."""

    source: Source
    overrides: Overrides


class _PyTorchModule(Protocol):
    def named_modules(self) -> Any: ...


ModelLike = Model | str | os.PathLike[str] | _PyTorchModule


def load(model: ModelLike, **options: Unpack[Options]) -> Model:
    """Read a spec, a bundled spec, a model file or a PyTorch module. Faults in it show when it is used."""
    if not isinstance(model, Model):
        source = open_source(os.fspath(model)) if isinstance(model, str | os.PathLike) else open_module(model)
        model = Model(source, Overrides())
    return Model(model.source, with_options(model.overrides, options))


def loads(text: str, **options: Unpack[Options]) -> Model:
    """Read a spec from text."""
    return load(Model(read_spec(text.encode(), "<text>"), Overrides()), **options)


def analyze(model: ModelLike, **options: Unpack[Options]) -> Analysis:
    """The figures of each layer and in total. Raises `ModelError` if the model can't be built."""
    source, overrides = load(model, **options)
    graph = source.build(overrides)
    if not graph.complete:
        raise ModelError(errors_in(source, overrides))
    return Analysis(graph)


def errors_in(source: Source, overrides: Overrides) -> list[Diagnostic]:
    """Why a model can't be built, with checked fixes."""
    return [each for each in check(source, overrides).diagnostics if each.severity == "error"]


def with_options(overrides: Overrides, options: Options) -> Overrides:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"unexpected option {', '.join(sorted(unknown))}; the options are {', '.join(Options.__annotations__)}"
        )
    size, batch, dtype = options.get("input"), options.get("batch"), options.get("dtype")
    if batch is not None and not (isinstance(batch, int) and 1 <= batch <= MAX_SIZE):
        raise UsageError(f"batch must be a whole number from 1 to 2^31, not {batch!r}")
    if dtype is not None and dtype not in MODEL_DTYPES:
        raise UsageError(f"dtype must be one of {', '.join(MODEL_DTYPES)}, not {dtype!r}")
    inputs = overrides.inputs
    if isinstance(size, Mapping):
        inputs = {**inputs, **{name: _input_size(each) for name, each in size.items()}}
    elif size is not None:
        inputs = {None: _input_size(size)}
    variables = {
        **overrides.variables,
        **{name: as_typed(value) for name, value in (options.get("set") or {}).items()},
    }
    freeze = options.get("freeze") or ()
    return Overrides(
        inputs,
        variables,
        options.get("until") or overrides.until,
        batch or overrides.batch,
        dtype or overrides.dtype,
        (*overrides.freeze, *([freeze] if isinstance(freeze, str) else freeze)),
    )


def _input_size(size: InputSize | Sequence[int]) -> InputSize:
    return size if isinstance(size, str | int) else tuple(size)


def as_typed(value: object) -> str:
    return f"[{', '.join(map(as_typed, value))}]" if isinstance(value, list | tuple) else str(value)
