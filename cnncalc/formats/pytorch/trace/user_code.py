"""Runs the user's own Python code, and keeps what it does from disturbing cnncalc."""

from __future__ import annotations

import ast
import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

import torch

from cnncalc.core.diagnostics import ModelError, UsageError
from cnncalc.formats.pytorch.trace.functions import OnDevice, legacy_types_on_cpu
from cnncalc.formats.pytorch.trace.needed import up_to_last_needed
from cnncalc.formats.pytorch.trace.places import OURS, Places, is_users
from cnncalc.formats.pytorch.trace.state import replaced

_OPENED: list[dict[str, None]] = []  # of the code that is running
_PASSED_OVER = (os.path.dirname(torch.__file__) + os.sep, OURS, contextlib.__file__, ast.__file__, "<")
_ON_IMPORT = 'fix that; code that should not run on import belongs under `if __name__ == "__main__":`'


class UserCode:
    """`path` is a file, or the name of a module to import."""

    def __init__(self, path: str) -> None:
        self.path, self.places, self.is_file = path, Places(), path.lower().endswith(".py")
        self.files = dict.fromkeys([path] if self.is_file else [])
        self._working = os.getcwd()  # the code may change it, but not for cnncalc
        self._folders, self._packages = [os.getcwd()], list[str]()
        self._modules: dict[str, ModuleType] = {}
        _watch_files()
        if self.is_file:
            root = folder = os.path.dirname(os.path.abspath(path))
            while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.basename(root).isidentifier():
                root, package = os.path.split(root)
                self._packages.insert(0, package)
            self._folders[:0] = [root, folder]

    def imported(self, name: str) -> ModuleType:
        """A file runs as far as `name` needs, and not as `__main__`; in a package, it can import relatively."""
        with self.running(f"importing {self.path}", _ON_IMPORT):
            return self._run_users_file(name) if self.is_file else self._run_users_import()

    def _run_users_import(self) -> ModuleType:
        try:
            return import_module(self.path)
        except ModuleNotFoundError as error:
            if not f"{self.path}.".startswith(f"{error.name}."):
                raise
            raise UsageError(f"there is no file, bundled spec or Python module `{self.path}`") from None

    def _run_users_file(self, wanted: str) -> ModuleType:
        name = ".".join([*self._packages, os.path.splitext(os.path.basename(self.path))[0].replace(".", "_")])
        if self._packages:
            import_module(".".join(self._packages))
        spec = spec_from_file_location(f"{name}_" if name in sys.modules else name, self.path)
        assert spec and spec.loader
        code = sys.modules[spec.name] = module_from_spec(spec)
        with open(self.path, "rb") as source:
            tree, doubtful = up_to_last_needed(ast.parse(source.read(), self.path), wanted.partition(".")[0])
        for variable, line in doubtful.items():
            print(f"note: {self.path}:{line} trains or saves and is not run, so it does not change `{variable}`")
        exec(compile(tree, self.path, "exec", dont_inherit=True), vars(code))
        return code

    @contextmanager
    def running(self, doing: str, help: str) -> Iterator[None]:
        """The user's code sees no arguments of ours, prints to standard error, and can't end the program."""
        sys.stdout.flush()
        results = os.dup(1)
        os.dup2(2, 1)  # for what compiled code and other programs print
        try:
            with (
                self.importing(),
                redirect_stdout(sys.stderr),
                replaced(sys, argv=[self.path], dont_write_bytecode=True),
                replaced(torch.nn.Module, __init__=self.places.noting_init()),
                OnDevice(torch.device("cpu")),
                legacy_types_on_cpu(),
            ):
                yield
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError):
                help = "install it in the environment that cnncalc runs in"
            message = f"{doing} failed: {describe(error)}"
            raise ModelError(
                [self.places.of_error(error).diagnostic(self.path, "invalid-model", message, help)]
            ) from error
        finally:
            sys.stdout.flush()
            os.dup2(results, 1)
            os.close(results)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """The modules beside the file are there only meanwhile, so that each of two files gets its own."""
        search_path, known, ours = list(sys.path), set(sys.modules), os.getcwd()
        os.chdir(self._working)
        sys.path[:0] = self._folders
        sys.modules.update({name: each for name, each in self._modules.items() if name not in known})
        opened: dict[str, None] = {}
        _OPENED.append(opened)
        try:
            yield
        finally:
            _OPENED.pop()
            added, sys.path[:] = [folder for folder in sys.path if folder not in search_path], search_path
            for name in sys.modules.keys() - known:
                place = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
                tops = [os.path.join(folder, name.partition(".")[0]) for folder in added]
                opened[place] = None
                if any(place.startswith((f"{top}.", top + os.sep)) for top in tops):
                    self._modules[name] = sys.modules.pop(name)
            self.files |= {
                file: None for file in opened if is_users(file) and file[-4:] != ".pyc" and os.path.isfile(file)
            }
            self._working = os.getcwd()
            os.chdir(ours)


def _note_file(event: str, arguments: tuple[object, ...]) -> None:
    if event == "open" and _OPENED and isinstance(arguments[0], str | os.PathLike):
        _OPENED[-1][os.fsdecode(arguments[0])] = None


@cache
def _watch_files() -> None:
    sys.addaudithook(_note_file)  # it can't be removed


def describe(error: BaseException) -> str:
    """An exception in one line, with the innermost place outside PyTorch that it came through."""
    if isinstance(error, SystemExit):
        text = f"it called sys.exit({'' if error.code is None else repr(error.code)})"
    else:
        lines = str(error).strip().splitlines()
        text = f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__
    own = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_PASSED_OVER)]
    return f"{text} ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else text
