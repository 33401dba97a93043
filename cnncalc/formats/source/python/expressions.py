"""Works out expressions."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from cnncalc.formats.source.python.iterators import Lazy, drained, until_unknown
from cnncalc.formats.source.python.operators import Operators
from cnncalc.formats.source.python.values import MISSING, Function, Needed, Scope, Unknown

OPERATOR_NAMES: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class Expressions(Operators):
    replaced: Mapping[ast.AST, ast.expr]  # the changes of a fix that is being tried

    def assign(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def undefined(self, name: str) -> Any:
        raise NotImplementedError

    def apply(self, node: ast.Call, callee: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def evaluate(self, node: ast.expr) -> Any:
        self.steps += 1
        if node in self.replaced:
            node = self.replaced[node]
        if type(node) is ast.Name:  # half of all nodes, so they are spared a call
            name, scope = node.id, self.scope
            while name not in scope.names and scope.parent:
                scope = scope.parent
            if name in scope.names:
                return self.spoiled.get(id(value := scope.names[name]), value)
            self.node = node
            return self.undefined(name)
        return (_EVALUATORS.get(type(node)) or Expressions._unfollowed)(self, node)

    def _unfollowed(self, node: ast.expr) -> Any:
        self.node = node
        return self.unknown("is not followed")

    def _attribute(self, node: ast.Attribute) -> Any:
        value = self.evaluate(node.value)
        self.node = node
        return self.attribute(value, node.attr)

    def _subscript(self, node: ast.Subscript) -> Any:
        value, key = self.evaluate(node.value), self.evaluate(node.slice)
        self.node = node
        return self.item(value, key)

    def _slice(self, node: ast.Slice) -> slice:
        return slice(*(each and self.evaluate(each) for each in (node.lower, node.upper, node.step)))

    def _spread(self, nodes: Sequence[ast.expr]) -> tuple[list[Any], Unknown | None]:
        """The values, up to a starred one that is unknown."""
        values: list[Any] = []
        for node in nodes:
            if type(node) is not ast.Starred:
                values.append(self.evaluate(node))
                continue
            entries = self.entries(self.evaluate(node.value))
            if isinstance(entries, Unknown):
                later = nodes[nodes.index(node) + 1 :]
                rest = [self.evaluate(each.value if type(each) is ast.Starred else each) for each in later]
                return values, entries.but(parts=(*entries.parts, values, rest))
            self.allow(len(values) + len(entries))
            values += entries
        return values, None

    def _collection(self, node: ast.List | ast.Tuple | ast.Set) -> Any:
        values, unknown = self._spread(node.elts)
        if unknown is not None:
            return unknown
        if type(node) is ast.Set:
            return self._set_of(values)
        return self.new(values) if type(node) is ast.List else tuple(values)

    def _set_of(self, values: list[Any]) -> Any:
        return self.new(self.applied(lambda: set(self.known(values))))

    def _dict(self, node: ast.Dict) -> Any:
        pairs: list[tuple[Any, Any]] = []
        for key, entry in zip(node.keys, node.values, strict=True):
            if key:
                pairs.append((self.evaluate(key), self.evaluate(entry)))
            elif isinstance(mapping := self.mapping(self.evaluate(entry)), Unknown):
                return mapping
            else:
                pairs += mapping.items()
        return self.dict_of(pairs)

    def dict_of(self, pairs: Sequence[Any]) -> Any:
        self.allow(len(pairs))
        return self.new(self.applied(lambda: {self.known(key): value for key, value in pairs}))

    def mapping(self, value: Any) -> Any:
        """A dict for what follows `**`, or an unknown."""
        if isinstance(value, dict | Unknown):
            return value
        keys = self.entries(self.call(self.attribute(value, "keys")))
        return keys if isinstance(keys, Unknown) else self.dict_of([(key, self.item(value, key)) for key in keys])

    def _call(self, node: ast.Call) -> Any:
        callee = self.evaluate(node.func)
        args, unknown = self._spread(node.args)
        kwargs = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg:
                kwargs[keyword.arg] = value
            elif isinstance(value := self.mapping(value), Unknown):
                unknown = value
            else:
                kwargs.update({str(key): entry for key, entry in value.items()})
        self.node = node
        self.spend(1)
        if unknown is not None:
            return self.call_blindly(callee, unknown.but(parts=(*unknown.parts, kwargs)), args)
        return self.apply(node, callee, args, kwargs)

    def _binary(self, node: ast.BinOp) -> Any:
        left, right = self.evaluate(node.left), self.evaluate(node.right)
        self.node = node
        return self.binary(OPERATOR_NAMES[type(node.op)], left, right)

    def _unary(self, node: ast.UnaryOp) -> Any:
        value = self.evaluate(node.operand)
        self.node = node
        if type(node.op) is ast.Not:
            return self.negated(value)
        name = OPERATOR_NAMES[type(node.op)]
        if isinstance(value, Unknown):
            return value
        result = self.special(value, name)
        return self.applied(getattr(operator, name), value) if result is MISSING else result

    def negated(self, value: Any) -> Any:
        truth = self.truth(value)
        return truth if isinstance(truth, Unknown) else not truth

    def _compare(self, node: ast.Compare) -> Any:
        left = self.evaluate(node.left)
        for op, each in zip(node.ops, node.comparators, strict=True):
            right = self.evaluate(each)
            self.node, kind = node, type(op)
            if kind in OPERATOR_NAMES:
                result = self.binary(OPERATOR_NAMES[kind], left, right)
            else:
                result = self.is_same(left, right) if kind in (ast.Is, ast.IsNot) else self.contains(right, left)
                result = self.negated(result) if kind in (ast.IsNot, ast.NotIn) else result
            if result is not True:
                break
            left = right
        return result

    def _boolean(self, node: ast.BoolOp, start: int = 0) -> Any:
        for at in range(start, len(node.values) - 1):
            value = self.evaluate(node.values[at])
            truth = self.truth(value)
            if isinstance(truth, Unknown):
                rest = self.perhaps(truth, partial(self._boolean, node, at + 1))
                return truth.but(path="", parts=(*truth.parts, rest))
            if truth == (type(node.op) is ast.Or):
                return value
        return self.evaluate(node.values[-1])

    def test(self, node: ast.expr) -> Any:
        """True, False or an unknown. `unknown and False` is false, though its value is not known."""
        if type(node) is not ast.BoolOp:
            value = self.evaluate(node)
            self.node = node
            return self.truth(value)
        decisive, doubt = type(node.op) is ast.Or, None
        for each in node.values:
            truth = self.test(each) if doubt is None else self.perhaps(doubt, partial(self.test, each))
            if truth is decisive:
                return truth
            doubt = truth if doubt is None and isinstance(truth, Unknown) else doubt
        return (not decisive) if doubt is None else doubt

    def _conditional(self, node: ast.IfExp) -> Any:
        truth = self.test(node.test)
        if not isinstance(truth, Unknown):
            return self.evaluate(node.body if truth else node.orelse)
        values = self.either(truth, partial(self.evaluate, node.body), partial(self.evaluate, node.orelse))
        return self.one_of(values, truth)

    def function(self, node: ast.FunctionDef | ast.Lambda) -> Function:
        declared = node.args
        positional = [*declared.posonlyargs, *declared.args]
        pairs = [
            *zip(positional[::-1], declared.defaults[::-1], strict=False),
            *zip(declared.kwonlyargs, declared.kw_defaults, strict=True),
        ]
        function = Function(node, self.scope, {each.arg: self.evaluate(value) for each, value in pairs if value})
        if self.scope.kind == "class" and self.scope.parent:  # a class's own names are not seen from its methods
            function.scope = self.scope.parent
        return function

    def _comprehension(self, node: _Comprehension) -> Any:
        scope = Scope(self.scope.code, self.scope, self.scope.function, "comprehension")
        self.new(scope.names)
        source = self.iterate(self.evaluate(node.generators[0].iter))
        produced = Lazy(self, self._produced(node, node.generators, source), scope)
        if type(node) is ast.GeneratorExp:
            return produced
        results = self.entries(produced)
        if type(node) is ast.ListComp or isinstance(results, Unknown):
            return results
        return self.dict_of(results) if type(node) is ast.DictComp else self._set_of(results)

    def _produced(self, node: Any, loops: Sequence[ast.comprehension], source: Iterator[Any]) -> Iterator[Any]:
        """From the first unknown on, the turns are still followed, for what they make and change."""
        doubt: Unknown | None = None
        perhaps_made = []

        def inner() -> Iterator[Any]:
            if loops[1:]:
                yield from self._produced(node, loops[1:], self.iterate(self.evaluate(loops[1].iter)))
            elif type(node) is ast.DictComp:
                yield self.evaluate(node.key), self.evaluate(node.value)
            else:
                yield self.evaluate(node.elt)

        for entry, is_the_rest in until_unknown(source):
            self.spend(1)
            self.assign(loops[0].target, entry)
            truth = next((each for each in map(self.test, loops[0].ifs) if each is not True), True)
            doubt = entry if is_the_rest else truth if isinstance(truth, Unknown) else doubt
            if doubt is not None:
                perhaps_made.append(self.perhaps(doubt, lambda: drained(inner())))
            elif truth:
                try:
                    yield from inner()
                except Needed as needed:
                    doubt = needed.unknown
        if doubt is not None:
            raise Needed(doubt.but(parts=(*doubt.parts, perhaps_made)))

    def _joined(self, node: ast.JoinedStr) -> Any:
        parts = [self.evaluate(each) for each in node.values]
        if (unknown := next((each for each in parts if isinstance(each, Unknown)), None)) is not None:
            return unknown
        self.allow(sum(map(len, parts)))
        return "".join(parts)

    def _formatted(self, node: ast.FormattedValue) -> Any:
        at = self.node  # before Python 3.12, the nodes in an f-string have no true positions
        value, form = self.evaluate(node.value), self.evaluate(node.format_spec) if node.format_spec else ""
        self.node = at
        try:
            template = "{" + (f"!{chr(node.conversion)}" if node.conversion > 0 else "") + f":{self.known(form)}}}"
            self.check_format(template, value)
        except Needed as needed:
            return needed.unknown.but(path="")
        return self.applied(template.format, value)

    def _named(self, node: ast.NamedExpr) -> Any:
        value, inner = self.evaluate(node.value), self.scope
        while self.scope.kind == "comprehension" and self.scope.parent:
            self.scope = self.scope.parent
        self.assign(node.target, value)
        self.scope = inner
        return value

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> Any:
        """In a part of a generator that is followed only for what it makes and changes."""
        if isinstance(value := node.value and self.evaluate(node.value), Lazy):
            drained(value)
        return self._unfollowed(node)


_EVALUATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Constant: lambda _, node: node.value,
    ast.Attribute: Expressions._attribute,
    ast.Subscript: Expressions._subscript,
    ast.Slice: Expressions._slice,
    ast.Call: Expressions._call,
    ast.BinOp: Expressions._binary,
    ast.UnaryOp: Expressions._unary,
    ast.Compare: Expressions._compare,
    ast.BoolOp: Expressions._boolean,
    ast.IfExp: Expressions._conditional,
    ast.Dict: Expressions._dict,
    ast.Lambda: Expressions.function,
    ast.JoinedStr: Expressions._joined,
    ast.FormattedValue: Expressions._formatted,
    ast.NamedExpr: Expressions._named,
    **dict.fromkeys((ast.Yield, ast.YieldFrom), Expressions._yield),
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), Expressions._collection),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), Expressions._comprehension),
}
