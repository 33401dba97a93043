"""Runs a module's forward pass under the tracer, and leaves everything as it was."""

from __future__ import annotations

import io
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from functools import partial
from typing import Any

import torch
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import _disable_current_modes

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.formats.importer import Const, Operand
from cnncalc.formats.pytorch.read.forward_pass import ForwardPass
from cnncalc.formats.pytorch.trace.functions import PACKS, Functions, autocast_noted, legacy_types_on_cpu
from cnncalc.formats.pytorch.trace.inputs import Example, Input, by_name, tensors_within
from cnncalc.formats.pytorch.trace.places import Places
from cnncalc.formats.pytorch.trace.state import replaced, restored, seeded
from cnncalc.formats.pytorch.trace.tensors import dtype_name
from cnncalc.formats.pytorch.trace.tracer import OTHER_DRAWS, Tracer
from cnncalc.formats.pytorch.trace.user_code import describe
from cnncalc.graph import Array, Origin

_OTHER_ARGUMENTS = (
    "check that `--input` is a size that the module was written for, channels first and without the batch; "
    "if `forward` takes more than tensors, name a function that returns `(module, args)` with examples"
)
_GIVE_MORE = (torch.nn.MultiheadAttention, torch.nn.RNNBase)


class Trace:
    """One pass, which ends early on reaching the module `last`."""

    def __init__(self, module: torch.nn.Module, forward: ForwardPass, places: Places, last: object = None) -> None:
        self.module, self.forward, self.places, self.last = module, forward, places, last
        self.calls: list[tuple[torch.nn.Module, list[Shape]]] = [(module, [])]  # each with the shapes that it was given

    def run(self, inputs: Mapping[str, Input], example: Example | None = None) -> tuple[list[Operand], list[Array]]:
        """What `forward` returns, and the module's arrays."""
        module, forward, weight = self.module, self.forward, example_weight(self.module)
        gradients = torch.set_grad_enabled(forward.training)  # so that the module's own `no_grad` shows
        # Below that level of dispatch, views of the weights and their version counters are not kept track of.
        with restored(*module.modules()), _quiet(), gradients, torch._C._AutoDispatchBelowADInplaceOrView():
            _renew_lazy_arrays(module)
            device = torch.device("cpu") if weight.device.type == "meta" else weight.device
            tracer = Tracer(module, forward, device, lambda: self._origin(tracer.called_as))
            self._follow_calls(tracer)
            outputs: list[Operand] = []
            try:
                tensors = {name: self._tensor(tracer, name, each, weight.dtype) for name, each in inputs.items()}
                arguments = example.rebuilt(module, tensors.get) if example else by_name(module, tensors)
                with legacy_types_on_cpu(), autocast_noted(tracer), seeded() as has_drawn, Functions(tracer), tracer:
                    returned = self._run_users_module(arguments)
                if has_drawn():
                    forward.assume(
                        "draws from Python's or NumPy's random numbers, which are given the seed 0", OTHER_DRAWS
                    )
                outputs = [tracer.slots.operand(tensor) for tensor in tensors_within(returned)]
                del returned
            except (Exception, SystemExit) as error:
                if tracer.stop is None:
                    self._report(error, tracer)
            tracer.slots.note_still_held()
            if isinstance(tracer.stop, ForwardPass.Stop):
                raise tracer.stop
            return outputs, self._arrays(tracer)

    def _arrays(self, tracer: Tracer) -> list[Array]:
        tensors = [each for each in (*self.module.parameters(), *self.module.buffers()) if not is_lazy(each)]
        try:
            return [*filter(None, map(tracer.slots.array, tensors)), *tracer.packed.arrays()]
        except Fault as fault:
            self._report(fault, tracer)
            return []

    def _origin(self, operator: str) -> Origin:
        """PyTorch gives attention's weights, last states and lengths unasked, so they may well go unused."""
        module = self.calls[-1][0]
        origin = self.places.origin(module)
        is_unasked = operator in ("mean", "squeeze") and isinstance(module, _GIVE_MORE)
        is_unasked |= operator in ("index", "index_select") and PACKS in self.forward.assumed
        return origin.ignoring("unused-layer") if is_unasked else origin

    def _tensor(self, tracer: Tracer, name: str, wanted: Input, likely: torch.dtype) -> torch.Tensor:
        dims, batch = ((1, *wanted.shape), 0) if wanted.has_batch else (wanted.shape, None)
        if wanted.dtype:
            self.forward.input_dtypes[name] = dtype_name(wanted.dtype)
        x = self.forward.add_input(name, dims, dtype_name(likely), batch)
        return tracer.tensor(x, wanted.dtype or getattr(torch, x.dtype))

    def _run_users_module(self, arguments: Example) -> Any:
        module = self.module
        has_modes = hasattr(module, "training")  # a frozen script has none, and an exported module refuses
        with suppress(NotImplementedError):
            if has_modes and not self.forward.training:
                module.eval()
            elif has_modes and (not module.training or all(each.training for each in module.modules())):
                module.train()  # otherwise its owner has chosen a mode for each part
        self.forward.constant_work.clear()  # such as merging weights, which is done once
        return module(*arguments.args, **arguments.kwargs)

    def _report(self, error: BaseException, tracer: Tracer) -> None:
        forward, origin = self.forward, self.places.of_error(error)
        if any(each.message for each in forward.builder.diagnostics):  # a layer has said what is wrong
            return
        if isinstance(error, Fault):
            forward.fail(error, origin)
            return
        kind, shapes, rule, help = "", self.calls[-1][1], "invalid-model", _OTHER_ARGUMENTS
        if tracer.failed and tracer.failed[0] is error:
            kind, shapes = f" in `{tracer.failed[1]}`", [tuple(each.shape) for each in tracer.failed[2][:4]]
            rule, help = ("shape-mismatch", forward.misfit_help) if isinstance(error, RuntimeError) else (rule, help)
        given = " and ".join(map(format_sizes, filter(None, shapes)))
        forward.fail(
            Fault(rule, f"fails{kind}{given and f' on {given} (batch first)'}: {describe(error)}", help), origin
        )

    def _follow_calls(self, tracer: Tracer) -> None:
        def enter(path: str, inner: torch.nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
            self.forward.enter(path)
            with torch._C.DisableTorchFunction():
                self.calls.append((inner, [tuple(each.shape) for each in arguments if isinstance(each, torch.Tensor)]))
            if inner is self.last:
                raise SystemExit
            if isinstance(inner, torch.nn.modules.lazy.LazyModuleMixin) and inner.has_uninitialized_params():
                with _disable_current_modes(), torch._C.DisableTorchFunction():
                    inner.initialize_parameters(*arguments, **named)

        def leave(inner: torch.nn.Module, *_: Any) -> None:
            while self.calls[1:]:  # also ends the calls whose exceptions were caught
                self.forward.leave()
                if self.calls.pop()[0] is inner:
                    break

        for path, inner in self.module.named_modules():
            if not isinstance(inner, torch.jit.ScriptModule):
                inner.register_forward_pre_hook(partial(enter, path), prepend=True, with_kwargs=True)
                inner.register_forward_hook(leave)
            for kind in type(inner).__mro__:
                if kind.__module__.startswith("torch") and kind.__name__ in _STAND_INS:
                    vars(inner)["forward"] = partial(_STAND_INS[kind.__name__], tracer, inner)


def _observed(tracer: Tracer, module: torch.nn.Module, x: torch.Tensor) -> torch.Tensor:
    """Preparing for quantisation adds modules that look at values and round them. They leave every shape as it is."""
    with _disable_current_modes():
        slots = tracer.slots
        scales = tuple(array for each in module.buffers() if (array := slots.array(each)))
        if isinstance(value := slots.current(slots[x]), Const):
            slots[x].value = value._replace(scales=scales)
        elif tracer.forward.builder.node(value.node):
            tracer.forward.builder.carry(value.node, scales)
        else:
            tracer.forward.read_apart.append(Const((), arrays=scales))
    return x


def _deformed(tracer: Tracer, module: Any, input: torch.Tensor, offset: torch.Tensor, mask: Any = None) -> torch.Tensor:
    """Its operator is missing where torchvision's compiled part does not fit the PyTorch beside it."""
    settings = (*module.stride, *module.padding, *module.dilation, module.groups, 1, mask is not None)
    return tracer.record("deform_conv2d", (input, module.weight, offset, mask, module.bias, *settings), input.dtype)


_STAND_INS: dict[str, Any] = {"FakeQuantizeBase": _observed, "ObserverBase": _observed, "DeformConv2d": _deformed}


def example_weight(module: torch.nn.Module) -> torch.Tensor:
    """A tensor with the dtype and device that the module's input likely needs: float32, if any weight is."""
    weights = [weight for weight in module.parameters() if weight.is_floating_point() and weight.itemsize > 1]
    return min(weights, key=lambda weight: weight.dtype != torch.float32, default=torch.empty(0))


def _renew_lazy_arrays(module: torch.nn.Module) -> None:
    """A lazy module takes its sizes from its first input, for good, so it is given other arrays to settle."""
    for arrays in (each for inner in module.modules() for each in (inner._parameters, inner._buffers)):
        for name in [name for name, array in arrays.items() if is_lazy(array)]:
            arrays[name] = type(arrays[name])(arrays[name].requires_grad, dtype=arrays[name].dtype)


@contextmanager
def _quiet() -> Iterator[None]:
    """A pass may be run hundreds of times, with a batch that the user never chose; what it prints would mislead."""
    # A compiled module must run its own code; the compiler is left unimported unless the user's code brought it in.
    eager = torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(), eager, torch.jit.optimized_execution(False):
        warnings.simplefilter("ignore")
        # Attention's fast path is one operator. Both it and the checks of distributions look at values.
        with (
            replaced(torch.backends.mha, _is_fastpath_enabled=False),
            replaced(torch.distributions.Distribution, _validate_args=False),
        ):
            yield
