"""Runs the user's own Python file, to get the module that `FILE.py:NAME` names."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from inspect import signature
from types import ModuleType
from typing import Any

import torch

from cnncalc.core.diagnostics import Diagnostic, ModelError, UsageError, suggest

_LIBRARIES = tuple(os.path.dirname(path) + os.sep for path in (torch.__file__, __file__))


def load_module(path: str, name: str) -> torch.nn.Module:
    """`name` is a module, or a class or function that gives one when called without arguments."""
    try:
        with open(path, "rb"):
            pass
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    with _own_imports():
        with _running(path, f"importing {path}"):
            code = _import(path)
        return _find(path, name, code)


def _find(path: str, name: str, code: ModuleType) -> torch.nn.Module:
    target: Any = code
    for part in name.split("."):
        if not part or not hasattr(target, part):
            choices = dir(target) if target is not code else _candidates(code)
            problem = f"{path} defines no `{name}`" if name else f"say which module of {path} is meant, as {path}:NAME"
            raise UsageError(f"{problem}; {suggest(part, choices, 'modules and functions')}")
        target = getattr(target, part)
    if not isinstance(target, torch.nn.Module) and callable(target):
        _check_needs_nothing(path, name, target)
        with _running(path, f"`{name}()`"):
            target = target()
    if not isinstance(target, torch.nn.Module):
        help = "name an `nn.Module`, its class, or a function that returns one"
        raise _invalid(path, f"`{name}` gives a {type(target).__name__}, not a PyTorch module", help)
    return target


def describe(error: BaseException) -> str:
    """An exception in one line, with the innermost place in the user's code that it came through."""
    if isinstance(error, SystemExit):
        text = f"it called sys.exit({'' if error.code is None else repr(error.code)})"
    else:
        lines = str(error).strip().splitlines()
        text = f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith((*_LIBRARIES, "<", contextlib.__file__))]
    return f"{text} ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else text


def _import(path: str) -> ModuleType:
    """As Python would run it, but not as `__main__`; a file in a package can import its neighbours relatively."""
    folder, file = os.path.split(os.path.abspath(path))
    root, packages = folder, list[str]()
    while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.basename(root).isidentifier():
        root, package = os.path.split(root)
        packages.insert(0, package)
    sys.path[:0] = [root, folder, os.getcwd()]
    name = ".".join([*packages, os.path.splitext(file)[0].replace(".", "_")])
    if packages:
        import_module(".".join(packages))
    spec = spec_from_file_location(f"{name}_" if name in sys.modules else name, path)
    assert spec and spec.loader
    code = sys.modules[spec.name] = module_from_spec(spec)
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec", dont_inherit=True), vars(code))
    return code


@contextmanager
def _running(path: str, doing: str) -> Iterator[None]:
    """The user's code sees no arguments of ours, prints to standard error, and can't end the program."""
    arguments, sys.argv = sys.argv, [path]
    sys.stdout.flush()
    results = os.dup(1)
    os.dup2(2, 1)  # for what compiled code and other programs print
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        help = 'fix that; code that should not run on import belongs under `if __name__ == "__main__":`'
        if isinstance(error, ModuleNotFoundError):
            help = "install it in the environment that cnncalc runs in"
        raise _invalid(path, f"{doing} failed: {describe(error)}", help) from error
    finally:
        sys.argv = arguments
        sys.stdout.flush()
        os.dup2(results, 1)
        os.close(results)


@contextmanager
def _own_imports() -> Iterator[None]:
    """Forgets the modules found beside the file, so that `diff old/net.py:Net new/net.py:Net` gives each its own."""
    search_path, known = list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        added = sys.path[: len(sys.path) - len(search_path)]
        sys.path[:] = search_path
        for name in sys.modules.keys() - known:
            place = vars(sys.modules[name]).get("__file__") or ""
            tops = (os.path.join(folder, name.partition(".")[0]) for folder in added if folder not in search_path)
            if any(place.startswith((f"{top}.", top + os.sep)) for top in tops):
                del sys.modules[name]


def _check_needs_nothing(path: str, name: str, factory: Any) -> None:
    try:
        signature(factory).bind()
    except TypeError as error:
        help = f"add `model = {name}(...)` with its arguments to the file, and name that: {path}:model"
        raise _invalid(path, f"`{name}` can't be called without arguments: {error}", help) from None
    except ValueError:  # it has no signature to check
        pass


def _candidates(code: ModuleType) -> list[str]:
    return [
        name
        for name, value in vars(code).items()
        if isinstance(value, torch.nn.Module) or (callable(value) and getattr(value, "__module__", "") == code.__name__)
    ]


def _invalid(path: str, message: str, help: str) -> ModelError:
    return ModelError([Diagnostic("invalid-model", message, help, path)])
