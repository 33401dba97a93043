"""One call of an ATen operator, and what can be said of it without running it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from cnncalc.formats.pytorch.read.operation import within

PASS_THROUGH = ("alias", "clone", "detach", "lift_fresh", "lift_fresh_copy", "_to_copy")
tensors_in = partial(within, torch.Tensor)


class AtenCall:
    def __init__(self, func: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.func, self.name, self.args, self.kwargs = func, name, args, kwargs
        self.given = tensors_in([args, kwargs | {"out": None}])
        first = func._schema.arguments[0].alias_info if func._schema.arguments else None
        self.target: Any = args[0] if first and first.is_write else kwargs.get("out")  # the tensor that it writes into
        self.reshapes_target = torch.Tag.inplace_view in func.tags

    @property
    def read(self) -> list[torch.Tensor]:
        """The tensors whose values it needs, and not only their shapes or types."""
        if self.name.endswith("_like") or self.name.startswith("new_"):
            return []
        if self.name in ("view_as", "reshape_as", "expand_as", "type_as"):
            return self.given[:1]
        return self.given[1:] if self.name in ("copy", "fill", "zero") else self.given

    @property
    def shape_depends_on_data(self) -> bool:
        if self.name == "index":
            return any(each.dtype == torch.bool for each in self.given)
        return self.name == "nms" or torch.Tag.dynamic_output_shape in self.func.tags

    def reshape_target(self) -> None:
        with torch._C._DisableTorchDispatch():
            self.func(*self.args, **self.kwargs)
