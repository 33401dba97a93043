"""Keys as people type them: any case, with or without `_`, `-` and spaces."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=4096)
def plain(key: str) -> str:
    """What is left of a key once spelling is set aside. A single letter keeps its case: K is not k."""
    return key if len(key) == 1 else "".join(key.lower().replace("_", " ").replace("-", " ").split())


def spellings(names: Iterable[str], aliases: dict[str, str] | None = None) -> dict[str, str]:
    """Plain spelling → name, for `names` and for those space-separated `aliases` that belong to one of them."""
    table = {plain(name): name for name in names}
    for name, others in (aliases or {}).items():
        if meant := table.get(plain(name)):  # `name` may be another's alias, as `size` is of `units`
            for other in others.split():
                table.setdefault(plain(other), meant)
    return table
