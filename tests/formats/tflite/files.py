"""Writes `.tflite` files. Shapes have a batch and their channels last, and are worked out here, apart from cnncalc."""

import struct
from math import prod

import flatbuffers

from cnncalc.formats.tflite.read.schema import CODES

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3
# The schema's number, and a letter of `struct`.
TYPES = {
    "float32": (0, "f"),
    "float16": (1, "e"),
    "int32": (2, "i"),
    "uint8": (3, "B"),
    "int64": (4, "q"),
    "string": (5, "B"),
    "bool": (6, "?"),
    "int16": (7, "h"),
    "int8": (9, "b"),
    "resource": (13, "i"),
    "int4": (17, "b"),
}
# The number of an operator's table of options, and the letters of its fields; `v` is a vector of integers.
_OPTIONS = {
    "CONV_2D": (1, "biibii"),
    "DEPTHWISE_CONV_2D": (2, "biiibii"),
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": (5, "biiiib"),
    "SVDF": (6, "ib"),
    "FULLY_CONNECTED": (8, "bbb"),
    "SOFTMAX": (9, "f"),
    "CONCATENATION": (10, "ib"),
    "ADD": (11, "b"),
    "L2_NORMALIZATION": (12, "b"),
    "LOCAL_RESPONSE_NORMALIZATION": (13, "ifff"),
    "RESIZE_BILINEAR": (15, "iibb"),
    "RESHAPE": (17, "v"),
    "SPACE_TO_DEPTH": (19, "i"),
    "MUL": (21, "b"),
    "GATHER": (23, "ii"),
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ALL": (27, "b"),
    "SUB": (28, "b"),
    "DIV": (29, "b"),
    "SQUEEZE": (30, "v"),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (31, "bb"),
    "STRIDED_SLICE": (32, "iiiii"),
    "SPLIT": (35, "i"),
    "ARG_MAX": (40, "b"),
    "TRANSPOSE_CONV": (49, "biib"),
    "ARG_MIN": (57, "b"),
    "PACK": (59, "ii"),
    "UNPACK": (64, "ii"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (71, "bffb"),
    "RESIZE_NEAREST_NEIGHBOR": (74, "bb"),
    "LEAKY_RELU": (75, "f"),
    "MIRROR_PAD": (77, "b"),
    "SPLIT_V": (79, "i"),
    "DEPTH_TO_SPACE": (94, "i"),
    "BATCH_MATMUL": (101, "bb"),
    "CUMSUM": (102, "bb"),
    "CONV_3D CONV_3D_TRANSPOSE": (106, "biiibiii"),
    "WHILE": (93, "ii"),
    "GELU": (116, "b"),
    "VAR_HANDLE": (111, "ss"),
}
OPTIONS = {code: entry for codes, entry in _OPTIONS.items() for code in codes.split()}
# The scales and zero points that these operators demand of an int8 output.
_DEMANDED = {
    "SOFTMAX": (1 / 256, -128),
    "LOGISTIC": (1 / 256, -128),
    "LOG_SOFTMAX": (1 / 16, 127),
    "TANH": (1 / 128, 0),
    "L2_NORMALIZATION": (1 / 128, 0),
}
_SCALE = 1 / 128


def slid(size, kernel, stride, padding, dilation=1):
    return -(-(size - (padding == VALID) * dilation * (kernel - 1)) // stride)


class Net:
    """A tensor is its index. The weights have the activations' type unless `weights` says otherwise."""

    def __init__(self, shape, dtype="int8", weights=None, open_batch=False, name="input", open_axes=(0,)):
        self.dtype, self.weights = dtype, weights or {"int16": "int8"}.get(dtype, dtype)
        self.tensors, self.operators, self.metadata, self.open_batch = [], [], {}, open_batch or open_axes != (0,)
        self.open_axes, self.parts, self.outputs = open_axes, [], []
        self.inputs = [self.tensor(shape, name=name)]
        self.x = self.inputs[0]

    def shape(self, x):
        return self.tensors[x]["shape"]

    def tensor(self, shape, dtype=None, name=None, **more):
        dtype = dtype or self.dtype
        scales = [_SCALE] * (dtype in ("int8", "uint8", "int16", "int4"))
        name = f"t{len(self.tensors)}" if name is None else name
        self.tensors.append({"shape": tuple(shape), "dtype": dtype, "name": name, "scales": scales} | more)
        return len(self.tensors) - 1

    def constant(self, shape, dtype=None, values=None, **more):
        dtype = dtype or self.dtype
        values = [1] * (-(-prod(shape) // 2) if dtype == "int4" else prod(shape)) if values is None else values
        return self.tensor(shape, dtype, data=struct.pack(f"<{len(values)}{TYPES[dtype][1]}", *values), **more)

    def ints(self, *values, shape=None):
        return self.constant((len(values),) if shape is None else shape, "int32", values)

    def op(self, code, inputs, shape=None, options=(), dtype=None, name=None):
        """Its output is by default like its first input. A list of shapes gives a list of outputs."""
        several = isinstance(shape, list)
        shapes = shape if several else [self.shape(inputs[0]) if shape is None else shape]
        outputs = [self.tensor(each, dtype, name) for each in shapes]
        if code in _DEMANDED and (tensor := self.tensors[outputs[0]])["scales"]:
            scale, zero = _DEMANDED[code] if tensor["dtype"] == "int8" else (1 / 32768, 0)
            tensor.update(scales=[scale], zero=zero)
        self.operators.append((code, list(inputs), outputs, options))
        return outputs if several else outputs[0]

    def weighted(self, x, shape, units, axis=0, per_channel=True):
        """A weight and its bias. Float16 ones are widened by an operator of their own, as the converter writes them."""
        count = units if per_channel else 1
        if self.weights == "float16":
            return [self.op("DEQUANTIZE", [self.constant(each, "float16")]) for each in (shape, (units,))]
        scaled = {"scales": [_SCALE] * count, "axis": axis} if self.weights != "float32" else {}
        weight = self.constant(shape, self.weights, **scaled)
        if self.dtype == "float32":
            return [weight, self.constant((units,))]
        scales = [_SCALE * self.tensors[x]["scales"][0]] * count
        return [weight, self.constant((units,), "int64" if self.dtype == "int16" else "int32", scales=scales)]

    def conv(self, x, filters, kernel=3, stride=1, padding=SAME, activation=0, dilation=1, groups=1, name=None):
        batch, *sizes, channels = self.shape(x)
        kernel = (kernel, kernel) if isinstance(kernel, int) else kernel
        arrays = self.weighted(x, (filters, *kernel, channels // groups), filters)
        sizes = [slid(size, taps, stride, padding, dilation) for size, taps in zip(sizes, kernel, strict=True)]
        options = padding, stride, stride, activation, dilation, dilation
        return self.op("CONV_2D", [x, *arrays], (batch, *sizes, filters), options, name=name)

    def depthwise(self, x, kernel=3, stride=1, padding=SAME, activation=0, multiplier=1, name=None):
        batch, *sizes, channels = self.shape(x)
        filters = channels * multiplier
        arrays = self.weighted(x, (1, kernel, kernel, filters), filters, axis=3)
        shape = (batch, *(slid(size, kernel, stride, padding) for size in sizes), filters)
        options = padding, stride, stride, multiplier, activation, 1, 1
        return self.op("DEPTHWISE_CONV_2D", [x, *arrays], shape, options, name=name)

    def transposed(self, x, filters, kernel=2, stride=2, padding=SAME, activation=0, name=None):
        batch, *sizes, channels = self.shape(x)
        shape = (batch, *(size * stride + (padding == VALID) * max(kernel - stride, 0) for size in sizes), filters)
        weight, bias = self.weighted(x, (filters, kernel, kernel, channels), filters)
        options = padding, stride, stride, activation
        return self.op("TRANSPOSE_CONV", [self.ints(*shape), weight, x, bias], shape, options, name=name)

    def dense(self, x, units, activation=0, per_channel=False, name=None):
        batch, *sizes = self.shape(x)
        arrays = self.weighted(x, (units, prod(sizes)), units, per_channel=per_channel)
        return self.op("FULLY_CONNECTED", [x, *arrays], (batch, units), (activation,), name=name)

    def pool(self, x, kernel=2, stride=2, padding=VALID, activation=0, code="MAX_POOL_2D", name=None):
        batch, *sizes, channels = self.shape(x)
        shape = (batch, *(slid(size, kernel, stride, padding) for size in sizes), channels)
        return self.op(code, [x], shape, (padding, stride, stride, kernel, kernel, activation), name=name)

    def reduce(self, x, axes=(1, 2), keep=False, code="MEAN", name=None):
        shape = [1 if axis in axes else size for axis, size in enumerate(self.shape(x)) if keep or axis not in axes]
        return self.op(code, [x, self.ints(*axes)], tuple(shape), (keep,), name=name)

    def pad(self, x, *pairs, code="PAD", name=None):
        shape = tuple(size + sum(pair) for size, pair in zip(self.shape(x), pairs, strict=True))
        amounts = self.ints(*(amount for pair in pairs for amount in pair), shape=(len(pairs), 2))
        return self.op(code, [x, amounts], shape, name=name)

    def concat(self, xs, activation=0, name=None):
        shape = (*self.shape(xs[0])[:-1], sum(self.shape(x)[-1] for x in xs))
        return self.op("CONCATENATION", xs, shape, (-1, activation), name=name)

    def reshape(self, x, *shape, name=None):
        return self.op("RESHAPE", [x, self.ints(*shape)], shape, name=name)

    def lstm(self, x, units, time_major=False):
        first, second, channels = self.shape(x)
        weights = [self.weighted(x, (units, size), units, per_channel=False) for size in [channels] * 4 + [units] * 4]
        states = [
            self.tensor((second if time_major else first, units), dtype, state=True)
            for dtype in (self.dtype, "float32" if self.dtype == "float32" else "int16")
        ]
        inputs = [x, *(weight for weight, _ in weights), -1, -1, -1, *(bias for _, bias in weights[:4]), -1, -1]
        options = 4, 10.0, 0.0, time_major
        return self.op("UNIDIRECTIONAL_SEQUENCE_LSTM", [*inputs, *states, *[-1] * 4], (first, second, units), options)

    def svdf(self, x, units, rank, steps):
        filters, is_float = units * rank, self.dtype == "float32"
        memory = "float32" if is_float else "int16"
        weights = self.constant((filters, self.shape(x)[1])), self.constant((filters, steps), memory)
        bias = self.constant((units,)) if is_float else self.constant((units,), "int32", scales=[_SCALE**2])
        state = self.tensor((1, steps * filters), memory, state=True)
        return self.op("SVDF", [x, *weights, bias, state], (1, units), (rank,))

    def looped(self, x, units):
        """A plain recurrent layer as Keras 3 converts it. The loop carries a count, the result, the state and `x`."""
        steps, _, channels = self.shape(x)
        carried = [((1, 1, units),), ((1, units),), (self.shape(x),)]
        condition, body = (Net((), "int32") for _ in range(2))
        for part in (condition, body):
            part.dtype = part.weights = self.dtype
            part.inputs += [part.tensor(*each) for each in carried]
        condition.op("LESS", [condition.x, condition.ints(steps, shape=())], dtype="bool")
        count, _, state, sequence = body.inputs
        of_input = body.dense(body.op("GATHER", [sequence, count], (1, channels)), units)
        of_state = body.op("FULLY_CONNECTED", [state, body.constant((units, units)), -1])
        new = body.op("TANH", [body.op("ADD", [of_input, of_state])])
        more = body.op("ADD", [count, body.ints(1, shape=())], dtype="int32")
        body.outputs = [more, body.reshape(new, 1, 1, units), new, sequence]
        self.parts += [condition, body]
        inputs = [self.ints(0, shape=()), *(self.constant(*each) for each in carried[:2]), x]
        outputs = self.op("WHILE", inputs, [(), *(each for (each,) in carried)], (len(self.parts) - 1, len(self.parts)))
        self.tensors[outputs[0]]["dtype"] = "int32"
        return self.reshape(outputs[1], 1, units)

    def remembered(self, x, rows):
        """`x` below the last rows of the run before, as a streaming model keeps them in a variable."""
        batch, height, *rest = self.shape(x)
        handle = self.op("VAR_HANDLE", [], (), ("", f"rows{x}"), "resource")
        old = self.op("READ_VARIABLE", [handle], (batch, rows, *rest))
        both = self.op("CONCATENATION", [old, x], (batch, rows + height, *rest), (1,))
        last = self.op("SLICE", [both, self.ints(0, height, 0, 0), self.ints(1, rows, *rest)], self.shape(old))
        self.op("ASSIGN_VARIABLE", [handle, last], [])
        return both

    def dilated_in_blocks(self, x, filters, dilation=2):
        """A 3×3 `same` convolution as three operators. With an open batch, the batch stays 1 in between."""
        _, height, width, channels = self.shape(x)
        block, batch = self.ints(dilation, dilation), 1 if self.open_batch else dilation**2
        shape = (batch, height // dilation + 2, width // dilation + 2, channels)
        blocks = self.op("SPACE_TO_BATCH_ND", [x, block, self.ints(*[dilation] * 4, shape=(2, 2))], shape)
        inputs = [self.conv(blocks, filters, padding=VALID, name="net/wide/convolution"), block]
        return self.op("BATCH_TO_SPACE_ND", [*inputs, self.ints(0, 0, 0, 0, shape=(2, 2))], (1, height, width, filters))

    def save(self, path, *outputs):
        path.write_bytes(self.bytes(*outputs))
        return str(path)

    def bytes(self, *outputs):
        """The outputs are by default the last operator's."""
        writer = _Writer()
        nets = [self, *self.parts]
        data = [b"", *(each.get("data", b"") for net in nets for each in net.tensors), *self.metadata.values()]
        buffers = [writer.table({0: ("o", writer.raw(each))} if each else {}) for each in data]
        codes = list(dict.fromkeys(code for net in nets for code, *_ in net.operators))
        subgraphs, start = [], 0
        for net in nets:
            subgraph = {
                0: ("t", [net._tensor(writer, index, **each) for index, each in enumerate(net.tensors, start)]),
                1: ("v", net.inputs),
                2: ("v", (net is self and outputs) or net.outputs or net.operators[-1][2]),
                3: ("t", [_operator(writer, codes.index(each[0]), *each) for each in net.operators]),
            }
            subgraphs.append(writer.table(subgraph))
            start += len(net.tensors)
        metadata = [
            writer.table({0: ("s", name), 1: ("i", index)}) for index, name in enumerate(self.metadata, start + 1)
        ]
        model = {
            0: ("i", 3),
            1: ("t", [_code(writer, code) for code in codes]),
            2: ("t", subgraphs),
            4: ("t", buffers),
            6: ("t", metadata),
        }
        writer.builder.Finish(writer.table(model), b"TFL3")
        return bytes(writer.builder.Output())

    def _tensor(self, writer, index, shape, dtype, name, scales, zero=0, axis=0, data=None, state=False):
        fields = {0: ("v", shape), 1: ("b", TYPES[dtype][0]), 2: ("i", index + 1), 3: ("s", name)}
        fields[5] = "b", state
        if scales:
            vectors = writer.vector("f", scales), writer.vector("q", [zero] * len(scales))
            fields[4] = "o", writer.table({2: ("o", vectors[0]), 3: ("o", vectors[1]), 6: ("i", axis)})
        if self.open_batch and data is None and dtype != "int32":
            fields[7] = "v", [-1 if axis in self.open_axes else size for axis, size in enumerate(shape)]
        return writer.table(fields)


def _code(writer, code):
    number = CODES.index(code if code in CODES else "CUSTOM")
    custom = {} if code in CODES else {1: ("s", code)}
    return writer.table({0: ("b", min(number, 127)), 3: ("i", number)} | custom)


def _operator(writer, index, code, inputs, outputs, options):
    fields = {0: ("i", index), 1: ("v", inputs), 2: ("v", outputs)}
    if code in OPTIONS:
        number, kinds = OPTIONS[code]
        fields |= {3: ("b", number), 4: ("o", writer.table(dict(enumerate(zip(kinds, options, strict=False)))))}
    return writer.table(fields)


class _Writer:
    def __init__(self):
        self.builder = flatbuffers.Builder()

    def raw(self, data):
        self.builder.Prep(16, len(data))
        return self.builder.CreateByteVector(data)

    def vector(self, kind, values):
        prepend = {"i": "Int32", "q": "Int64", "f": "Float32", "o": "UOffsetTRelative"}[kind]
        width = 8 if kind == "q" else 4
        self.builder.StartVector(width, len(values), width)
        for value in reversed(values):
            getattr(self.builder, f"Prepend{prepend}")(value)
        return self.builder.EndVector()

    def table(self, fields):
        """A field is a number (`b`, `i`, `f`), an offset (`o`), a text (`s`), integers (`v`) or tables (`t`)."""
        builder = self.builder
        makers = {"s": builder.CreateString, "v": lambda v: self.vector("i", v), "t": lambda t: self.vector("o", t)}
        made = {
            at: ("o", makers[kind](value)) if kind in makers else (kind, value) for at, (kind, value) in fields.items()
        }
        builder.StartObject(max(fields, default=-1) + 1)
        for at, (kind, value) in made.items():
            prepend = {"b": "Int8", "i": "Int32", "f": "Float32", "o": "UOffsetTRelative"}[kind]
            getattr(builder, f"Prepend{prepend}Slot")(at, value, None)
        return builder.EndObject()
