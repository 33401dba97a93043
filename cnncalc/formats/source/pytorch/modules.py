"""`nn.Module` and its containers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from cnncalc.formats.importer import Const
from cnncalc.formats.source.python.builtins import first, nothing, untracked
from cnncalc.formats.source.python.standard import ATTRIBUTE_DICT
from cnncalc.formats.source.python.values import (
    MISSING,
    Class,
    Function,
    Instance,
    Native,
    Needed,
    Stream,
    Unknown,
    is_property,
)
from cnncalc.formats.source.pytorch.dtypes import DTYPES
from cnncalc.formats.source.pytorch.tensors import Value, converted_to, stored

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter


def is_module(value: Any) -> bool:
    return type(value) is Instance and MODULE in value.cls.order


def members(module: Instance) -> list[tuple[str, Any]]:
    """Its submodules, and the unknown values that may be some."""
    if {Instance, Unknown}.isdisjoint(map(type, module.names.values())):  # as in most layers, which have many settings
        return []
    return [(name, each) for name, each in module.names.items() if type(each) is Unknown or is_module(each)]


def named_modules(module: Instance, prefix: str = "") -> list[tuple[str, Instance]]:
    found, waiting = dict[Instance, str](), [(prefix, module)]
    while waiting:
        path, each = waiting.pop()
        if type(each) is Instance and each not in found:
            found[each] = path
            waiting += [(f"{path}.{name}" if path else name, inner) for name, inner in members(each)[::-1]]
    return [(path, each) for each, path in found.items()]


def named_arrays(modules: Iterable[tuple[str, Instance]], role: str = "") -> list[tuple[str, Value]]:
    found: dict[Value, str] = {}
    for path, each in modules:
        for name, value in each.names.items():
            if type(value) is Value and value.role and role in ("", value.role):
                found.setdefault(value, f"{path}.{name}" if path else name)
    return [(path, value) for value, path in found.items()]


def _children(module: Instance) -> list[tuple[str, Any]]:
    """An unknown attribute leaves their number in doubt, unless it can't be a module."""
    found = {id(each): (name, each) for name, each in members(module)[::-1]}
    for _, each in found.values():
        if isinstance(each, Unknown) and not each.trusted:
            raise Needed(each.but(parts=(module,)))
    return [pair for pair in members(module) if found[id(pair[1])][0] == pair[0] and is_module(pair[1])]


def _listing(find: Any, is_named: bool) -> Native:
    def listed(py: Interpreter, module: Instance, *, recurse: bool = True, prefix: str = "") -> Stream:
        pairs = [(f"{prefix}.{name}".strip("."), each) for name, each in find(module) if recurse or "." not in name]
        py.spend(len(pairs))
        return py.new(Stream(pairs if is_named else [each for _, each in pairs]))

    return listed


def initialise(py: Interpreter, module: Instance) -> None:
    py.changing(module.names)["training"] = True


def set_member(py: Interpreter, module: Instance, name: str, value: Any) -> Any:
    if "training" not in module.names and (is_module(value) or (isinstance(value, Value) and value.role)):
        message = "a layer is assigned before `Module.__init__` is called"
        return py.fail("AttributeError", message, "call `super().__init__()` first")
    if isinstance(name, Unknown):
        return py.spoil(module, name)
    old, names = module.names.get(name), py.changing(module.names)
    role = old.role if isinstance(old, Value) and isinstance(value, Value) and not value.role else ""
    if role == "param":
        message = f"a plain tensor is assigned to the parameter `{name}`"
        help = f"put `nn.Parameter(…)` round it, or assign it to `{name}.data`"
        return py.spoil(module, py.fail("TypeError", message, help))
    if role == "buffer" and isinstance(value.operand, Const):
        value = old if "pass" in py.frameworks else stored(py, value, role)
    elif is_module(value) and not is_module(old) and not isinstance(old, Unknown):
        names.pop(name, None)  # it takes its place among the submodules now
    names[str.__str__(name)] = value
    return None


def _register_buffer(py: Interpreter, module: Instance, name: str, tensor: Any, persistent: bool = True) -> Any:
    is_new = isinstance(tensor, Value) and tensor.role != "buffer"
    return set_member(py, module, name, py.guarded(stored, tensor, "buffer") if is_new else tensor)


def _call(py: Interpreter, module: Instance, /, *args: Any, **kwargs: Any) -> Any:
    if run := py.frameworks.get("pass"):
        return run.visit(module, args, kwargs)
    if not all(isinstance(each, Value) for each in args[:1]) or py.doubt is not None:
        return untracked(py)
    if args and not py.strict:
        note_example(py, module, [each.dims(py)[1:] for each in args if isinstance(each, Value)])
    return forward(py, module, args, kwargs)


def note_example(py: Interpreter, module: Instance, shapes: list[Any]) -> None:
    """The sizes that the program itself tries its model on are its default input."""
    py.frameworks.setdefault("examples", {}).setdefault(module, shapes)


def forward(py: Interpreter, module: Instance, args: Any, kwargs: Any) -> Any:
    for hook in py.listed(module.names["_forward_pre_hooks"]) if "_forward_pre_hooks" in module.names else ():
        if (changed := py.call(hook, (module, tuple(args)))) is not None:
            args = changed if isinstance(changed, tuple) else (changed,)
    result = py.call(py.attribute(module, "forward"), args, kwargs)
    for hook in py.listed(module.names["_forward_hooks"]) if "_forward_hooks" in module.names else ():
        result = result if (changed := py.call(hook, (module, tuple(args), result))) is None else changed
    return result


def _hook(kind: str) -> Native:
    def register(py: Interpreter, module: Instance, hook: Any) -> Any:
        hooks = py.changing(module.names).setdefault(kind, py.new([]))
        py.changing(py.known(hooks)).append(hook)
        return Instance(ATTRIBUTE_DICT, (), {"remove": lambda py: py.changing(hooks).remove(hook)})

    return register


def _train(py: Interpreter, module: Instance, mode: Any = True) -> Instance:
    """Only a pass has a mode, which its `Overrides` set."""
    if "pass" in py.frameworks:
        py.spend(3)
        py.changing(module.names)["training"] = mode
        for _, child in members(module):
            if is_module(child):
                method = child.cls.find("train")
                _train(py, child, mode) if method is _train else py.call(method, (child, mode))
    return module


def _to(py: Interpreter, module: Instance, *args: Any, **kwargs: Any) -> Any:
    try:
        dtype = converted_to(py, *args, **kwargs)
        if dtype and "float" not in dtype:
            raise Needed(py.fail("TypeError", f"a module can't be converted to {dtype}", "use `--dtype` instead"))
        for _, value in named_arrays(named_modules(module)) if dtype else ():
            if "float" in value.operand.dtype:
                value.become(py, value.operand._replace(dtype=dtype))
    except Needed as needed:
        py.spoil(module, needed.unknown)
    return py.current(module)


def likely_dtype(arrays: Iterable[tuple[str, Value]]) -> str:
    """What a module's input likely needs: float32, if any weight is."""
    dtypes = [getattr(value.names["operand"], "dtype", "") for _, value in arrays if value.role == "param"]
    return min((each for each in dtypes if "float" in each), key=lambda each: each != "float32", default="float32")


def _set_gradients(py: Interpreter, module: Instance, requires_grad: Any = True) -> Instance:
    for _, value in named_arrays(named_modules(module), "param"):
        value.set_attribute(py, "requires_grad", requires_grad)
    return module


def _apply(py: Interpreter, module: Instance, function: Any) -> Instance:
    py.spend(3)
    for _, child in members(module):
        if is_module(child):
            _apply(py, child, function)
    py.call(function, (module,))
    return module


def _submodule(py: Interpreter, module: Any, target: str) -> Any:
    for name in target.split(".") if target else ():
        module = py.attribute(module, name)
    return module


def _fallback(py: Interpreter, module: Instance, name: str) -> Any:
    """`DataParallel` is read as the module inside it."""
    if name == "module" and module in py.frameworks.get("wrapped", ()):
        return module
    is_theirs = re.fullmatch(r"(register)?_.*(hooks?|parameters|buffers|apply|dict)|to_empty|set_submodule|xpu", name)
    return py.unknown("is not followed").but(parts=(module,), is_method=True) if is_theirs else MISSING


def _no_forward(py: Interpreter, module: Instance, *_: Any, **__: Any) -> Any:
    help = "check that method's name and its indenting"
    return py.fail("NotImplementedError", f"{module.cls.name} has no `forward`", help)


def _check_overrides(py: Interpreter, cls: Class) -> None:
    """PyTorch's own code would call these, and its stand-ins here do not."""
    hooks = {"_call_impl", "_wrapped_call_impl", "__getattribute__", "_output_padding", "permute_hidden"}
    if not isinstance(cls.find("forward"), Function):  # that of a Sequential goes through itself
        hooks.add("__iter__")
    for name in cls.names.keys() & hooks:
        cls.names["__call__"] = py.unknown(f"has its own `{name}`, which is not followed")


_FLOATS = ("float", "half", "double", "bfloat16")
_LISTS: dict[str, Any] = {
    "modules": named_modules,
    "children": _children,
    "parameters": lambda module: named_arrays(named_modules(module), "param"),
    "buffers": lambda module: named_arrays(named_modules(module), "buffer"),
}
MODULE = Class(
    "Module",
    (),
    {
        "__init__": initialise,
        "__init_subclass__": _check_overrides,
        "__call__": _call,
        "__getattr__": _fallback,
        "forward": _no_forward,
        "__setattr__": set_member,
        **dict.fromkeys(
            ("add_module", "register_module"), lambda py, own, name, module: set_member(py, own, name, module)
        ),
        "register_parameter": lambda py, own, name, param: set_member(py, own, name, param),
        "register_buffer": _register_buffer,
        "register_forward_hook": _hook("_forward_hooks"),
        "register_forward_pre_hook": _hook("_forward_pre_hooks"),
        **{name: _listing(find, False) for name, find in _LISTS.items()},
        **{f"named_{name}": _listing(find, True) for name, find in _LISTS.items()},
        **dict.fromkeys(("get_submodule", "get_parameter", "get_buffer"), _submodule),
        "train": _train,
        "eval": lambda py, module: py.call(py.attribute(module, "train"), (False,)),
        "to": _to,
        "type": lambda py, module, dst_type: _to(py, module, dtype=dst_type),
        **{name: lambda py, module, dtype=DTYPES[name]: _to(py, module, dtype) for name in _FLOATS},
        **dict.fromkeys(("cuda", "cpu", "share_memory", "compile"), first),
        **dict.fromkeys(("zero_grad", "reset_parameters", "flatten_parameters", "reset_running_stats"), nothing),
        **dict.fromkeys(
            ("state_dict", "load_state_dict", "register_backward_hook", "register_full_backward_hook"), untracked
        ),
        "requires_grad_": _set_gradients,
        "apply": _apply,
    },
)
MODULE.framework = "pytorch"


def _save_hyperparameters(py: Interpreter, module: Instance, *chosen: Any, ignore: Any = (), **_: Any) -> None:
    function, scope = py.scope.function, py.scope
    assert function
    given = {name: scope.names[name] for name in function.parameters[1:]}
    given |= scope.names[function.node.args.kwarg.arg] if function.node.args.kwarg else {}
    if chosen and not isinstance(chosen[0], str):
        given = chosen[0].names if isinstance(chosen[0], Instance) else chosen[0]
    py.changing(module.names)["hparams"] = py.call(ATTRIBUTE_DICT, (given,))


LIGHTNING = Class(
    "LightningModule",
    [MODULE],
    {
        "save_hyperparameters": _save_hyperparameters,
        **dict.fromkeys(("log", "log_dict", "print"), nothing),
        **dict.fromkeys(("device", "logger", "trainer", "current_epoch", "global_step"), is_property(untracked)),
        "dtype": is_property(lambda py, module: DTYPES[likely_dtype(_LISTS["parameters"](module))]),
        "freeze": lambda py, module: _set_gradients(py, module, False),
        "unfreeze": _set_gradients,
    },
)
