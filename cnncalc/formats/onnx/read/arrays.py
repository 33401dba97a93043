"""Stored tensors: the shape of each, and the values of those small enough to be settings."""

from __future__ import annotations

import os
import struct
from math import prod
from typing import Any

from cnncalc.formats.onnx.read.values import MAX_KNOWN_VALUES, MAX_RANK, Const, invalid

# TensorProto.DataType → the dtype, its `struct` code, and the field that holds values which are not raw bytes.
ELEMENT_TYPES = {
    1: ("float32", "f", "float_data"),
    2: ("uint8", "B", "int32_data"),
    3: ("int8", "b", "int32_data"),
    4: ("uint16", "H", "int32_data"),
    5: ("int16", "h", "int32_data"),
    6: ("int32", "i", "int32_data"),
    7: ("int64", "q", "int64_data"),
    9: ("bool", "?", "int32_data"),
    10: ("float16", "e", "int32_data"),
    11: ("float64", "d", "double_data"),
    12: ("uint32", "I", "uint64_data"),
    13: ("uint64", "Q", "uint64_data"),
    16: ("bfloat16", "", ""),
}
_OTHER_TYPE = ("float32", "", "")  # such as the 4- and 8-bit floats, of which only shapes matter
_MAX_SCALES = 8


def dtype_of(element_type: int) -> str:
    return ELEMENT_TYPES.get(element_type, _OTHER_TYPE)[0]


def read_tensor(tensor: Any, folder: str) -> Const:
    dims = checked_dims(tensor.dims)
    dtype, code, field = ELEMENT_TYPES.get(tensor.data_type, _OTHER_TYPE)
    size = prod(dims)
    if not code or size > MAX_KNOWN_VALUES:
        return Const(dims, None, dtype, fill=_repeated(tensor.raw_data, code) if code and len(dims) == 1 else None)
    layout = struct.Struct(f"<{size}{code}")
    if tensor.external_data:
        is_setting = size <= _MAX_SCALES or dtype in ("int32", "int64")
        raw = _external_bytes(tensor, folder, layout.size) if is_setting else b""
    elif listed := getattr(tensor, field):
        if dtype != "float16":
            return Const(dims, tuple(listed) if len(listed) == size else None, dtype)
        raw = b"".join((bits & 0xFFFF).to_bytes(2, "little") for bits in listed)
    else:
        raw = tensor.raw_data
    return Const(dims, layout.unpack(raw) if len(raw) == layout.size else None, dtype)


def _repeated(raw: bytes, code: str) -> float | None:
    first = raw[: struct.calcsize(code)]
    return (
        float(struct.unpack(f"<{code}", first)[0])
        if raw and raw == first * (len(raw) // struct.calcsize(code))
        else None
    )


def checked_dims(dims: Any) -> tuple[int, ...]:
    if len(dims) > MAX_RANK or min(dims, default=0) < 0:
        raise invalid(f"has a tensor with a negative size or over the limit of {MAX_RANK} axes")
    return tuple(dims)


def _external_bytes(tensor: Any, folder: str, count: int) -> bytes:
    """Nothing, unless the data is in a plain file under the model's folder."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    try:
        path = os.path.realpath(os.path.join(folder, entries["location"]))
        if os.path.commonpath([folder, path]) != folder or not os.path.isfile(path):
            return b""
        with open(path, "rb") as file:
            file.seek(int(entries.get("offset", 0)))
            return file.read(count)
    except (OSError, KeyError, ValueError, TypeError, OverflowError):
        return b""
