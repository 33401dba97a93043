"""A program that reads an HDF5 model from standard input, and writes a line of JSON about it and then its config.

It has a process of its own because the HDF5 library crashes or loops for ever on some damaged files.
"""

from __future__ import annotations

import faulthandler
import json
import os
import sys
from typing import Any

import h5py  # type: ignore[import-untyped]

_SECONDS = 5
_KERNEL_DEPTH = 3  # as in `dense/sequential/dense/kernel`


def main() -> None:
    faulthandler.dump_traceback_later(_SECONDS, exit=True)
    with h5py.File(sys.stdin.buffer, "r") as root:
        config = root.attrs.get("model_config")
        config = config.encode(errors="replace") if isinstance(config, str) else config
        config = config if isinstance(config, bytes) else b""
        layers = _members(root).get("model_weights") if b'"Sequential"' in config[:40] else None
        rows = {name: count for name, layer in _members(layers).items() if (count := _kernel_rows(layer))}
        facts = {"version": str(root.attrs.get("keras_version")), "rows": rows}
    sys.stdout.buffer.write(json.dumps(facts).encode() + b"\n" + config)
    sys.stdout.flush()
    os._exit(0)  # unloading NumPy takes as long as the reading


def _kernel_rows(group: Any) -> int | None:
    """Of a dense layer's matrix. A nested model has many members, and is not looked into."""
    for _ in range(_KERNEL_DEPTH):
        members = _members(group) if isinstance(group, h5py.Group) and len(group) <= 2 else {}
        kernel = members.get("kernel", members.get("kernel:0"))
        if isinstance(kernel, h5py.Dataset):
            return int(kernel.shape[0]) if not kernel.is_virtual and kernel.ndim == 2 else None
        group = next(iter(members.values()), None)
    return None


def _members(group: Any) -> dict[str, Any]:
    """Without links, which could lead to another file."""
    names = group if isinstance(group, h5py.Group) else ()
    return {name: group[name] for name in names if isinstance(group.get(name, getlink=True), h5py.HardLink)}


if __name__ == "__main__":
    main()
