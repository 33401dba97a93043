"""The spec language."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cnncalc.formats.spec.source import SpecSource


def read_spec(data: bytes, path: str) -> SpecSource:
    """The reader and YAML are loaded only now, since other formats need just the names of the bundled specs."""
    from cnncalc.formats.spec.document import Document
    from cnncalc.formats.spec.source import SpecSource

    return SpecSource(Document(data, path))
