"""Checks settings as they are written on a command line, in a call or in `pyproject.toml`."""

from __future__ import annotations

import fnmatch
import os
import re
import sys
from collections.abc import Iterable, Mapping

from cnncalc.core.diagnostics import UsageError, suggest
from cnncalc.core.memory_settings import OPTIMIZERS, MemoryChoices, MemorySettings
from cnncalc.formats.loading import split_name
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.graph.budget import BUDGET_FIGURES, Budget
from cnncalc.linting.declared import ProjectModel, Table
from cnncalc.linting.rules import unknown_rule
from cnncalc.linting.settings import BUDGET_RULE, Settings
from cnncalc.search.amounts import figure_named, read_amount

_KEYS = ("select", "ignore", "budget", "strict", "verify", "exclude", *MemorySettings._fields)
# The options of a declared model: the types that each may have, and an example.
_OPTIONS: dict[str, tuple[tuple[type, ...], str]] = {
    "input": ((str, int, dict), '"3x224x224"'),
    "set": ((dict,), "{classes = 10}"),
    "expect": ((dict,), '{output = "1x28x28", params = "5M"}'),
    "until": ((str,), '"features"'),
    "batch": ((int,), "32"),
    "dtype": ((str,), '"int8"'),
    "freeze": ((str, list), '["features.*"]'),
}


def read_settings(choices: Mapping[str, object], where: str, folder: str = "", others: Iterable[str] = ()) -> Settings:
    """`where` comes before a key's name in an error, and `folder` is what `exclude` is relative to.

    `others` are the keys that the caller has taken out.
    """
    for key, value in choices.items():
        if key not in _KEYS:
            raise UsageError(f"{where}{key}: there is no such setting; {suggest(key, (*others, *_KEYS), 'settings')}")
        if key in ("strict", "verify") and not isinstance(value, bool | None):
            raise UsageError(f"{where}{key}: it must be true or false, not `{value}`")
    select, strict, verify = choices.get("select"), choices.get("strict"), choices.get("verify")
    selected = None if select is None else _rules(select, f"{where}select")
    if select and not selected:  # as from a variable that a CI job left empty
        raise UsageError(f"{where}select: it names no rule; `cnncalc rules` lists them")
    budgets, beside = _budgets(choices.get("budget") or {}, f"{where}budget")
    return Settings(
        selected | BUDGET_RULE if budgets and selected is not None else selected,
        _rules(choices.get("ignore", ()), f"{where}ignore"),
        budgets,
        None if strict is None else bool(strict),
        None if verify is None else bool(verify),
        tuple(_pattern(each, folder) for each in _texts(choices.get("exclude", ()), f"{where}exclude")),
        beside + _memory(choices, where),
    )


def read_project(data: bytes, path: str) -> Table | None:
    """None if the file has no `[tool.cnncalc]`."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        tools = tomllib.loads(data.decode("utf-8-sig")).get("tool")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not valid TOML: it must be saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    if not isinstance(tools, dict) or "cnncalc" not in tools:
        return None
    if not isinstance(tools["cnncalc"], dict):
        raise UsageError(f"{path}: tool.cnncalc must be a table, as in `[tool.cnncalc]`")
    where, entries = f"{path}: tool.cnncalc.", tools["cnncalc"].pop("models", [])
    settings = read_settings(tools["cnncalc"], where, os.path.dirname(path), ["models"])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError(f'{where}models: write each as `[[tool.cnncalc.models]]` and `model = "net.py:Net"` below it')
    return Table(settings, [_declared(entry, path, number, settings) for number, entry in enumerate(entries, 1)])


def _declared(entry: dict[str, object], table: str, number: int, base: Settings) -> ProjectModel:
    where, folder = f"{table}: model {number} of tool.cnncalc.models: ", os.path.dirname(table)
    written = entry.pop("model", None)
    options = {name: entry.pop(name) for name in _OPTIONS if name in entry}
    settings = read_settings(entry, where, folder, ["model", *_OPTIONS])
    if not written or not isinstance(written, str) or "\0" in written:
        raise UsageError(f'{where}it must name a file, as in `model = "models/net.py:Net"`')
    for name, value in options.items():
        types, example = _OPTIONS[name]
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if type(value) not in types or (
            name not in ("set", "expect") and not all(isinstance(part, str) for part in parts)
        ):
            raise UsageError(f"{where}{name}: write it like `{name} = {example}`")
    model = os.path.normpath(os.path.join(folder, written.replace("\\", "/")))
    model = written if written in bundled_specs() and not os.path.exists(model) else model
    return ProjectModel(model, split_name(model)[0], options, settings.over(base), (table, number))


def _texts(value: object, where: str) -> list[str]:
    entries = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    if not all(isinstance(entry, str) for entry in entries):
        raise UsageError(f"{where}: it must be a list of strings, not `{value}`")
    return list(map(str, entries))


def _rules(value: object, where: str) -> frozenset[str]:
    names = " ".join(_texts(value, where)).lower().replace("_", "-").replace(",", " ").split()
    for name in names:
        if fault := unknown_rule(name):
            raise UsageError(f"{where}: {fault.message}; {fault.help}")
    return frozenset(names)


def _budgets(limits: object, where: str) -> tuple[tuple[Budget, ...], MemoryChoices]:
    if not isinstance(limits, Mapping):
        raise UsageError(f'{where}: it must give figures and their limits, such as params = "5M"')
    names = [name for name in limits if name not in MemorySettings._fields]
    by_figure = {figure_named(str(name), where, list(BUDGET_FIGURES)): limits[name] for name in names}
    budgets = tuple(Budget(figure, read_amount(figure, limit, where)) for figure, limit in by_figure.items())
    return budgets, _memory(limits, f"{where}: ")


def _memory(choices: Mapping[str, object], where: str) -> MemoryChoices:
    words: dict[str, Mapping[str, object]] = {
        "optimizer": {name: name for name in OPTIMIZERS},
        "amp": {"true": True, "false": False},
    }
    given = {name: str(choices[name]).lower() for name in words if choices.get(name) is not None}
    for name, word in given.items():
        if word not in words[name]:
            raise UsageError(f"{where}{name}: it must be one of {', '.join(words[name])}, not `{choices[name]}`")
    return tuple((name, words[name][word]) for name, word in given.items())


def _pattern(glob: str, folder: str) -> re.Pattern[str]:
    """Matches a path that ends in `/`, and all below it. A glob without a slash is a name at any depth."""
    root = re.escape(os.path.abspath(folder).replace(os.sep, "/").rstrip("/"))
    depth = "" if "/" in glob.rstrip("/") else "(?:.*/)?"
    return re.compile(f"{root}/{depth}{fnmatch.translate(glob.removeprefix('./').strip('/') + '/*')}")
