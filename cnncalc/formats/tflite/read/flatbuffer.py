"""The `flatbuffers` library trusts its input. This checks each offset and count before anything follows it."""

from __future__ import annotations

import struct
from collections.abc import Callable
from mmap import mmap
from typing import Any

from flatbuffers.table import Table as UncheckedTable

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_ITEMS, MAX_NAME_LENGTH

_OFFSET_BYTES = 4
_REREADS = 8


def damaged(what: str) -> Fault:
    """The message follows `the file`."""
    return Fault("invalid-model", f"is damaged or cut short: {what}", "copy or convert it again")


class Flatbuffer:
    def __init__(self, data: bytes | mmap) -> None:
        self.data = data
        # Many offsets may lead to one long list, so a small file could otherwise take any time to read.
        self._bytes_left = _REREADS * len(data)

    def root(self) -> Table:
        return self.table_at(0)

    def check(self, start: int, size: int) -> None:
        if start < 0 or start + size > len(self.data):
            raise damaged(f"it refers to byte {start + size * (start >= 0):,}, but has only {len(self.data):,}")

    def read(self, start: int, kind: str, count: int = 1) -> tuple[Any, ...]:
        """`kind` is a letter of `struct`."""
        size = struct.calcsize(f"<{kind}") * count
        self.check(start, size)
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise damaged("its parts overlap")
        return struct.unpack_from(f"<{count}{kind}", self.data, start)

    def follow(self, position: int) -> int:
        return position + int(self.read(position, "I")[0])

    def table_at(self, position: int) -> Table:
        return Table(self, self.follow(position))


class Table:
    """A field is named by its number in the schema. One that is absent reads as its default, or as empty."""

    def __init__(self, file: Flatbuffer, position: int) -> None:
        fields = position - file.read(position, "i")[0]
        file.check(fields, 2)
        size = struct.unpack_from("<H", file.data, fields)[0]
        if size < 4 or size % 2:
            raise damaged(f"there is no table at byte {position:,}")
        file.check(fields, size)
        self._file, self._position = file, position
        self._offset: Callable[[int], int] = UncheckedTable(file.data, position).Offset

    def _place(self, field: int) -> int | None:
        offset = self._offset(4 + 2 * field)
        return self._position + offset if offset else None

    def has(self, field: int) -> bool:
        return self._place(field) is not None

    def scalar(self, field: int, kind: str, default: float = 0) -> Any:
        place = self._place(field)
        return default if place is None else self._file.read(place, kind)[0]

    def extent(self, field: int, width: int = 1) -> tuple[int, int]:
        """Where a vector's entries start and how many there are, without reading any."""
        if (place := self._place(field)) is None:
            return 0, 0
        start = self._file.follow(place)
        count = self._file.read(start, "I")[0]
        self._file.check(start + _OFFSET_BYTES, count * width)
        return start + _OFFSET_BYTES, count

    def integers(self, field: int) -> tuple[int, ...]:
        start, count = self._listed(field)
        return self._file.read(start, "i", count)

    def text(self, field: int) -> str:
        start, count = self.extent(field)
        if start:
            self._file.check(start, count + 1)  # a zero ends it
        return str(self._file.read(start, "s", min(count, MAX_NAME_LENGTH))[0].decode(errors="replace"))

    def table(self, field: int) -> Table | None:
        place = self._place(field)
        return None if place is None else self._file.table_at(place)

    def tables(self, field: int) -> list[Table]:
        start, count = self._listed(field)
        return [self._file.table_at(start + _OFFSET_BYTES * index) for index in range(count)]

    def _listed(self, field: int) -> tuple[int, int]:
        start, count = self.extent(field, _OFFSET_BYTES)
        if count > MAX_ITEMS:
            message = f"has a list of {count:,} entries, over the limit of {MAX_ITEMS:,}"
            raise Fault("limit-exceeded", message, "split the model")
        return start, count
