"""The keys and item types that exist only in specs. Expansion turns these into plain layers."""

from functools import cache, lru_cache

from cnncalc.layers import Layer, by_family, layer_type, layer_types, types_in
from cnncalc.layers.activation import Activation, LogSoftmax, PRelu, Softmax
from cnncalc.layers.arguments import Argument, argument
from cnncalc.layers.base import Unweighted
from cnncalc.layers.dense import Dense

TOP_LEVEL_KEYS = {
    "name": "the model's name; by default the file's",
    "description": "what it is, in a line",
    "input": "the input's shape, without the batch, or a mapping of names to shapes",
    "layers": "the network, in execution order",
    "outputs": "the layers that are its result; by default the last",
    "layout": "the order of the shapes and axis numbers written in this file",
    "batch": "samples in a batch; by default 1",
    "dtype": "the type of weights and activations; by default float32",
    "vars": "named values, which --set overrides",
    "blocks": "reusable lists of layers",
    "expect": "exact assertions about the whole model",
    "budget": "upper limits on its costs",
    "ignore": "lint rules switched off for the file",
    "meta": "anything else; never read",
}
ITEM_KEYS = {
    "name": "by default the type and a counter",
    "from": "the earlier layers or inputs that it reads; by default `previous`",
    "repeat": "apply the item this many times in a row; `index` counts from 0",
    "for": "apply the item once for each row of these equally long lists",
    "when": "skip the item unless this is true",
    "expect": "its output shape, or exact `output`, `params`, `macs`, `flops` and `causal`",
    "share": "use the weights of that earlier layer or block call",
    "trainable": "false freezes its weights, and those of everything inside it",
    "ignore": "lint rules switched off for this item",
}
BLOCK_KEYS = {
    "args": "its arguments, each with a default or `required`; the short form sets the first",
    "layers": "what it expands to",
    "description": "what it is, in a line",
}
ALL_AXES = ("channels", "depth", "height", "width", "length")
EXPECT_KEYS = ("output", "params", "buffers", "macs", "flops", "causal")

ACTIVATIONS: dict[str, type[Layer]] = {
    name: layer
    for name, layer in by_family(types_in("activation").values()).items()
    if (issubclass(layer, Activation) and layer is not PRelu) or layer in (Softmax, LogSoftmax)
}
NO_ACTIVATION = ("none", "linear")
_FUNCTIONS = (*ACTIVATIONS, *NO_ACTIVATION)
ACTIVATION = Argument("choice", "a function applied afterwards, as a layer of its own", None, choices=_FUNCTIONS)
LIKE_DOC = "an earlier layer whose spatial size to take"


class Fc(Layer):
    """The textbook's fully connected layer, which takes every value of a volume: `flatten` if needed, then `dense`."""

    type_name = "fc"
    family = "dense"
    short_form = "units"
    takes_activation = True

    units: int = Dense.arguments["units"]  # type: ignore[assignment]
    bias: bool = Dense.arguments["bias"]  # type: ignore[assignment]
    in_features: int | None = Dense.arguments["in_features"]  # type: ignore[assignment]


class NamedActivation(Unweighted):
    """An activation chosen by name, so that a variable can hold it. `none` and `linear` add no layer."""

    type_name = "activation"
    family = "activation"
    short_form = "function"

    function: str = argument("choice", "its name", default="none", choices=_FUNCTIONS)


_SPEC_LAYERS: dict[str, type[Layer]] = {"fc": Fc, "activation": NamedActivation}


def item_layers() -> dict[str, type[Layer]]:
    return layer_types() | _SPEC_LAYERS


@lru_cache(maxsize=1024)
def is_item_layer(name: str) -> bool:
    return name in _SPEC_LAYERS or (name not in STRUCTURES and layer_type(name) is not None)


@cache
def item_layer(name: str) -> type[Layer]:
    """As `item_layers()[name]`, without loading every family."""
    return _SPEC_LAYERS.get(name) or layer_type(name) or item_layers()[name]


class Structure:
    """An item that holds other items. Its first key is required, and is the one that the short form sets."""

    def __init__(self, doc: str, keys: dict[str, str]) -> None:
        self.doc, self.keys = doc, keys


STRUCTURES = {
    "group": Structure("Only groups layers, to name or repeat them.", {"layers": "the layers"}),
    "residual": Structure(
        "Adds a path to its shortcut.",
        {
            "layers": "the main path",
            "shortcut": "layers on the shortcut; by default none",
            "skip": "false runs the main path alone",
        },
    ),
    "parallel": Structure(
        "Runs several lists of layers on one input and merges the results.",
        {"branches": "lists of layers; an empty one passes the input through", "merge": "concat, add or multiply"},
    ),
    "include": Structure(
        "Inserts another spec.",
        {
            "model": "a bundled spec's name, or a path relative to this file",
            "until": "the last layer to take",
            "set": "values for its variables",
            "inline": "true keeps its layers' names as they are, without this item's name before them",
        },
    ),
}
MERGES = ("concat", "add", "multiply")
