"""`load` and `loads`, and the options that every function takes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict, TypeVar

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.garbage import seldom_collected
from cnncalc.core.overrides import InputSize, Overrides, as_typed
from cnncalc.core.shape import MAX_SIZE
from cnncalc.formats.loading import Run, open_module, open_source
from cnncalc.formats.spec import read_spec
from cnncalc.graph import Source

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Value = TypeVar("_Value")
Pairs = Mapping[str, _Value] | Iterable[tuple[str, _Value]]


class Options(TypedDict, total=False):
    """The command line's options. A shape given as a tuple is channels first; as text, it is read like `--input`."""

    input: InputSize | Sequence[int] | Mapping[Any, InputSize | Sequence[int]] | None  # by name; None: unnamed
    set: Mapping[str, object] | None
    until: str | None
    batch: int | None
    dtype: str | None
    freeze: str | Sequence[str] | None
    expect: Mapping[str, object] | None  # as in a spec; checked by `analyze`, `explain`, `verify` and `lint`
    run_code: bool  # run Python code and trace it, even where its text can be followed


class Model(NamedTuple):
    """A model that has been read, and the options given so far. Pass it on to avoid reading the file again."""

    source: Source
    overrides: Overrides

    def __repr__(self) -> str:
        given = [f", {name}={value!r}" for name, value in self.overrides._asdict().items() if value]
        return f"Model({self.source.path!r}{''.join(given)})"


class _PyTorchModule(Protocol):
    def named_modules(self) -> Any: ...


class _KerasModel(Protocol):
    def to_json(self) -> str: ...


ModelLike = Model | str | os.PathLike[str] | _PyTorchModule | _KerasModel | tuple[Any, ...]


@seldom_collected()
def load(model: ModelLike, **options: "Unpack[Options]") -> Model:
    """Read a model once, to use it often. Faults in it show when it is used.

    Args:
        model: A path, a bundled spec's name, `FILE.py:NAME`, a Keras model or a PyTorch module. With example inputs, a
            module is `(module, args)` or `(module, args, kwargs)`.
        options: What every function takes. They stay with the model, and later ones add to them:
            input: A size, a channels-first tuple, text such as `"224x224x3"`, or a dict of those by name.
            set: Values for a spec's variables, or for a constructor's keywords.
            until: The layer or block to stop after.
            batch, dtype: In place of the model's own.
            freeze: Globs of layers whose weights are not trained.
            expect: Figures to check, as in a spec.
            run_code: Whether to run Python code even where its text can be followed.

    >>> load("resnet18", set={"classes": 10}).overrides.variables
    {'classes': '10'}
    """
    if not isinstance(model, Model):
        run = when_to_run(options)
        source = open_source(os.fspath(model), run) if isinstance(model, str | os.PathLike) else open_module(model)
        model = Model(source, Overrides())
    return Model(model.source, with_options(model.overrides, options))


@seldom_collected()
def loads(text: str, **options: "Unpack[Options]") -> Model:
    """Read a spec from `text`, with the `options` of `load`.

    >>> loads("{input: 8x8x3, layers: [maxpool: 2]}").source.path
    '<text>'
    """
    return load(Model(read_spec(text.encode(), "<text>"), Overrides()), **options)


def when_to_run(options: Options, is_typed: bool = True) -> Run:
    """Code that the user has not named runs only under `run_code`."""
    return "always" if options.get("run_code") else "if_needed" if is_typed else "never"


def with_options(overrides: Overrides, options: Options) -> Overrides:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"unexpected option {', '.join(sorted(unknown))}; the options are {', '.join(Options.__annotations__)}"
        )
    size, batch, dtype = options.get("input"), options.get("batch"), options.get("dtype")
    check_count("batch", batch, 1)
    check_choice("dtype", dtype, MODEL_DTYPES)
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
        expect={**overrides.expect, **(options.get("expect") or {})},
    )


def _input_size(size: InputSize | Sequence[int]) -> InputSize:
    return size if isinstance(size, str | int) else tuple(size)


def check_count(name: str, value: object, least: int) -> None:
    if value is not None and not (isinstance(value, int) and least <= value <= MAX_SIZE):
        raise UsageError(f"{name} must be a whole number from {least} to 2^31, not {value!r}")


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def pairs_of(given: Pairs[_Value] | None) -> list[tuple[str, _Value]]:
    return list(given.items() if isinstance(given, Mapping) else given or ())
