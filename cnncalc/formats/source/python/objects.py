"""Attributes, calls and the making of objects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from cnncalc.core.diagnostics import Fault, closest, suggest
from cnncalc.core.limits import MAX_CALL_DEPTH
from cnncalc.formats.source.python.iterators import Lazy, drained
from cnncalc.formats.source.python.methods import plain_attribute
from cnncalc.formats.source.python.state import State
from cnncalc.formats.source.python.values import (
    MISSING,
    Bound,
    Class,
    Descriptor,
    Function,
    Instance,
    Made,
    Needed,
    Raised,
    Refusal,
    Scope,
    Special,
    Unknown,
    contents,
    within,
    words,
)

# What Python's own operations raise on values that don't suit them.
PYTHON_ERRORS = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError, StopIteration)
# Methods of models and containers that leave what they are called on as it is.
READ_ONLY = words(
    "to cuda cpu train eval parameters named_parameters state_dict load_state_dict zero_grad compile fit "
    "fit_generator evaluate evaluate_generator predict predict_generator predict_classes predict_on_batch "
    "train_on_batch test_on_batch summary save save_weights load_weights get_weights set_weights count_params to_json "
    "trainable_variables trainable_weights metrics_names optimizer history export keys index count"
)
PRINTERS = ("__repr__", "__str__", "__format__", "extra_repr")


class Objects(State):
    def __init__(self) -> None:
        super().__init__()
        self._escaping: set[Function] = set()
        self.has_printers = False  # whether a class of the program's has one of `PRINTERS`
        self.fitted_in: set[Instance] = set()  # models that were made a part of one that is unknown

    def run_function(self, function: Function) -> Any:
        raise NotImplementedError

    def library(self, path: str) -> Any:
        raise NotImplementedError

    def attribute(self, value: Any, name: str) -> Any:
        found = self.find_attribute(value, name)
        if found is not MISSING:
            return self.spoiled.get(id(found), found)
        if isinstance(value, Instance) and value.state and not value.cls.site and name not in ("weight", "bias"):
            return self.unknown("is not followed").but(trusted=True)  # the framework's own layer may well have it
        if isinstance(value, Class) and value.framework and not value.site:
            return self.unknown("is not followed")
        owner = value.cls.name if isinstance(value, Instance) else getattr(value, "name", type(value).__name__)
        holders: tuple[Any, ...] = (value, *value.cls.order) if isinstance(value, Instance) else ()
        names = [key for each in holders for key in each.names if isinstance(key, str) and key[:1] != "_"]
        help = f"did you mean `{match}`?" if (match := closest(name, names)) else "set it first, or correct its name"
        if holders and (near := {"init", "_init_", "__int__", "__init"} & value.cls.names.keys()):
            help = help if "__init__" in value.cls.names else f"rename `{min(near)}` to `__init__`"
        failure = self.fail("AttributeError", f"{owner} has no attribute `{name}`", help)
        return failure.but(parts=holders[:1], is_method=True)

    def find_attribute(self, value: Any, name: str) -> Any:
        value = self.spoiled.get(id(value), value)
        if isinstance(value, Instance):
            found = value.names.get(name, MISSING)
            return self._inherited(value, name) if found is MISSING else found
        if isinstance(value, Unknown):
            if value.path:
                return self.library(f"{value.path}.{name}")
            if name == "requires_grad_":
                self._may_freeze(value)
            if not value.parts:
                return value
            return value.but(parts=(), trusted=True) if name in READ_ONLY else value.but(is_method=True)
        if isinstance(value, Special):
            return self.guarded(value.attribute, name)
        if isinstance(value, Class | Function) and name in ("__name__", "__qualname__"):
            return value.name
        if isinstance(value, Class):
            found = self.bound(value.find(name), None, value)
            return found if found is not MISSING or value.unknown_base is None else value.unknown_base.but(path="")
        if isinstance(value, Function) and name in value.names:
            return value.names[name]
        return plain_attribute(self, value, name)  # type: ignore[arg-type]

    def _inherited(self, value: Instance, name: str) -> Any:
        if (found := value.cls.find(name)) is not MISSING:
            return self.bound(found, value, value.cls)
        if name in ("__class__", "__dict__"):
            return value.cls if name == "__class__" else value.names
        if (base := value.cls.unknown_base) is not None:
            return base.but(path="", parts=() if base.trusted else (value,), is_method=True)
        if id(value.names) in self.spoiled:
            return self.spoiled[id(value.names)]
        if name.startswith("__") and name not in ("__call__", "__init__"):
            return self.unknown("is not followed").but(trusted=True)
        fallback = value.cls.find("__getattr__")
        return MISSING if fallback is MISSING else self.call(fallback, (value, name))

    def bound(self, member: Any, instance: Instance | None, cls: Class) -> Any:
        if type(member) is Descriptor:
            if member.kind == "property":
                return self.call(member.function, (instance,)) if instance else member
            return member.function if member.kind == "staticmethod" else Bound(member.function, (cls,))
        return Bound(member, (instance,)) if instance and type(member) in (Function, FunctionType) else member

    def set_attribute(self, target: Any, name: str, value: Any) -> None:
        if isinstance(target, Instance):
            member, hook = target.cls.find(name), target.cls.find("__setattr__")
            if type(member) is Descriptor and member.setter:
                self.call(member.setter, (target, value))
            elif hook is not MISSING:
                self.call(hook, (target, name, value))
            else:
                self.changing(target.names)[name] = value
        elif isinstance(target, Function) or (isinstance(target, Class) and target.site):
            self.changing(target.names)[name] = value
        elif isinstance(target, Special):
            self.guarded(target.set_attribute, name, value)
        elif isinstance(target, Class) or self._is_followed(target, name):
            help = "define a class or a function of your own instead"
            raise Refusal("unreadable-code", "this changes the framework itself", help, self.site.position)
        elif isinstance(target, Unknown):
            self.put_into(target, value)
            if name in ("requires_grad", "trainable"):
                self._may_freeze(target)

    def _is_followed(self, module: Any, name: str) -> bool:
        path = module.path if isinstance(module, Unknown) else ""
        return bool(path) and not isinstance(self.library(f"{path}.{name}"), Unknown)

    def _may_freeze(self, target: Unknown) -> None:
        """What a trusted call gives may still be a part of a model, as the parameters in an optimiser's groups are."""
        cause = self.unknown("may freeze weights in a way that is not followed")
        for holder in within(target, lambda each: each.reaches if isinstance(each, Unknown) else contents(each)):
            self.spend(1)
            if isinstance(holder, Instance) and holder.cls.framework:
                self.spoil(holder, cause)
            elif isinstance(holder, list | tuple):
                self.spoil(cause.but(parts=[each for each in holder if isinstance(each, Special)]), cause)

    def printed(self, values: Any) -> None:
        """The text has no bearing, but what the program's own `__repr__` changes has."""
        if not self.has_printers:
            return
        doubt, self.has_printers = self.unknown("may run a `__repr__` that changes it"), False  # once for each object
        try:
            for each in within(values):
                methods = [each.cls.find(name) for name in PRINTERS] if isinstance(each, Instance) else []
                for method in (method for method in methods if isinstance(method, Function)):
                    self.perhaps(doubt, partial(self.call_blindly, method, doubt, [each]))
        finally:
            self.has_printers = True

    def put_into(self, target: Unknown, value: Any) -> None:
        """An assignment to a part of something unknown. A model there is no longer one by itself."""
        self.spoil(target, self.unknown("changes an object that is not known"))
        if isinstance(value, Instance) and target.parts:
            self.fitted_in.add(value)
        elif isinstance(value, Instance) and not target.trusted:
            self.spoil(value, target)

    def call(self, callee: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None) -> Any:
        kwargs = kwargs or {}
        while type(callee) is Bound:
            args, kwargs = (*callee.args, *args), {**callee.kwargs, **kwargs} if callee.kwargs else kwargs
            callee = callee.function
        callee = self.spoiled.get(id(callee), callee)
        kind = type(callee)
        if kind is FunctionType:
            return self.guarded(callee, *args, **kwargs)
        if kind is Function:
            return self._call_function(callee, args, kwargs)
        if kind is Class:
            if (maker := callee.find("__new__")) is MISSING:
                return self.construct(callee, args, kwargs)
            return self.call(maker.function if type(maker) is Descriptor else maker, (callee, *args), kwargs)
        if kind is Unknown:
            return self.call_unknown(callee, [*args, *kwargs.values()])
        if kind is Instance and (method := self._inherited(callee, "__call__")) is not MISSING:
            return self.call(method, args, kwargs)
        if isinstance(callee, Special):
            return self.guarded(callee.operate, "call", args, kwargs)
        what = callee.cls.name if kind is Instance else kind.__name__
        return self.fail("TypeError", f"a {what} can't be called", "look for a stray comma or bracket where it is set")

    def guarded(self, native: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The result of one of cnncalc's own functions, which may find that it can't give one."""
        node, scope = self.node, self.scope
        try:
            return native(self, *args, **kwargs)
        except Needed as needed:
            return needed.unknown.but(path="", is_method=False)
        except (Refusal, Raised):
            raise
        except Fault as fault:
            self.node, self.scope = node, scope
            error = Raised("TypeError", "", fault.position, fault.help)
            error.rule, error.message = fault.rule, fault.message
            return self.failed(error)
        except PYTHON_ERRORS:
            self.node, self.scope = node, scope
            return self.call_unknown(self.unknown("has arguments that cnncalc can't follow"), [*args, *kwargs.values()])

    def call_unknown(self, callee: Unknown, arguments: Sequence[Any]) -> Unknown:
        """Unless it is trusted, it may change all that it is given. Functions that it is given may be called."""
        self.unknown_calls += 1
        result = self.unknown(callee.why) if callee.path else callee.but(is_method=False, parts=())
        result.trusted = callee.trusted
        if callee.trusted:
            result.reaches = (callee.reaches, arguments)
            self.printed(arguments)
        else:
            why = callee.why if callee.path else "is not followed"
            change = self.unknown(f"may change what it is given, and {why}")
            given = [*arguments, *(callee.parts if callee.is_method else ())]
            self.spoil(given, change.but(fault=callee.fault), deep=True)
            reached = within(given)
            result.parts = [each for each in reached if isinstance(each, Instance)]
            self.fitted_in.update(each for each in arguments if callee.is_method and isinstance(each, Instance))
            for part in [part for each in reached if isinstance(each, (list, tuple, dict)) for part in contents(each)]:
                if isinstance(part, Special):
                    part.given_away(self, result)  # type: ignore[arg-type]
        for each in arguments:
            if isinstance(each, Lazy) and callee.trusted:
                each.given_away(self, result)
            elif isinstance(each, Function) and each not in self._escaping:
                self._escaping.add(each)
                self.perhaps(result, partial(self.call_blindly, each, result))
        return result

    def call_blindly(self, callee: Any, unknown: Unknown, known: Sequence[Any] = ()) -> Any:
        """With arguments of which not even the number is known."""
        if type(callee) is Bound:
            return self.call_blindly(callee.function, unknown, (*callee.args, *known))
        if isinstance(callee, Class):
            made = Instance(callee, (*self.calls, Made(self.site, callee)))
            self.announce(made)
            self.spoil(made, unknown)
            self.spoiled[id(made)].parts = (made, *known, *unknown.parts)
            return self.current(made)
        if not isinstance(callee, Function):
            return self.call_unknown(callee if isinstance(callee, Unknown) else unknown, known)
        scope, rest = self._scope_of(callee), (callee.node.args.vararg, callee.node.args.kwarg)
        scope.names.update(dict.fromkeys([*callee.parameters, *(each.arg for each in rest if each)], unknown))
        scope.names.update(zip(callee.positional, known, strict=False))
        result = self._enter(callee, scope)
        return self.perhaps(unknown, lambda: drained(result)) if isinstance(result, Lazy) else result

    def announce(self, instance: Instance) -> None:
        """Called for each new object."""

    def construct(self, cls: Class, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        outer, is_model = self.calls, bool(cls.framework)
        self.calls = (*outer, Made(self.site, cls))
        instance = Instance(cls, self.calls)
        self.new(instance.names)
        self.announce(instance)
        self.strict += is_model
        try:
            has_init = cls.unknown_base is not None or cls.find("__init__") is not MISSING
            result = self.call(self._inherited(instance, "__init__"), args, kwargs) if has_init else None
            if isinstance(result, Unknown) and not (result.trusted and not is_model):
                self.spoil(instance, result)
        except Raised as error:
            if not is_model or self.strict > 1:
                raise
            self.spoil(instance, Unknown("fails", instance.calls[-1].site).but(fault=error))
        finally:
            self.calls, self.strict = outer, self.strict - is_model
        return self.spoiled.get(id(instance), instance)

    def _scope_of(self, function: Function) -> Scope:
        scope = Scope(function.code, function.scope, function)
        self.new(scope.names)
        return scope

    def _call_function(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        scope, declared, count = self._scope_of(function), function.node.args, len(function.positional)
        names, extra = scope.names, {}
        names.update(zip(function.positional, args, strict=False))
        if declared.vararg:
            names[declared.vararg.arg] = tuple(args[count:])
        elif len(args) > count:
            own = bool(function.owner)
            return self._misused(scope, f"takes {count - own} arguments by position, but gets {len(args) - own}")
        for name, value in kwargs.items():
            if name in function.parameters and name not in names:
                names[name] = value
            elif name in function.parameters:
                return self._misused(scope, f"gets `{name}` twice")
            elif declared.kwarg:
                extra[name] = value
            else:
                help = suggest(name, function.parameters, "arguments")
                return self._misused(scope, f"has no argument `{name}`", help)
        if declared.kwarg:
            names[declared.kwarg.arg] = self.new(extra)
        for name in function.parameters:
            if name not in names:
                if name not in function.defaults:
                    return self._misused(scope, f"needs `{name}`", "give it that argument")
                names[name] = function.defaults[name]
        return self._enter(function, scope)

    def _misused(self, scope: Scope, message: str, help: str = "") -> Unknown:
        function = scope.function
        assert function
        if not function.code.file.path and not message.startswith("needs"):  # a stand-in has only the usual arguments
            return self.call_unknown(self.unknown("has an argument that is not followed"), [*scope.names.values()])
        label = function.owner.name if function.owner and function.name == "__init__" else function.name
        return self.fail("TypeError", f"{label} {message}", help)

    def _enter(self, function: Function, scope: Scope) -> Any:
        outer = self.scope, self.node, self.calls
        if self.doubt is not None and any(each.callee is function for each in self.calls):
            given = [*scope.names.values()]
            if any(isinstance(each, Unknown) for each in given):  # nothing would end the recursion
                return self.call_unknown(self.unknown("calls itself on an unknown value"), given)
        if len(self.calls) > MAX_CALL_DEPTH:
            raise self.too_deep()
        self.calls, self.scope = (*self.calls, Made(self.site, function)), scope
        try:
            return self.run_function(function)
        finally:
            self.scope, self.node, self.calls = outer
