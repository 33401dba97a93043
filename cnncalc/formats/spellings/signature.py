"""The parameters of a framework's layer or function, and how the arguments of a call are matched with them."""

from __future__ import annotations

from ast import literal_eval
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault, suggest

_LATER = "|"


class Signature(NamedTuple):
    name: str  # the framework's own, where the call used another for it
    positional: tuple[str, ...]  # the parameters that may be given by position, in order
    defaults: Mapping[str, Any]  # of those, and of the parameters that are given by keyword only
    takes_more: bool = False  # it has `**kwargs`

    def given(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The call's own arguments, each under its parameter's name."""
        if len(args) > len(self.positional):
            message = f"{self.name} takes at most {len(self.positional)} arguments by position, but gets {len(args)}"
            raise Fault("invalid-value", message, f"they are {', '.join(self.positional) or 'none'}")
        named = dict(zip(self.positional, args, strict=False))
        for key in kwargs:
            if key in named:
                raise Fault("duplicate-key", f"{self.name} gets `{key}` twice", "give it by position or by name")
            if not (self.takes_more or key in self.positional or key in self.defaults):
                known = dict.fromkeys((*self.positional, *self.defaults))
                raise Fault("unknown-key", f"{self.name} has no argument `{key}`", suggest(key, known, "arguments"))
        return named | dict(kwargs)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """A value for every parameter. Raises a Fault where the framework would raise a TypeError."""
        values = {**self.defaults, **self.given(args, kwargs)}
        if missing := [f"`{name}`" for name in self.positional if name not in values]:
            help = f"its first arguments are {', '.join(self.positional[:4])}"
            raise Fault("missing-argument", f"{self.name} needs {' and '.join(missing)}", help)
        return values


class Signatures:
    """Rows of names → parameters, each worked out when it is first asked for.

    `#` in a name stands for each of 1, 2 and 3, and `A=B` makes A another name for B. Parameters are written as in
    Python, with spaces for commas. Those after `|` are given by keyword only, and `**` admits any other keyword.
    """

    def __init__(self, rows: Mapping[str, str]) -> None:
        self._rows = {
            (spelt := name.replace("#", rank).partition("="))[0]: (spelt[2] or spelt[0], parameters)
            for names, parameters in rows.items()
            for name in names.split()
            for rank in ("123" if "#" in name else "1")
        }
        self._known: dict[str, Signature] = {}

    def names(self) -> list[str]:
        return list(self._rows)

    def __contains__(self, name: str) -> bool:
        return name in self._rows

    def __getitem__(self, name: str) -> Signature:
        if name not in self._known:
            self._known[name] = _parsed(*self._rows[name])
        return self._known[name]


def _parsed(name: str, row: str) -> Signature:
    parameters = [word.partition("=") for word in row.removesuffix("**").replace(_LATER, "").split()]
    by_position = len(row.removesuffix("**").partition(_LATER)[0].split())
    defaults = {key: literal_eval(value) for key, _, value in parameters if value}
    return Signature(name, tuple(key for key, _, _ in parameters[:by_position]), defaults, row.endswith("**"))
