"""Follows statements. Where a test or a loop is unknown, so is all that its body may change."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from types import FunctionType
from typing import Any, NamedTuple

from cnncalc.formats.source.python.expressions import OPERATOR_NAMES, Expressions
from cnncalc.formats.source.python.iterators import Lazy, drained, until_unknown
from cnncalc.formats.source.python.objects import PRINTERS
from cnncalc.formats.source.python.values import (
    Bound,
    Class,
    Context,
    Descriptor,
    Function,
    Instance,
    Needed,
    Raised,
    Scope,
    Unknown,
    last_name,
)

_NEXT, _BREAK, _CONTINUE, _RETURN = 1, 2, 4, 8
# A loop that has made no layer is passed over after this many steps: soon if it calls unknown code, as training does.
_PATIENCE, _PATIENCE_WITH_UNKNOWNS = 200_000, 1_500
_MANY_TURNS = 1_000
# Decorators that leave a function or a class as it is, by their last name.
_TRANSPARENT = (
    r"autocast|script|script_method|export|unused|ignore|_overload_method|wrap|wraps|"
    r"compile|function|abstractmethod|override|overload|final|beartype|register\w*|keras_export"
)
_DEFINITIONS = (ast.AsyncFunctionDef, ast.FunctionDef, ast.ClassDef)
_CATCH_ALL = ("Exception", "BaseException")
_PARENT_ERRORS = {"KeyError": "LookupError", "IndexError": "LookupError", "ZeroDivisionError": "ArithmeticError"}


class Exit(NamedTuple):
    """The ways in which a statement may end, other than surely going on to the next."""

    ways: int
    value: Any = None  # what is returned
    doubt: Any = None  # what decides, if there are several


class Statements(Expressions):
    progress = 0  # counts the layers that have been made or applied

    def store(self, name: str, value: Any) -> None:
        scope = self.scope
        self.changing(scope.outer_names.get(name, scope).names)[name] = value

    def block(self, statements: Sequence[ast.stmt]) -> Exit | None:
        for at, statement in enumerate(statements):
            self.node = statement
            self.spend(1)
            exit = _RUNNERS.get(type(statement), Statements._unfollowed_statement)(self, statement)
            if exit is None:
                continue
            if not exit.ways & _NEXT or at == len(statements) - 1:
                return exit
            rest, early = partial(self.block, statements[at + 1 :]), partial(exit._replace, ways=exit.ways & ~_NEXT)
            return self._joined_exits(self.either(exit.doubt, rest, early), exit.doubt)
        return None

    def _joined_exits(self, exits: Iterable[Exit | None], doubt: Unknown) -> Exit | None:
        ways, values = 0, []
        for exit in exits:
            ways |= exit.ways if exit else _NEXT
            values += [exit.value] if exit and exit.ways & _RETURN else []
        return None if ways == _NEXT else Exit(ways, self.one_of(values, doubt) if values else None, doubt)

    def run_function(self, function: Function) -> Any:
        outer, self.modes = self.modes, self.modes | function.modes
        try:
            return self._returned(function)
        finally:
            self.modes = outer

    def _returned(self, function: Function) -> Any:
        node = function.node
        if isinstance(node, ast.Lambda):
            return self.evaluate(node.body)
        if function.code.has_generators and (kinds := _generator_nodes(node)):
            if ast.While in kinds:  # it may never end
                return self.unknown("is a generator with a `while`, which is not followed")
            return Lazy(self, self._generated(node.body))
        exit = self.block(node.body)
        if exit and exit.ways & _NEXT:
            return self.one_of([exit.value, None], exit.doubt)
        return exit.value if exit else None

    def _generated(self, body: Sequence[ast.stmt]) -> Iterator[Any]:
        try:
            yield from self._yielding(body)
        except Needed as needed:
            self.perhaps(needed.unknown, partial(self.block, body))
            raise

    def _yielding(self, statements: Sequence[ast.stmt]) -> Generator[Any, None, Exit | None]:
        """As `block`, but it waits at each `yield`."""
        for node in statements:
            exit, said, self.node = None, getattr(node, "value", None), node
            if isinstance(node, ast.FunctionDef) or not _generator_nodes(node):
                exit = self.block([node])
            elif isinstance(node, ast.Expr) and isinstance(said, ast.Yield | ast.YieldFrom):
                value = said.value and self.evaluate(said.value)
                yield from [value] if isinstance(said, ast.Yield) else self.iterate(value)
            elif isinstance(node, ast.If):
                exit = yield from self._yielding(node.body if self.test(node.test) else node.orelse)
            elif isinstance(node, ast.For) and not node.orelse:
                for entry in self.iterate(self.evaluate(node.iter)):
                    self.spend(1)
                    self.assign(node.target, entry)
                    if (exit := (yield from self._yielding(node.body))) and exit.ways != _CONTINUE:
                        break
                exit = exit if exit and exit.ways == _RETURN else None
            elif isinstance(node, ast.Try) and not node.handlers:
                exit = yield from self._yielding(node.body)
                exit = self.block(node.finalbody) or exit
            else:
                raise Needed(self.unknown("yields in a way that is not followed"))
            if exit and exit.ways not in (_BREAK, _CONTINUE, _RETURN):
                raise Needed(exit.doubt)
            if exit:
                return exit
        return None

    def assign(self, target: Any, value: Any) -> None:
        kind = type(target)
        if kind is ast.Name:
            self.store(target.id, value)
        elif kind is ast.Attribute:
            owner = self.evaluate(target.value)
            self.node = target
            self.set_attribute(owner, target.attr, value)
        elif kind is ast.Subscript:
            owner, key = self.evaluate(target.value), self.evaluate(target.slice)
            self.node = target
            self.set_item(owner, key, value)
        else:
            self.node = target
            for each, entry in zip(target.elts, self._unpacked(target.elts, value), strict=True):
                self.assign(each.value if type(each) is ast.Starred else each, entry)

    def _unpacked(self, targets: list[ast.expr], value: Any) -> list[Any]:
        entries = self.entries(value)
        if not isinstance(entries, Unknown):
            star = next((at for at, each in enumerate(targets) if type(each) is ast.Starred), None)
            if star is not None and len(entries) >= len(targets) - 1:
                end = len(entries) - len(targets) + star + 1
                entries[star:end] = [self.new(entries[star:end])]
            if len(entries) != len(targets):
                entries = self.fail("ValueError", f"{len(entries)} values are unpacked into {len(targets)} names")
        return [entries] * len(targets) if isinstance(entries, Unknown) else entries

    def _assignment(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _annotated(self, node: ast.AnnAssign) -> None:
        is_field = self.scope.kind == "class" and "ClassVar" not in ast.unparse(node.annotation)
        if is_field and isinstance(node.target, ast.Name):
            self.scope.names.setdefault("__annotations__", []).append(node.target.id)
        if node.value:
            self.assign(node.target, self.evaluate(node.value))

    def _augmented(self, node: ast.AugAssign) -> None:
        left, right = self.evaluate(node.target), self.evaluate(node.value)
        self.node = node
        self.assign(node.target, self.binary(OPERATOR_NAMES[type(node.op)], left, right, in_place=True))

    def _delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                self.set_item(self.evaluate(target.value), self.evaluate(target.slice))
            elif isinstance(target, ast.Attribute):
                self.delete_attribute(self.evaluate(target.value), target.attr)
            elif isinstance(target, ast.Name):
                self.changing(self.scope.names).pop(target.id, None)

    def delete_attribute(self, owner: Any, name: str) -> None:
        if isinstance(owner, Instance):
            self.changing(owner.names).pop(name, None)
        else:
            self.spoil(owner, self.unknown("is not followed"))

    def _expression(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _if(self, node: ast.If) -> Exit | None:
        truth = self.test(node.test)
        if not isinstance(truth, Unknown):
            return self.block(node.body if truth else node.orelse)
        doubt = self._deciding(truth, node.test)
        exits = self.either(doubt, partial(self.block, node.body), partial(self.block, node.orelse))
        return self._joined_exits(exits, doubt)

    def _deciding(self, unknown: Unknown, test: ast.expr) -> Unknown:
        self.node = test
        doubt = self.unknown("decides what runs, and is known only when the program does")
        return doubt.but(fault=unknown.fault, reaches=unknown.reaches)

    def _for(self, node: ast.For) -> Exit | None:
        source = self.evaluate(node.iter)
        self.node = node.iter
        if type(source) not in (range, list, Lazy):
            source = self.entries(source)

        def turns() -> Iterable[Any]:
            for entry, is_the_rest in until_unknown(self.iterate(source)):
                if not is_the_rest:
                    self.assign(node.target, entry)
                yield entry if is_the_rest else True

        return self._loop(node, turns(), () if isinstance(source, range) else (source,))

    def _while(self, node: ast.While) -> Exit | None:
        return self._loop(node, iter(partial(self.test, node.test), False), ())

    def _loop(self, node: ast.For | ast.While, turns: Iterable[Any], parts: Sequence[Any]) -> Exit | None:
        start, progress, unknown_calls = self.steps, self.progress, self.unknown_calls
        head = node.iter if isinstance(node, ast.For) else node.test
        for count, turn in enumerate(turns):
            if isinstance(turn, Unknown):
                return self._unknown_loop(node, self._deciding(turn, head).but(parts=turn.parts if parts else ()))
            exit = self.block(node.body)
            if exit and exit.ways & (_BREAK | _RETURN):
                left = exit._replace(ways=exit.ways & _RETURN | _NEXT * bool(exit.ways & _BREAK))
                if exit.ways & (_NEXT | _CONTINUE):
                    return self._joined_exits([left, self._unknown_loop(node, exit.doubt.but(parts=parts))], exit.doubt)
                return None if left.ways == _NEXT else left
            if self.progress != progress:
                start, progress, unknown_calls = self.steps, self.progress, self.unknown_calls
            is_training = self.unknown_calls != unknown_calls and not (parts or self.strict)
            is_long = isinstance(node, ast.For) and count > _MANY_TURNS and self.steps - start > _PATIENCE
            if is_long or (is_training and self.steps - start > _PATIENCE_WITH_UNKNOWNS):
                self.node = head
                doubt = self.unknown("makes a long loop, which is passed over")
                return self._unknown_loop(node, doubt.but(parts=parts))
        return self.block(node.orelse)

    def _unknown_loop(self, node: ast.For | ast.While, doubt: Unknown) -> Exit | None:
        """The body is followed until another turn would make nothing more unknown."""
        doubt = doubt.but(parts=[drained(each) if isinstance(each, Lazy) else each for each in doubt.parts])

        def turn() -> Exit | None:
            if isinstance(node, ast.For):
                self.assign(node.target, doubt)
            return self.block(node.body)

        exit = self.perhaps(doubt, turn)
        while self.lost:
            exit = self.perhaps(doubt, turn)
        exits = [None, self.perhaps(doubt, partial(self.block, node.orelse)) if node.orelse else None]
        if exit and exit.ways & _RETURN:
            exits.append(exit._replace(ways=_RETURN))
        return self._joined_exits(exits, doubt)

    def _with(self, node: ast.With) -> Exit | None:
        outer, managers = self.modes, []
        try:
            for item in node.items:
                value = self.evaluate(item.context_expr)
                if isinstance(value, Context):
                    self.modes = self.modes | value.modes
                elif isinstance(value, Instance):
                    managers.append(value)
                    value = self.call(self.attribute(value, "__enter__"))
                if item.optional_vars:
                    self.assign(item.optional_vars, value)
            exit = self.block(node.body)
        finally:
            self.modes = outer
        for each in reversed(managers):
            self.special(each, "exit", None, None, None)
        return exit

    def _try(self, node: ast.Try) -> Exit | None:
        """If the body calls unknown code, any handler may run in its place."""
        unknown_calls, self.node = self.unknown_calls, node.body[0]
        doubt = self.unknown("may fail, which decides what runs")

        def instead(handler: ast.ExceptHandler) -> Exit | None:
            if self.unknown_calls == unknown_calls:
                raise Raised("Exception", "")  # which rules this branch out
            return self._handle(handler)

        branches = [partial(self._attempt, node), *(partial(instead, each) for each in node.handlers)]
        exit = self._joined_exits(self.either(doubt, *branches, starts_surely=True), doubt)
        return self.block(node.finalbody) or exit

    def _attempt(self, node: ast.Try) -> Exit | None:
        outer, self.catching = (self.catching, self.modes), self.catching + bool(node.handlers)
        if any(self._catches(each, "RuntimeError") and type(each.body[-1]) is not ast.Raise for each in node.handlers):
            self.modes = self.modes | {"recovers": True}
        try:
            exit = self.block(node.body)
        except Raised as error:
            self.catching, self.modes = outer
            handler = next((each for each in node.handlers if self._catches(each, error.kind)), None)
            if handler is None:
                raise
            return self._handle(handler)
        finally:
            self.catching, self.modes = outer
        return exit or self.block(node.orelse)

    def _catches(self, handler: ast.ExceptHandler, kind: str) -> bool:
        names = re.findall(r"\w+", ast.unparse(handler.type)) if handler.type else ["BaseException"]
        return any(name in (kind, _PARENT_ERRORS.get(kind), *_CATCH_ALL[kind == "SystemExit" :]) for name in names)

    def _handle(self, handler: ast.ExceptHandler) -> Exit | None:
        if handler.name:
            self.store(handler.name, self.unknown("is an exception"))
        return self.block(handler.body)

    def _raise(self, node: ast.Raise) -> None:
        call = node.exc if isinstance(node.exc, ast.Call) else None
        kind = last_name(node.exc) or "Exception"
        self._throw(node, kind, call.args[0] if call and call.args else None)

    def _assert(self, node: ast.Assert) -> None:
        if self.test(node.test) is False and (self.strict or self.calls):
            self._throw(node, "AssertionError", node.msg)

    def _throw(self, node: ast.stmt, kind: str, words: ast.expr | None) -> None:
        said = self.evaluate(words) if words else ""
        help = "give the model other arguments or another `--input`, or correct the code"
        raise Raised(kind, said[:200] if isinstance(said, str) else "", self.scope.code.position(node), help)

    def _define(self, node: ast.FunctionDef) -> None:
        self.store(node.name, self._decorated(node, self.function(node)))

    def _decorated(self, node: ast.FunctionDef | ast.ClassDef, value: Any) -> Any:
        for each in reversed(node.decorator_list):
            if (name := last_name(each)) in ("register_model", "handle_legacy_interface"):
                continue  # torchvision's only list and rename
            decorator, self.node = self.evaluate(each), each
            if not isinstance(decorator, Unknown):
                value = self.call(decorator, (value,))
            elif not re.fullmatch(_TRANSPARENT, name):
                value = Bound(_call_decorated, (value, self.unknown("is a decorator that is not followed")))
        return value

    def _class(self, node: ast.ClassDef) -> None:
        bases, outer = [self.evaluate(each) for each in node.bases], self.scope
        self.scope = scope = Scope(outer.code, outer, kind="class")
        self.new(scope.names)
        try:
            self.block(node.body)
        finally:
            self.scope, self.node = outer, node
        cls = Class(node.name, [each for each in bases if isinstance(each, Class)], scope.names, self.site)
        cls.fields = cls.names.pop("__annotations__", [])
        for base, written in zip(bases, node.bases, strict=True):
            if not isinstance(base, Class):
                self.node = written
                unknown = self.unknown("is a base class that cnncalc can't follow")
                cls.unknown_base = unknown.but(trusted=isinstance(base, Unknown) and base.trusted)
        self.new(cls.names)
        self.has_printers |= not cls.names.keys().isdisjoint(PRINTERS)
        for member in scope.names.values():
            for function in (member.function, member.setter) if isinstance(member, Descriptor) else [member]:
                if isinstance(function, Function) and function.owner is None:
                    function.owner = cls
        if isinstance(hook := cls.find("__init_subclass__", cls), Function | FunctionType):
            self.call(hook, (cls,))
        self.store(node.name, self._decorated(node, cls))

    def _declare(self, node: ast.Global | ast.Nonlocal) -> None:
        for name in node.names:
            owner = self.scope.parent if isinstance(node, ast.Nonlocal) else None
            while owner and name not in owner.names:
                owner = owner.parent
            self.scope.outer_names[name] = owner or self.scope.top

    def _match(self, node: ast.Match) -> Exit | None:
        """As the chain of `if`s that it stands for. A pattern that takes things apart is an unknown test."""
        self.store("<subject>", self.evaluate(node.subject))
        chain: list[ast.stmt] = []
        for case in reversed(node.cases):
            tests = [_as_test(case.pattern, ast.Name("<subject>")), case.guard or ast.Constant(True)]
            matches = ast.BoolOp(ast.And(), tests)
            chain = [ast.fix_missing_locations(ast.copy_location(ast.If(matches, case.body, chain), case.pattern))]
        return self.block(chain)

    def _unfollowed_statement(self, node: ast.stmt) -> None:
        self.forget(node, self.unknown("is not followed"))

    def forget(self, node: ast.stmt, unknown: Unknown) -> None:
        """Makes unknown all that a statement would have assigned."""
        for name in [node.name] if isinstance(node, _DEFINITIONS) else assigned_in(node):
            self.store(name, unknown)


def assigned_in(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]


def _as_test(pattern: Any, subject: ast.Name) -> ast.expr:
    if isinstance(pattern, ast.MatchOr):
        return ast.BoolOp(ast.Or(), [_as_test(each, subject) for each in pattern.patterns])
    if isinstance(pattern, ast.MatchValue):
        return ast.Compare(subject, [ast.Eq()], [pattern.value])
    if isinstance(pattern, ast.MatchSingleton):
        return ast.Compare(subject, [ast.Is()], [ast.Constant(pattern.value)])
    if isinstance(pattern, ast.MatchAs) and not pattern.pattern:
        return ast.BoolOp(ast.Or(), [ast.NamedExpr(ast.Name(pattern.name or subject.id), subject), ast.Constant(True)])
    names = [getattr(each, "name", None) or getattr(each, "rest", None) for each in ast.walk(pattern)]
    unknown = ast.Await(subject)  # which is not followed
    return ast.BoolOp(ast.And(), [ast.NamedExpr(ast.Name(name), unknown) for name in (*names, "<matched>") if name])


def _call_decorated(py: Statements, inner: Any, doubt: Unknown, *args: Any, **kwargs: Any) -> Unknown:
    """A decorator such as `hydra.main` may call the function with any arguments, and return anything."""
    return doubt.but(parts=(py.perhaps(doubt, lambda: py.call_blindly(inner, doubt)),))


@lru_cache(maxsize=1024)
def _generator_nodes(statement: ast.stmt) -> set[type]:
    """The kinds of node in a function or in one of its statements, if that yields."""
    nodes: list[ast.AST] = list(ast.iter_child_nodes(statement))
    for node in nodes:
        if not isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    kinds = set(map(type, nodes))
    return kinds if kinds & {ast.Yield, ast.YieldFrom} else set()


_RUNNERS: dict[type, Callable[[Any, Any], Exit | None]] = {
    ast.Assign: Statements._assignment,
    ast.AnnAssign: Statements._annotated,
    ast.AugAssign: Statements._augmented,
    ast.Delete: Statements._delete,
    ast.Expr: Statements._expression,
    ast.If: Statements._if,
    ast.For: Statements._for,
    ast.While: Statements._while,
    ast.With: Statements._with,
    ast.Try: Statements._try,
    ast.Raise: Statements._raise,
    ast.Assert: Statements._assert,
    ast.FunctionDef: Statements._define,
    ast.ClassDef: Statements._class,
    ast.Match: Statements._match,
    ast.Return: lambda py, node: Exit(_RETURN, node.value and py.evaluate(node.value)),
    ast.Break: lambda py, node: Exit(_BREAK),
    ast.Continue: lambda py, node: Exit(_CONTINUE),
    ast.Pass: lambda py, node: None,
    **dict.fromkeys((ast.Global, ast.Nonlocal), Statements._declare),
    **dict.fromkeys((ast.Import, ast.ImportFrom), lambda py, node: py.run_import(node)),
}
