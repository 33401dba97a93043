"""Every layer type, one module for each family. A class with a `type_name` in any of them is a layer type."""

# ruff: noqa: F403
from cnncalc.layers.activation import *
from cnncalc.layers.base import Layer as Layer
from cnncalc.layers.base import LayerError as LayerError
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

_TYPES = [exported for exported in list(globals().values()) if hasattr(exported, "type_name")]
LAYER_TYPES: dict[str, type[Layer]] = {
    layer.type_name: layer for layer in sorted(_TYPES, key=lambda layer: (layer.family, layer.__name__))
}
