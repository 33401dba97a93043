"""Finds the specs in a folder, among YAML and JSON files that are something else."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator

from cnncalc.core.diagnostics import SourceFile, UsageError, closest
from cnncalc.formats.spec.declarations import TOP_LEVEL_KEYS
from cnncalc.formats.spec.files import read_limited
from cnncalc.formats.spec.syntax.keys import plain, spellings
from cnncalc.formats.spellings.table import TOP_LEVEL

SPEC_SUFFIXES = (".yaml", ".yml", ".json")
_INSTALLED = ("node_modules", "site-packages", "__pycache__")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_SPEC_KEYS = spellings(TOP_LEVEL_KEYS, TOP_LEVEL)

_USUAL_SPEC = re.compile(rb"^layers:\s+- +(?:conv|dense|fc\b)", re.MULTILINE)
_KEY = r"""["']?(\w[\w -]{0,40})["']?[ \t]{0,40}:(?=(.{0,40}))"""
_LAYER_ITEM = (
    r"""(?:^[ \t]{0,40}-|\[|\btype["']?:)[ \n\t{"']{0,80}(?:nn\.)?"""
    r"(?:conv(?:olution)?|dense|linear|fc|relu|flatten|softmax|dropout|(?:max|avg)_?pool(?:ing)?|batch_?norm)"
    r"(?:_?[123]d|_transpose|_bn)?(?![\w-])"
)
_NUMBERS = r"[\s\[\],\d]*\d[\s\[\],\d]*(?:#.*)?"


def folders_under(root: str, excluded: Callable[[str], bool]) -> Iterator[tuple[str, list[str]]]:
    """Each folder and its files, sorted, without hidden folders and installed packages."""
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(root, onerror=unreadable.append):
        folders[:] = [
            name for name in sorted(folders) if _is_own(path := os.path.join(parent, name), name) and not excluded(path)
        ]
        yield parent, [os.path.join(parent, name).removeprefix(os.curdir + os.sep) for name in sorted(files)]
    if unreadable:
        raise UsageError(f"can't read {unreadable[0].filename}: {unreadable[0].strerror}; `--exclude` passes over it")


def _is_own(path: str, name: str) -> bool:
    if name.startswith(".") or name in _INSTALLED:
        return False
    return not any(os.path.exists(os.path.join(path, mark)) for mark in _ENVIRONMENT_MARKS)


def is_spec_file(path: str) -> bool:
    """A file that can't be read counts as one, so that it is reported."""
    if not path.lower().endswith(SPEC_SUFFIXES) or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as stream:
            return is_meant_as_spec(read_limited(stream))
    except OSError:
        return True


def is_meant_as_spec(data: bytes) -> bool:
    """Goes by the text, since a spec whose YAML is broken must be found too.

    It takes two of three signs: an input, a list of layers, and items that are plainly layers. One will do in a file
    that has only a spec's keys.
    """
    if _USUAL_SPEC.search(data):
        return True
    lines = [line for line in SourceFile("", data).lines if line.strip() and line.lstrip()[0] != "#" and line != "---"]
    text = "\n".join(lines)
    keys = _top_level(text)
    known = {_SPEC_KEYS.get(key) for key in keys}
    listing = [key for key, value in keys.items() if not re.fullmatch(_NUMBERS, value) and abs(len(key) - 6) < 3]
    has_input, has_layers = "input" in known, bool(closest("layers", [key for key in listing if key[0] != "p"]))
    if not has_input and not has_layers:
        return False
    if has_input and has_layers:
        return True
    only_a_shape = "layers" not in known and any(re.match(r"\W*\d", keys[key]) for key in keys if "input" in key)
    if None not in known and (has_layers or only_a_shape):
        return True
    return bool(re.search(_LAYER_ITEM, text, re.MULTILINE | re.IGNORECASE))


def _top_level(text: str) -> dict[str, str]:
    """Each top-level key, and the start of its value."""
    if not text.lstrip().startswith("{"):
        indent = re.escape(text[: len(text) - len(text.lstrip())])
        return {plain(key): value for key, value in re.findall(f"^{indent}{_KEY}", text, re.MULTILINE)}
    try:
        return {plain(key): json.dumps(value)[:40] for key, value in json.loads(text).items()}
    except (ValueError, RecursionError):
        return {plain(key): value for key, value in re.findall(r"[{,]\s{0,80}" + _KEY, text)}
