"""ONNX's messages in Protocol Buffers' wire format, as dictionaries.

The protobuf library copies a whole file into memory, several times over. This steps over the weights instead.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from typing import IO, Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_ITEMS, MAX_NESTING

MAX_BYTES = 2**31 - 1  # of one message, for other programs
Message = dict[str, Any]  # a field that is absent has no key

# The fields that matter, from onnx.proto, as `NUMBER:NAME:TYPE`. A `*` marks a list; `data` is bytes left in the file.
_DECLARED = {
    "Model": "1:ir_version:int 2:producer_name:text 7:graph:Graph 8:opset_import:Opset* 25:functions:Function*",
    "Opset": "1:domain:text 2:version:int",
    "Graph": """1:node:Node* 2:name:text 5:initializer:Tensor* 10:doc_string:text 11:input:Value* 12:output:Value*
        13:value_info:Value* 15:sparse_initializer:Sparse* 16:metadata_props:Entry*""",
    "Function": """1:name:text 4:input:text* 5:output:text* 7:node:Node* 10:domain:text 11:attribute_proto:Attribute*
        13:overload:text""",
    "Node": """1:input:text* 2:output:text* 3:name:text 4:op_type:text 5:attribute:Attribute* 7:domain:text
        8:overload:text 9:metadata_props:Entry*""",
    "Attribute": """1:name:text 2:f:float 3:i:int 4:s:text 5:t:Tensor 6:g:Graph 7:floats:float* 8:ints:int*
        9:strings:text* 20:type:int 21:ref_attr_name:text 22:sparse_tensor:Sparse""",
    "Tensor": """1:dims:int* 2:data_type:int 4:float_data:data* 5:int32_data:data* 7:int64_data:data* 8:name:text
        9:raw_data:data* 10:double_data:data* 11:uint64_data:data* 13:external_data:Entry*""",
    "Sparse": "1:values:Tensor 3:dims:int*",
    "Entry": "1:key:text 2:value:text",
    "Value": "1:name:text 2:type:Type 4:metadata_props:Entry*",
    "Type": "1:tensor_type:TensorType",
    "TensorType": "1:elem_type:int 2:shape:Shape",
    "Shape": "1:dim:Dimension*",
    "Dimension": "1:dim_value:int 2:dim_param:text",
}
_FIELDS = {
    message: {
        int(number): (name, kind.rstrip("*"), kind.endswith("*"))
        for number, name, kind in (field.split(":") for field in fields.split())
    }
    for message, fields in _DECLARED.items()
}
_UNKNOWN = ("", "", False)
_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5  # the wire types
_WIDTHS = {_FIXED64: 8, _FIXED32: 4}
_READ_WHOLE = 2**14  # a longer message is read from the file field by field
_MAX_ENTRIES = 5 * MAX_ITEMS  # in one list
_MAX_SPARE = 2**14  # fields of one message that are unknown, or given again
_MAX_TEXT = 2**22  # bytes that are read of one text; a vendor's attribute may hold a whole compiled model
_MAX_PIECES = 2**11  # of one `data` field; a few programs write each value as a field of its own


class Malformed(Exception):
    pass


class FileBytes:
    """A file's bytes, read as they are indexed. A memory map would count each page near those that it touched."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.size = file, file.seek(0, 2)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int):
            return self[key : key + 1][0]
        self._file.seek(key.start)
        return self._file.read(key.stop - key.start)


def decode_model(file: FileBytes) -> Message:
    """Each `data` field is a list of the slices of the file that hold it. Raises `Malformed`."""
    try:
        return _decode("Model", file, 0, file.size, 0, 0)
    except (IndexError, KeyError, struct.error):
        raise Malformed from None


def _decode(message: str, data: bytes | FileBytes, at: int, end: int, offset: int, depth: int) -> Message:
    """`offset` is where `data` starts in the file."""
    if depth > MAX_NESTING:
        raise Malformed
    if isinstance(data, FileBytes) and end - at <= _READ_WHOLE:
        data, at, end, offset = data[at:end], 0, end - at, at
    fields = _FIELDS[message]
    found: Message = {}
    spare = 0
    while at < end:
        tag, start = (data[at], at + 1) if data[at] < 128 else _varint(data, at)
        wire = tag & 7
        if wire in _WIDTHS:
            at = start + _WIDTHS[wire]
        else:
            number, at = (data[start], start + 1) if data[start] < 128 else _varint(data, start)
            if wire == _SIZED:
                start, at = at, at + number
        if at > end or at < start or tag < 8 or wire not in (_VARINT, _SIZED, _FIXED32, _FIXED64):
            raise Malformed
        name, kind, is_list = fields.get(tag >> 3, _UNKNOWN)
        if not is_list and (not name or name in found) and (spare := spare + 1) > _MAX_SPARE:
            raise Malformed
        values: Any
        if not name:
            continue
        if kind == "text":
            values = (data[start : at if at - start < _MAX_TEXT else start + _MAX_TEXT].decode(errors="replace"),)
        elif kind == "int" and wire == _VARINT:
            values = (number,)
        elif kind in ("int", "float"):
            if at - start > 4 * _MAX_ENTRIES:
                raise _too_long()
            packed = data[start:at]
            values = tuple(varints(packed)) if kind == "int" else struct.unpack(f"<{len(packed) // 4}f", packed)
        elif kind == "data":
            values = (slice(offset + start, offset + at),) * (len(found.get(name, ())) < _MAX_PIECES)
        else:
            values = (_decode(kind, data, start, at, offset, depth + 1),)
        if not is_list:
            found[name] = values[-1]
        elif name not in found:
            found[name] = [*values]
        elif len(found[name]) < (MAX_ITEMS if kind == "Node" else _MAX_ENTRIES):
            found[name] += values
        else:
            raise _too_long()
    return found


def _too_long() -> Fault:
    limit = f"is over the limit of {MAX_ITEMS:,} nodes, or {_MAX_ENTRIES:,} entries in another list"
    return Fault("limit-exceeded", limit, "export a smaller part of the model")


def _varint(data: bytes | FileBytes, at: int) -> tuple[int, int]:
    """A signed 64-bit number in groups of seven bits, and where the next thing starts."""
    number = 0
    for shift in range(0, 70, 7):
        byte, at = data[at], at + 1
        number |= (byte & 127) << shift
        if byte < 128:
            return (number + 2**63) % 2**64 - 2**63, at
    raise Malformed


def varints(data: bytes) -> Iterator[int]:
    at = 0
    while at < len(data):
        number, at = _varint(data, at)
        yield number


def encode(message: str, values: Mapping[str, Any]) -> list[bytes]:
    """In pieces, so that no weight is copied. A `data` field is given as its pieces."""
    pieces = []
    for number, (name, kind, is_list) in _FIELDS[message].items():
        for value in () if name not in values else values[name] if is_list and kind != "data" else [values[name]]:
            if kind == "int":
                pieces.append(_packed(number << 3 | _VARINT) + _packed(value))
            elif kind == "float":
                pieces.append(_packed(number << 3 | _FIXED32) + struct.pack("<f", value))
            else:
                body = [value.encode(errors="replace")] if kind == "text" else value
                body = encode(kind, value) if kind in _FIELDS else body
                pieces += [_packed(number << 3 | _SIZED) + _packed(sum(map(len, body))), *body]
    return pieces


def _packed(number: int) -> bytes:
    groups, number = [], number % 2**64
    while number > 127:
        groups.append(number & 127 | 128)
        number >>= 7
    return bytes([*groups, number])
