"""Builds one side of a comparison. Python code gets a process of its own, in the checkout that it belongs to."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cnncalc.api.gates import Gate
from cnncalc.api.models import Model, ModelLike, Options, load
from cnncalc.api.summary import Summary
from cnncalc.core.diagnostics import Diagnostic, ModelError, UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import CODE_SUFFIXES, Run, is_import, open_source, split_name
from cnncalc.graph import Graph, files_read

if TYPE_CHECKING:
    from cnncalc.comparison.checkouts import Tree

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from cnncalc.api.sides import serve; serve()"


class Built(NamedTuple):
    graph: Graph  # its errors have their fixes
    amounts: Mapping[str, int] = {}  # none if it has errors
    files: Sequence[str] = ()

    @property
    def errors(self) -> list[Diagnostic]:
        return self.graph.errors


class Request(NamedTuple):
    model: ModelLike
    options: Sequence[Options]  # each over those before it
    gate: Gate
    figures: Sequence[str]
    run: Run
    tree: Tree | None = None
    project: str | None = None  # the folder of the `pyproject.toml` that declares it, in which it runs

    @property
    def is_code(self) -> bool:
        if not isinstance(self.model, str):
            return False
        return split_name(self.model)[0].lower().endswith(CODE_SUFFIXES) or is_import(self.model)


def build_side(request: Request) -> Built:
    """Raises `UsageError` as `load` and a build do."""
    tree = request.tree
    try:
        built = _built_apart(request) if request.is_code and request.run != "never" else _built(request)
    except UsageError as error:
        raise UsageError(tree.shown(str(error)) if tree else str(error)) from None
    if tree is None:
        return built
    found = list(built.graph.diagnostics)
    for path in tree.strays(built.files):
        message = f"it reads {path}, which belongs to the other side"
        found.append(Diagnostic("invalid-model", message, "refer to that file by a relative path", built.graph.path))
    found = [
        each._replace(path=tree.shown(each.path), message=tree.shown(each.message), help=tree.shown(each.help))
        for each in found
    ]
    return built._replace(graph=built.graph._replace(path=tree.shown(built.graph.path), diagnostics=found))


def _built(request: Request) -> Built:
    given = request.model
    model = Model(open_source(given, request.run), Overrides()) if isinstance(given, str) else load(given)
    for options in request.options:
        model = load(model, **options)
    summary = Summary(model)
    graph, errors, amounts = summary.graph, summary.errors, dict[str, int]()
    if graph.complete:
        try:
            amounts, graph = request.gate.amounts(*model, graph, request.figures)
        except ModelError as fault:
            errors = list(fault.diagnostics)
    files = tuple(files_read(model.source))
    return Built(graph._replace(diagnostics=errors) if errors else graph, amounts, files)


def _built_apart(request: Request) -> Built:
    import pickle
    import subprocess

    run = subprocess.run(
        [sys.executable, "-B", "-c", _PROGRAM, *map(os.path.abspath, sys.path)],
        input=pickle.dumps(request),
        stdout=subprocess.PIPE,
        cwd=request.project or (request.tree and request.tree.current_folder),
    )
    if run.returncode or not run.stdout:
        raise UsageError(f"the process that read {request.model} ended early, with the code {run.returncode}")
    answer: Built | UsageError = pickle.loads(run.stdout)
    if isinstance(answer, UsageError):
        raise answer
    return answer


def serve() -> None:
    """The other end of `_built_apart`."""
    import pickle
    import signal

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the caller answers Ctrl-C
    request: Request = pickle.load(sys.stdin.buffer)
    if request.tree:
        request.tree.redirect_imports()
    with open(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)
        try:
            built = _built(request)
            pipe.write(pickle.dumps(built._replace(files=list(map(os.path.abspath, built.files)))))
        except UsageError as error:
            pipe.write(pickle.dumps(error))
