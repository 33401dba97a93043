"""Stored tensors: the shape and type of each, and the values of those small enough to be settings."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from math import prod

from cnncalc.core.limits import MAX_AXES
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.protobuf import FileBytes, Message, varints
from cnncalc.formats.onnx.read.program import MAX_KNOWN_VALUES, invalid

# In the order of TensorProto.DataType.
_TYPES = """undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64
    complex128 bfloat16 float8 float8 float8 float8 uint4 int4 float4 float8 uint2 int2 float6 float6""".split()  # noqa: SIM905
# For `struct`. A bfloat16 is the upper half of a float32.
CODES = {
    "float16": "e",
    "bfloat16": "H",
    "float32": "f",
    "float64": "d",
    "bool": "?",
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
}
_MAX_FLOATS = 128  # more are never a setting
_MAX_FILLED = 2**16  # values that are read to see whether they are all the same
_MAX_EXTERNAL_FLOATS = 8  # so that figures never depend on whether the weights' file is there


def dtype_of(element_type: int) -> str:
    return _TYPES[element_type] if 0 <= element_type < len(_TYPES) else f"number {element_type}"


def checked_dims(dims: Sequence[int]) -> Shape:
    if len(dims) > MAX_AXES or (dims and not 0 <= min(dims) <= max(dims) < 2**63):
        raise invalid(f"has a tensor with a size that is negative or past 64 bits, or with over {MAX_AXES} axes")
    return tuple(dims)


def read_tensor(tensor: Message, file: FileBytes, folder: str) -> Const:
    dims, dtype = checked_dims(tensor.get("dims", ())), dtype_of(tensor.get("data_type", 0))
    size, const = prod(dims), Const(dims, None, dtype)
    if dtype not in CODES or size > _MAX_FILLED:
        return const
    width, is_float = struct.calcsize(CODES[dtype]), "float" in dtype
    is_setting = size <= (_MAX_FLOATS if is_float else MAX_KNOWN_VALUES)

    def joined(*fields: str) -> bytes:
        pieces = [piece for field in fields for piece in tensor.get(field, ())]
        is_sound = sum(piece.stop - piece.start for piece in pieces) <= 10 * size
        return b"".join(file[piece] for piece in pieces if is_sound)

    raw = joined("raw_data", "float_data", "double_data")
    if "external_data" in tensor and size <= (_MAX_EXTERNAL_FLOATS if is_float else MAX_KNOWN_VALUES):
        raw = _external_bytes(tensor, folder, size * width)
    elif not raw and size <= MAX_KNOWN_VALUES:
        numbers = varints(joined("int32_data", "int64_data", "uint64_data"))
        raw = b"".join((number % 256**width).to_bytes(width, "little") for number in numbers)
    if len(raw) != size * width:
        return const
    if is_setting:
        return const._replace(values=_unpacked(raw, dtype, size))
    return const._replace(fill=float(_unpacked(raw[:width], dtype, 1)[0])) if raw == raw[:width] * size else const


def _unpacked(raw: bytes, dtype: str, count: int) -> tuple[float, ...]:
    values = struct.unpack(f"<{count}{CODES[dtype]}", raw)
    if dtype == "bfloat16":
        return struct.unpack(f"<{count}f", struct.pack(f"<{count}I", *(bits << 16 for bits in values)))
    return values


def _external_bytes(tensor: Message, folder: str, count: int) -> bytes:
    """Nothing, unless the data is in a plain file under the model's folder."""
    entries = {entry.get("key"): entry.get("value", "") for entry in tensor["external_data"]}
    try:
        path = os.path.realpath(os.path.join(folder, entries["location"]))
        if os.path.commonpath([folder, path]) != folder or not os.path.isfile(path):
            return b""
        with open(path, "rb") as file:
            file.seek(int(entries.get("offset", 0)))
            return file.read(count)
    except (OSError, KeyError, ValueError, OverflowError):
        return b""
