"""A hypothesis strategy for the specs of small random networks, in one to three dimensions and with branches."""

import json
from math import prod

from hypothesis import strategies as st

from tests.support import build

_MOST_VALUES = 20_000
_ACTIVATIONS = (
    *("relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "mish", "softplus"),
    *("sigmoid", "hardsigmoid", "hardswish", "tanh", "softmax", "log_softmax"),
)
_CONVOLUTIONS = ("conv", "conv", "conv", "depthwise_conv", "separable_conv", "conv_transpose", "locally_connected")
_POOLS = ("maxpool", "avgpool")
_OTHERS = (
    *("batchnorm", "layernorm", "instancenorm", "groupnorm", "lrn", "prelu", "scale", "dropout", "identity"),
    *("adaptive_avgpool", "adaptive_maxpool", "pad", "crop", "upsample", "slice"),
    *("pixel_shuffle", "pixel_unshuffle", "channel_shuffle"),
)
_BRANCHES = ("residual", "parallel", "gate", "skip")
_HEADS = ("flatten", "global_avgpool", "global_maxpool")
_AXES = {1: ("length",), 2: ("height", "width"), 3: ("depth", "height", "width")}


@st.composite
def networks(draw, ranks=(1, 2, 3), max_items=6, exclude=()):
    """The text of a spec that builds, with one input and one output.

    `exclude` names layer types to leave out, or the branching forms `residual`, `parallel`, `gate` (squeeze and
    excite) and `skip` (down, up and joined, as in a U-Net). Those forms use `conv`, `batchnorm`, `relu` and pools.
    """
    random = draw(st.randoms(use_true_random=True))
    rank = draw(st.sampled_from(ranks))
    sizes = {axis: random.randint(4, (40, 18, 10)[rank - 1]) for axis in _AXES[rank]}
    spec = {
        "layout": random.choice(["channels_first", "channels_last"]),
        "input": {"channels": random.choice([1, 2, 3, 4, 8]), **sizes},
        "layers": [],
    }
    shape = tuple(spec["input"].values())
    families = (_CONVOLUTIONS, _CONVOLUTIONS, _POOLS, _ACTIVATIONS, _OTHERS, _OTHERS, _BRANCHES, _BRANCHES)
    families = [kinds for family in families if (kinds := [kind for kind in family if kind not in exclude])]
    wanted = draw(st.integers(1, max_items))
    while wanted:
        items = _Items(random, shape, f"n{len(spec['layers'])}").make(random.choice(random.choice(families)))
        graph = build(json.dumps(spec | {"layers": spec["layers"] + items}))
        if graph.complete and all(prod(node.shape) <= _MOST_VALUES for node in graph.nodes):
            spec["layers"] += items
            shape, wanted = graph.nodes[-1].shape, wanted - 1
    heads = [head for head in _HEADS if head not in exclude]
    if heads and "dense" not in exclude and draw(st.booleans()):
        spec["layers"] += [
            random.choice(heads),
            {"dense": {"units": random.randint(1, 5), "bias": random.random() < 0.7}},
        ]
    items = "".join(f"  - {json.dumps(item)}\n" for item in spec["layers"])
    return f"layout: {spec['layout']}\ninput: {json.dumps(spec['input'])}\nlayers:\n{items}"


class _Items:
    """Draws items for an input of `shape`; they need not fit it."""

    def __init__(self, random, shape, name):
        self.random, self.channels, self.rank, self.name = random, shape[0], len(shape) - 1, name

    def make(self, kind):
        if kind in _BRANCHES:
            return getattr(self, kind)()
        arguments = self.window(kind) if kind in _CONVOLUTIONS + _POOLS else self.arguments(kind)
        return [{kind: arguments} if arguments else kind]

    def flag(self):
        return self.random.random() < 0.5

    def sizes(self, low, high):
        each = [self.random.randint(low, high) for _ in range(self.rank)]
        return each if self.rank > 1 and self.flag() else each[0]

    def pairs(self):
        return [[self.random.randint(0, 2), self.random.randint(0, 2)] for _ in range(self.rank)]

    def groups(self):
        return self.random.choice([count for count in range(1, self.channels + 1) if self.channels % count == 0])

    def some(self, **arguments):
        return {name: value for name, value in arguments.items() if self.flag()}

    def window(self, kind):
        paddings = [self.sizes(0, 2), self.sizes(0, 1), "same", "same", "valid", "causal", self.pairs()]
        given = {"kernel": self.sizes(1, 4), **self.some(stride=self.sizes(1, 3), padding=self.random.choice(paddings))}
        if kind not in ("avgpool", "locally_connected") and self.flag():
            given |= self.some(dilation=self.sizes(1, 2))
        if kind in _POOLS:
            given |= self.some(ceil_mode=True)
            return given | self.some(count_include_pad=self.flag()) if kind == "avgpool" else given
        if kind in ("conv", "conv_transpose") and self.flag():
            given["groups"] = self.groups()
        if kind in ("depthwise_conv", "separable_conv"):
            given |= self.some(multiplier=2)
        if kind == "conv_transpose" and "stride" in given:
            given |= self.some(output_padding=self.sizes(0, 1))
        if kind != "depthwise_conv":
            given["filters"] = given.get("groups", self.random.choice([1, 2, 4])) * self.random.randint(1, 2)
        return given | self.some(bias=False)

    def arguments(self, kind):
        choice = self.random.choice
        resize = choice([{"scale": choice([2, 2, 3, 1.5, 0.5])}, {"size": self.sizes(1, 12)}])
        table = {
            ("batchnorm", "layernorm", "instancenorm"): self.some(affine=self.flag()),
            ("adaptive_avgpool", "adaptive_maxpool"): {"size": self.sizes(1, 6)},
            ("pixel_shuffle", "pixel_unshuffle"): {"factor": 2},
            ("groupnorm", "channel_shuffle"): {"groups": self.groups()},
            ("prelu", "scale"): {"per_channel": self.flag()},
            ("lrn",): {"size": choice([1, 3, 5])},
            ("leaky_relu",): self.some(slope=0.2),
            ("pad",): {"amount": choice([1, self.pairs()]), "mode": choice(["zeros", "reflect", "edge"])},
            ("crop",): {"amount": choice([1, self.pairs()])},
            ("upsample",): resize | choice([{}, {"mode": "linear"}, {"mode": "linear", "align_corners": True}]),
            ("slice",): {
                "start": choice([0, 1]),
                "step": choice([1, 2]),
                "axis": choice(["channels", *_AXES[self.rank]]),
            },
        }
        return next((given for kinds, given in table.items() if kind in kinds), None)

    def conv(self, filters, stride=1):
        kernel = self.random.choice([1, 3])
        return {"conv": {"filters": filters, "kernel": kernel, "stride": stride, "padding": kernel // 2}}

    def residual(self):
        if self.flag():
            return [{"residual": {"layers": [self.conv(3), "relu", self.conv(self.channels), "batchnorm"]}}]
        return [{"residual": {"layers": [self.conv(4, 2), "relu", self.conv(4)], "shortcut": [self.conv(4, 2)]}}]

    def parallel(self):
        pooled = [{"maxpool": {"kernel": 3, "stride": 1, "padding": 1}}]
        branches = [[self.conv(self.channels)], [self.conv(2), "relu", self.conv(self.channels)], pooled, []]
        merge = self.random.choice(["concat", "concat", "add", "multiply"])
        return [{"parallel": {"branches": self.random.sample(branches, self.random.randint(2, 3)), "merge": merge}}]

    def gate(self):
        squeeze = [{"global_avgpool": {"keepdims": True}}, {"conv": {"filters": self.channels, "kernel": 1}}, "sigmoid"]
        return [self.named(), *squeeze, {"multiply": {"from": [self.name, "previous"]}}]

    def skip(self):
        down_and_up = [{"maxpool": 2}, self.conv(2), {"upsample": {"like": self.name}}]
        return [self.named(), *down_and_up, {"concat": {"from": ["previous", self.name]}}]

    def named(self):
        return {"relu": {"name": self.name}}
