"""A program's text as a `Source`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from cnncalc.core.diagnostics import Diagnostic, Fault, ModelError, SourceFile
from cnncalc.core.limits import MAX_CALL_DEPTH, MAX_FILE_BYTES, MAX_NOTEBOOK_BYTES
from cnncalc.core.overrides import Overrides
from cnncalc.formats.source.candidates import framework_of
from cnncalc.formats.source.choice import Chosen, Program, choose, refused
from cnncalc.formats.source.python.interpreter import Settings
from cnncalc.formats.source.python.objects import PYTHON_ERRORS
from cnncalc.formats.source.python.siblings import Siblings
from cnncalc.formats.source.text.code import Code, numbered, too_long, with_class
from cnncalc.formats.source.written import ARRIVING, UNREADABLE, Written
from cnncalc.graph import Graph, Origin, Source, SpecDetails, files_read

if TYPE_CHECKING:
    from cnncalc.graph.edits import Editor

T = TypeVar("T")
_FRAMES_FOR_A_CALL = 40  # of the interpreter's own, for each call in the program


def _pieces(file: SourceFile) -> list[Code]:
    is_script = file.path.lower().endswith(".py")
    if not is_script:
        from cnncalc.formats.source.text.recognition import is_notebook

        if is_notebook(file):
            from cnncalc.formats.source.text.notebooks import cells

            if len(file.data) > MAX_NOTEBOOK_BYTES:
                message = f"the notebook is over the limit of {MAX_NOTEBOOK_BYTES // 10**6} MB"
                raise Fault("limit-exceeded", message, "clear its outputs")
            return cells(file)
    if len(file.data) > MAX_FILE_BYTES:
        raise too_long()
    try:
        return [Code(file, numbered(file))]
    except Fault as fault:
        if fault.rule != "syntax-error":
            raise
    from cnncalc.formats.source.text.pastes import pieces
    from cnncalc.formats.source.text.printed import is_printed, printed
    from cnncalc.formats.source.text.recognition import other_format

    if is_printed(file):
        return [printed(file)]
    try:
        return pieces(file, is_paste=not is_script)
    except Fault as fault:
        raise other_format(file) or fault from None


@contextmanager
def _following() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + MAX_CALL_DEPTH * _FRAMES_FOR_A_CALL)
    try:
        yield
    except RecursionError:
        message = f"this goes past the limit of {MAX_CALL_DEPTH} calls, or levels of nesting, within one another"
        raise Fault("limit-exceeded", message, "split it up") from None
    except PYTHON_ERRORS as error:  # a program can put any value anywhere
        message = f"this program has a value where cnncalc can't follow it ({type(error).__name__})"
        raise Fault(UNREADABLE, message, "check that it runs, and write the model in plainer code") from None
    finally:
        sys.setrecursionlimit(limit)


def _with_room(work: Callable[[], T]) -> T:
    """CPython maps a new 16 KB block of frames whenever calls cross the end of one, and unmaps it on return.

    The interpreter's deep calls do that thousands of times, for a tenth of a run. One large frame gets a large block.
    """
    return work()


_with_room.__code__ = _with_room.__code__.replace(co_stacksize=2**15)


class CodeSource:
    builds_slowly = True  # so `sizes` tries fewer by default

    def __init__(self, file: SourceFile, name: str = "", has_siblings: bool = True) -> None:
        self.file, self.path, self.name = file, file.path, name
        self.siblings = Siblings(file.path if has_siblings else None)
        self.settings, self.framework = Settings(), ""
        self.codes: Sequence[Code] = ()
        self.written: dict[Any, Written] = {}  # by the origins of nodes
        self.chosen: Chosen | None = None  # of the last build
        self._last: tuple[object, Any] | None = None  # a model, and the overrides that it depends on

    @property
    def files(self) -> list[str]:
        return [self.path, *self.siblings.read, *self.siblings.missed]

    @property
    def editor(self) -> Editor:
        from cnncalc.formats.source.editing import CodeEditor

        return CodeEditor(self)

    def edited(self, replaced: dict[Any, Any]) -> CodeSource:
        """With other expressions in the place of some."""
        other = CodeSource(self.file, self.name)
        other.codes, other.siblings, other.settings = self.codes, self.siblings, Settings(replaced=replaced)
        return other

    def build(self, overrides: Overrides) -> Graph:
        try:
            with _following():
                model = _with_room(lambda: self._model(overrides))
                graph: Graph = _with_room(lambda: model.build(overrides))
        except Fault as fault:
            graph = refused(self.path, fault)
            return graph._replace(diagnostics=[*map(self._placed, graph.diagnostics)])
        self.written, self.chosen = self.written | model.chosen.written, model.chosen
        details = SpecDetails(variables={name: _shown(value) for name, value in model.chosen.settable.items()})
        notes = [
            Origin(site.position).diagnostic(self.path, "assumed-value", message, help, None, "note")
            for site, (message, help) in model.chosen.py.assumed.items()
        ]
        if self.codes[0].is_printed:
            from cnncalc.formats.source.text.printed import unprinted_settings

            notes += unprinted_settings(graph)
        return graph._replace(diagnostics=[*map(self._placed, [*notes, *graph.diagnostics])], spec=details)

    def _model(self, overrides: Overrides) -> Any:
        key = dict(overrides.variables), overrides.training
        if self._last is None or self._last[0] != key:
            self.codes = self.codes or [*map(with_class, _pieces(self.file))]
            if not self.codes:
                help = "give the code that makes the model"
                raise Fault("invalid-model", "there is no Python code in this file", help)
            program = Program(self.codes, self.siblings, self.path, self.name)
            chosen = choose(program, self.settings._replace(training=overrides.training), overrides.variables)
            self._last, self.framework = (key, chosen.model()), framework_of(chosen.root.cls).FRAMEWORK
        return self._last[1]

    def _placed(self, diagnostic: Diagnostic) -> Diagnostic:
        """A wrong size is marked at its argument, and a place in a notebook also gets its cell."""
        written = self.written.get((diagnostic.position, diagnostic.calls))
        if written and written.site.code.file.path and diagnostic.rule == "wrong-input-size":
            name = next((each for each in ARRIVING if each in written.parameters), "")
            diagnostic = diagnostic._replace(position=written.position_of(name))
        if diagnostic.rule == UNREADABLE and self.path.endswith(".py") and self.framework != "Keras":
            way = "add `--run-code`" if self.name else f"name the model, as `{self.path}:NAME`,"
            diagnostic = diagnostic._replace(help=f"{diagnostic.help}; or {way} to have the file run")
        if (position := diagnostic.position) and position.file is self.file and self.codes and self.codes[0].cell:
            places = (
                (code.cell, at)
                for code in self.codes
                for at, line in enumerate(code.lines, 1)
                if (line.number, line.margin) < (position.line, position.column)
            )
            cell, line = max(places, default=(1, 1))
            diagnostic = diagnostic._replace(notes=(*diagnostic.notes, f"in cell {cell}, line {line}"))
        return diagnostic


class TextFirst:
    """A model that its user has named. From the first build that the text does not give, its file is run instead."""

    builds_slowly = True

    def __init__(self, text: CodeSource, run: Callable[[], Source]) -> None:
        self.path, self._text, self._run = text.path, text, run
        self._source: Source = text

    @property
    def files(self) -> list[str]:
        return [*dict.fromkeys([*self._text.files, *files_read(self._source)])]

    @property
    def editor(self) -> Editor | None:
        return self._text.editor if self._source is self._text else None

    def build(self, overrides: Overrides) -> Graph:
        graph = self._source.build(overrides)
        reason = next((each for each in graph.diagnostics if each.rule in (UNREADABLE, "unsupported-op")), None)
        if self._source is not self._text or reason is None or self._text.framework == "Keras":
            return graph
        said = f"{reason.location}: {reason.message}; so {self.path} is run"
        print("".join(each if each.isprintable() else "?" for each in said), file=sys.stderr)
        try:
            self._source = self._run()
        except ModelError as error:
            return Graph(graph.name, self.path, diagnostics=error.diagnostics)
        return self._source.build(overrides)


def _shown(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) < 100:
        return [each if isinstance(each, int | float | str) else None for each in value]
    return value if isinstance(value, int | float | str) else None
