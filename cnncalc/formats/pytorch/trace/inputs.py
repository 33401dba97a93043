"""What a module is called with: tensors of the shapes that were asked for, or the user's example arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from inspect import Parameter, signature
from typing import Any, NamedTuple

import torch

from cnncalc.core.shape import Shape


class Input(NamedTuple):
    shape: Shape  # without the batch, if it has one
    dtype: torch.dtype | None = None  # by default, what its first layer needs
    has_batch: bool = True


class Example(NamedTuple):
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def rebuilt(self, module: torch.nn.Module, change: Callable[[str, torch.Tensor], Any]) -> Example:
        """With each tensor changed. Its name is that of its parameter of `forward`, and then its key or place."""
        names = [each.name for each in plain_parameters(module)]
        names += [f"input{index}" for index in range(len(names), len(self.args))]
        return Example(
            tuple(_rebuilt(each, name, change) for name, each in zip(names, self.args, strict=False)),
            {name: _rebuilt(each, name, change) for name, each in self.kwargs.items()},
        )

    def tensors(self, module: torch.nn.Module) -> dict[str, torch.Tensor]:
        """A tensor that is one number is a setting, not an input."""
        found: dict[str, torch.Tensor] = {}
        self.rebuilt(module, found.setdefault)
        return {name: tensor for name, tensor in found.items() if tensor.dim()}


def by_name(module: torch.nn.Module, tensors: Mapping[str, torch.Tensor]) -> Example:
    """By position as far as possible, since that is all that hooks see."""
    named, positional, parameters = dict(tensors), [], plain_parameters(module)
    if not named.keys() <= {each.name for each in parameters}:
        return Example(tuple(named.values()), {})
    for parameter in parameters:
        if parameter.name not in named or parameter.kind == parameter.KEYWORD_ONLY:
            break
        positional.append(named.pop(parameter.name))
    return Example(tuple(positional), named)


def input_names(module: torch.nn.Module, given: Iterable[str | None]) -> list[str]:
    """The parameters of `forward` that have no default, and any others that were given a shape."""
    plain, chosen = plain_parameters(module), [name for name in given if name]
    names = [each.name for each in plain if each.default is each.empty or each.name in chosen]
    return names or [each.name for each in plain[:1]] or chosen or ["input"]


def plain_parameters(module: torch.nn.Module) -> list[Parameter]:
    try:
        parameters = signature(module.forward).parameters.values()
    except (TypeError, ValueError):  # compiled code
        return []
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def tensors_within(item: object) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    _rebuilt(item, "", lambda _, tensor: found.append(tensor), copies=False)
    return found


def _rebuilt(
    item: Any, name: str, change: Callable[[str, torch.Tensor], Any], copies: bool = True, depth: int = 0
) -> Any:
    """Through sequences, mappings, dataclasses, and objects such as torchvision's `ImageList`."""
    if isinstance(item, torch.Tensor):
        return change(name, item)
    holds = isinstance(item, Mapping | list | tuple) or (hasattr(item, "__dict__") and not callable(item))
    if not holds or depth > 8:
        return item
    entries = dict(enumerate(item)) if isinstance(item, list | tuple) else item
    old = dict(entries if isinstance(entries, Mapping) else vars(item))
    new = {key: _rebuilt(each, f"{name}_{key}", change, copies, depth + 1) for key, each in old.items()}
    if not copies or all(new[key] is each for key, each in old.items()):
        return item
    if isinstance(item, list | tuple):
        return type(item)(*new.values()) if hasattr(item, "_fields") else type(item)(new.values())
    result = copy(item)
    for key, each in new.items():
        (result if isinstance(item, Mapping) else vars(result))[key] = each
    return result
