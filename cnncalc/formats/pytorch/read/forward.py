"""Runs a module's forward pass under the tracer, and leaves the module as it was."""

from __future__ import annotations

import io
import sys
import warnings
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any

import torch
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from cnncalc.core.shape import Shape
from cnncalc.formats.pytorch.read.trace import Failure, Trace, Value, Visit
from cnncalc.formats.pytorch.read.tracer import Tracer

_READ_DATA = (torch.Tensor.numpy, torch.Tensor.tolist, torch.Tensor.__array__, torch.Tensor.__dlpack__)


def trace(
    module: torch.nn.Module,
    inputs: Mapping[str, Shape],
    batch: int,
    known: Container[str],
    stop: torch.nn.Module | None = None,
) -> Trace:
    """One pass in evaluation mode, which fails on reaching `stop`.

    `inputs` are named after `forward`'s parameters. The `known` operators stay whole.
    """
    example = example_weight(module)
    arriving: dict[Visit, tuple[Shape, ...]] = {}
    outputs: list[Value] = []
    failure = None
    # Below that level of dispatch, views of the weights and their version counters are not kept track of.
    with _restored(module), _quiet(), torch.inference_mode(), torch._C._AutoDispatchBelowADInplaceOrView():
        tracer = Tracer(module, batch, known, torch.device("cpu") if example.is_meta else example.device)
        _follow_calls(module, tracer, arriving, stop)
        tensors = {name: tracer.input((batch, *shape), example.dtype) for name, shape in inputs.items()}
        values = {name: tracer.value(tensor) for name, tensor in tensors.items()}
        try:
            with _Functions(tracer), tracer:
                returned = _call(module, tensors)
            outputs = [tracer.value(tensor) for tensor in _tensors_in(returned)]
        except (Exception, SystemExit) as error:
            operation = tracer.failed[1] if tracer.failed and tracer.failed[0] is error else None
            failure = Failure(error, tracer.visits[-1], arriving.get(tracer.visits[-1], ()), operation)
    if tracer.refusal:
        failure = Failure(*tracer.refusal, (), None)
    return Trace(batch, values, tracer.operations, outputs, failure, tracer.constant_work)


def example_weight(module: torch.nn.Module) -> torch.Tensor:
    """A tensor with the dtype and device that the module's input needs."""
    return next((weight for weight in module.parameters() if weight.is_floating_point()), torch.empty(0))


def forward_parameters(module: torch.nn.Module) -> dict[str, Any]:
    from inspect import signature

    try:
        return dict(signature(module.forward).parameters)
    except (TypeError, ValueError):  # compiled code
        return {}


def _call(module: torch.nn.Module, tensors: dict[str, torch.Tensor]) -> Any:
    """By position as far as possible, since that is all that hooks see."""
    named, positional = dict(tensors), []
    parameters = forward_parameters(module)
    if not named.keys() <= parameters.keys():
        return module(*named.values())
    for name, parameter in parameters.items():
        if name not in named or parameter.kind == parameter.KEYWORD_ONLY:
            break
        positional.append(named.pop(name))
    return module(*positional, **named)


class _Functions(TorchFunctionMode):
    """Sees the calls that reach no single operator. While it is active, attention also takes its plain path."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer = tracer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # `.data` goes round the tracer, so a module could change its weights through it.
        if func == torch.Tensor.data.__get__:
            return args[0].detach()
        if func == torch.Tensor.data.__set__:
            slot = self.tracer.slots[args[0]]
            return slot.write(self.tracer.value(args[1])) if slot.writable else None
        if func is torch.nn.functional.local_response_norm or func in _READ_DATA:
            with _disable_current_modes():
                if self.tracer.value(args[0]).live:
                    if func in _READ_DATA:
                        raise self.tracer.refuse_branching()
                    sizes = dict(zip(["size"], args[1:], strict=False))
                    return self.tracer.record_pointwise("local_response_norm", args[0], **sizes, **kwargs)
        return func(*args, **(kwargs or {}))


def _follow_calls(
    module: torch.nn.Module, tracer: Tracer, arriving: dict[Visit, tuple[Shape, ...]], stop: object
) -> None:
    paths = {id(inner): path for path, inner in module.named_modules()}

    def enter(inner: torch.nn.Module, arguments: tuple[Any, ...]) -> None:
        tracer.visits.append(Visit(paths[id(inner)], inner))
        arriving[tracer.visits[-1]] = tuple(tuple(tensor.shape) for tensor in _tensors_in(list(arguments)))
        if inner is stop:
            raise SystemExit
        if isinstance(inner, torch.nn.modules.lazy.LazyModuleMixin) and inner.has_uninitialized_params():
            with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.random.fork_rng([]):
                inner.initialize_parameters(*arguments)

    def leave(inner: torch.nn.Module, *_: Any) -> None:
        while tracer.visits.pop().module is not inner:  # skips the calls whose exceptions were caught
            pass

    for inner in module.modules():
        inner.training = False
        if not isinstance(inner, torch.jit.ScriptModule):
            inner.register_forward_pre_hook(enter, prepend=True)
            inner.register_forward_hook(leave)


@contextmanager
def _restored(module: torch.nn.Module) -> Iterator[None]:
    """Undoes our hooks and whatever `forward` stores on its modules. The tracer keeps their tensors from changing."""
    modes = [(inner, inner.training, type(inner)) for inner in module.modules()]
    containers = [
        (container, container.copy())
        for inner, *_ in modes
        for container in (vars(inner), *vars(inner).values())
        if isinstance(container, dict | list | set)
    ]
    try:
        # A lazy module takes its sizes from its first input, for good, so it is given other arrays to settle.
        for arrays in (each for inner in module.modules() for each in (inner._parameters, inner._buffers)):
            for name in [name for name, array in arrays.items() if is_lazy(array)]:
                arrays[name] = type(arrays[name])()
        yield
    finally:
        for container, content in containers:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(content)
        for inner, training, kind in modes:
            if type(inner) is not kind:
                inner.__class__ = kind
            if inner.training != training:  # a scripted module keeps it elsewhere
                inner.training = training


@contextmanager
def _quiet() -> Iterator[None]:
    """A pass may be run hundreds of times, with a batch that the user never chose; what it prints would mislead."""
    # A compiled module must run its own code; the compiler is left unimported unless the user's code brought it in.
    eager = torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(), eager:
        warnings.simplefilter("ignore")
        yield


def _tensors_in(returned: object) -> Iterator[torch.Tensor]:
    """The tensors in nested sequences, mappings and dataclasses."""
    waiting, seen = [returned], set()
    while waiting:
        item = waiting.pop()
        if isinstance(item, torch.Tensor):
            yield item
        elif id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, Mapping):
                waiting += reversed(list(item.values()))
            elif isinstance(item, list | tuple):
                waiting += reversed(item)
            elif hasattr(item, "__dataclass_fields__"):
                waiting += [getattr(item, field) for field in reversed(item.__dataclass_fields__)]
