"""Finds the parameters of a generated class: the arguments in which its instances differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from cnncalc.formats.python_code import Names, literal
from cnncalc.formats.pytorch.write.definitions import IMPORTED
from cnncalc.formats.pytorch.write.draft import DEFAULTS, Constructor


class _Argument(NamedTuple):
    attribute: str  # of the module that it belongs to
    call: Constructor
    keyword: str

    @property
    def value(self) -> object:
        return self.call.arguments[self.keyword]


def extract_parameters(name: str, instances: Sequence[tuple[Constructor, Mapping[str, Constructor]]]) -> list[str]:
    """The parameters of the class `name`, given each instance's call and modules.

    The first instance's modules come to use the parameters, and each call to pass its own values. Arguments that are
    equal in every instance share one parameter.
    """
    varying: dict[tuple[str, ...], list[tuple[_Argument, ...]]] = {}
    for column in zip(*(_arguments(modules) for _, modules in instances), strict=True):
        texts = tuple(literal(argument.value) for argument in column)
        if len(set(texts)) > 1:
            varying.setdefault(texts, []).append(column)
    names, uses = Names(IMPORTED), Counter(columns[0][0].keyword for columns in varying.values())
    values: dict[str, list[object]] = {}
    for columns in varying.values():
        attribute, _, keyword = columns[0][0]
        ambiguous = attribute and uses[keyword] > 1
        parameter = names.take(f"{attribute}_{keyword.removeprefix('out_')}" if ambiguous else keyword)
        values[str(parameter)] = [argument.value for argument in columns[0]]
        for first, *_ in columns:
            first.call.arguments[first.keyword] = parameter
    order = sorted(values, key=lambda each: (each in DEFAULTS, not _is_width(each)))
    for place, (call, _) in enumerate(instances):
        call.function, call.positional, call.defaults = name, len(list(takewhile(_is_width, order))), DEFAULTS
        call.arguments = {parameter: values[parameter][place] for parameter in order}
    return [f"{each}={literal(DEFAULTS[each])}" if each in DEFAULTS else each for each in order]


def _is_width(parameter: str) -> bool:
    return parameter.endswith(("channels", "features"))


def _arguments(modules: Mapping[str, Constructor]) -> Iterator[_Argument]:
    for attribute, module in modules.items():
        for call in module.walk():
            for keyword, value in call.arguments.items():
                if not isinstance(value, Constructor):
                    yield _Argument(attribute, call, keyword)
