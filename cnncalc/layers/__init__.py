"""Every layer type, one module for each family. A class with a `type_name` in any of them is a layer type.

A module is loaded when one of its names is first asked for, so a spec pays only for the layers that it uses.
"""

# ruff: noqa: F403
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from cnncalc.layers.base import Layer as Layer
from cnncalc.layers.base import LayerError as LayerError

_MODULES = (  # searched in this order, the commonest first
    *("activation", "pointwise", "dense", "convolution", "pooling", "normalization", "rearrange", "merge"),
    *("transposed", "resize", "recurrent", "reduction", "constant", "general", "logic"),
)


def layer_type(name: str) -> type[Layer] | None:
    return next((types[name] for types in map(types_in, _MODULES) if name in types), None)


@cache
def layer_types() -> dict[str, type[Layer]]:
    """All of them, family by family."""
    return by_family(layer for module in _MODULES for layer in types_in(module).values())


def by_family(types: Iterable[type[Layer]]) -> dict[str, type[Layer]]:
    return {layer.type_name: layer for layer in sorted(types, key=lambda layer: (layer.family, layer.__name__))}


@cache
def types_in(module: str) -> dict[str, type[Layer]]:
    members = vars(import_module(f"{__name__}.{module}")).values()
    return {each.type_name: each for each in members if type(each) is type and hasattr(each, "type_name")}


if TYPE_CHECKING:
    from cnncalc.layers.activation import *
    from cnncalc.layers.constant import *
    from cnncalc.layers.convolution import *
    from cnncalc.layers.dense import *
    from cnncalc.layers.general import *
    from cnncalc.layers.logic import *
    from cnncalc.layers.merge import *
    from cnncalc.layers.normalization import *
    from cnncalc.layers.pointwise import *
    from cnncalc.layers.pooling import *
    from cnncalc.layers.rearrange import *
    from cnncalc.layers.recurrent import *
    from cnncalc.layers.reduction import *
    from cnncalc.layers.resize import *
    from cnncalc.layers.transposed import *
else:

    def __getattr__(name):
        for module in _MODULES:
            if name in (members := vars(import_module(f"{__name__}.{module}"))):
                return globals().setdefault(name, members[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
