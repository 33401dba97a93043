"""Calls that reach no single operator, or that would need a device that is not there."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from cnncalc.formats.pytorch.trace.state import replaced
from cnncalc.formats.pytorch.trace.tensors import forced
from cnncalc.formats.pytorch.trace.tracer import Tracer

_READ_DATA = (torch.Tensor.numpy, torch.Tensor.tolist, torch.Tensor.__array__, torch.Tensor.__dlpack__)
_ACCELERATORS = ("cuda", "mps", "xpu")
PACKS = "packs sequences, each of which is taken to be as long as the input"


def _pack(_: object, padded: torch.Tensor, lengths: torch.Tensor, batch_first: bool) -> tuple[torch.Tensor, ...]:
    steps = padded.transpose(0, 1) if batch_first else padded
    return steps.flatten(0, 1), torch.full((len(steps),), steps.size(1))


def _unpack(_: object, data: torch.Tensor, sizes: torch.Tensor, batch_first: bool, *__: object) -> Any:
    steps = data.unflatten(0, (len(sizes), -1))
    return steps.transpose(0, 1) if batch_first else steps, torch.full((steps.size(1),), len(steps))


def _run_packed(recurrent: Any, data: torch.Tensor, sizes: torch.Tensor, *settings: object) -> Any:
    steps, *states = recurrent(data.unflatten(0, (len(sizes), -1)), *settings, False)
    return steps.flatten(0, 1), *states


_PACKED: dict[object, Any] = {
    torch._pack_padded_sequence: _pack,
    torch._pad_packed_sequence: _unpack,
    **dict.fromkeys((torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu), _run_packed),
}


def legacy_types_on_cpu() -> AbstractContextManager[None]:
    """For `torch.cuda.FloatTensor` and the like, which no mode sees."""
    kinds = [f"{kind}Tensor" for kind in ("Float", "Double", "Half", "Long", "Int", "Byte", "Bool")]
    return replaced(torch.cuda, **{kind: getattr(torch, kind) for kind in kinds if not torch.cuda.is_initialized()})


def autocast_noted(tracer: Tracer) -> AbstractContextManager[None]:
    """PyTorch turns it off for a device that the tensors are not on."""
    start = torch.autocast.__init__

    def noted(
        self: torch.autocast, device_type: str, dtype: Any = None, enabled: bool = True, *rest: Any, **named: Any
    ) -> None:
        tracer.has_autocast |= enabled
        if enabled and not device_type.startswith(tracer.device.type):
            what = f"asks for autocast on {device_type}, which is taken to be off, so values keep their width"
            tracer.forward.assume(what, "`--dtype float16` narrows all of them", tracer.origin())
        start(self, device_type, dtype, enabled, *rest, **named)

    return replaced(torch.autocast, __init__=noted)


class OnDevice(TorchFunctionMode):
    """What is meant for an accelerator goes to this device."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.to and args[1:]:
            args = (args[0], self._placed(args[1]), *args[2:])
        if kwargs and "device" in kwargs:
            kwargs = kwargs | {"device": self._placed(kwargs["device"])}
        return func(*args, **(kwargs or {}))

    def _placed(self, device: object) -> object:
        is_named = isinstance(device, str | torch.device) and str(device).startswith(_ACCELERATORS)
        return self.device if is_named or isinstance(device, int) else device


class Functions(OnDevice):
    """For the forward pass."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__(tracer.device)
        self.tracer = tracer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tracer, slots = self.tracer, self.tracer.slots
        tracer.in_autocast = torch.is_autocast_enabled(self.device.type)
        tracer.has_autocast |= tracer.in_autocast
        # Not `is_grad_enabled` alone: it is also false in an `autograd.Function`, which does pass gradients on.
        if func is torch._C._set_grad_enabled and args[0] != torch.is_grad_enabled():
            tracer.forward.without_gradients = not args[0]
        # `.data` goes round the tracer, so a module could change its weights through it.
        if func == torch.Tensor.data.__get__:
            return args[0].detach()
        if func == torch.Tensor.data.__set__:
            with _disable_current_modes():
                slot, value = slots[args[0]], slots.current(slots[args[1]])
                return slot.write(value) if slot.is_ours or slot.meta.shape == args[1].shape else None
        if func in _PACKED and args[1:] and isinstance(args[1], torch.Tensor) and args[1].dim() < 3:
            tracer.forward.assume(
                PACKS, "shorter ones cost less; give `--input` their length to see how much", tracer.origin()
            )
            return _PACKED[func](func, *args)
        if func == torch.Tensor.is_quantized.__get__ and args[0].dtype == tracer.quantized_dtype:
            return True
        if func is torch.nn.functional.local_response_norm and slots.is_live(args[0]):
            return tracer.record("local_response_norm", args, args[0].dtype, **kwargs)
        if func in _READ_DATA:
            with _disable_current_modes():
                if slots.is_live(args[0]) or (data := slots.data(args[0])) is None:
                    raise tracer.refuse_branching()
                tracer.note_read(args[:1])
                return func(forced(data).detach(), *args[1:], **(kwargs or {}))
        return super().__torch_function__(func, types, args, kwargs)
