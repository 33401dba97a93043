"""The config inside a `.keras` archive or an HDF5 file. Weights' values are never read."""

from __future__ import annotations

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, BinaryIO, NamedTuple

from cnncalc.diagnostics import UsageError
from cnncalc.interop.extras import require
from cnncalc.interop.keras.fields import Malformed
from cnncalc.limits import MAX_FILE_BYTES

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MARKING_VERSIONS = re.compile(r"2\.([5-9]|\d\d)")  # of Keras; 3 tags shared layers only in an archive


class Saved(NamedTuple):
    config: bytes
    marks_sharing: bool = False  # whether a layer that nested models share would be tagged
    rows: Mapping[str, int] = MappingProxyType({})  # of each layer's matrix, for a Sequential in HDF5


def read_saved(path: str) -> Saved:
    try:
        with open(path, "rb") as file:
            # The suffix does not tell: until 2.12, Keras wrote HDF5 into files named `.keras`.
            return _from_hdf5(file) if file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE else _from_archive(file)
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None


def _from_archive(file: BinaryIO) -> Saved:
    import zipfile

    try:
        with zipfile.ZipFile(file) as archive, archive.open("config.json") as config:
            return Saved(config.read(MAX_FILE_BYTES + 1), marks_sharing=True)
    except KeyError:
        raise Malformed("this archive has no config.json, so it is not a Keras model") from None
    except Exception:  # each compression method has errors of its own
        raise Malformed("this is not a whole `.keras` archive or HDF5 file; it may be cut short or damaged") from None


def _from_hdf5(file: BinaryIO) -> Saved:
    require("h5py", "keras", "reading an HDF5 model")
    import h5py  # type: ignore[import-untyped]

    try:
        with h5py.File(file, "r") as root:
            config, version = root.attrs.get("model_config"), str(root.attrs.get("keras_version"))
            config = config.encode(errors="replace") if isinstance(config, str) else config
            is_sequential = isinstance(config, bytes) and b'"Sequential"' in config[:40]
            rows = _matrix_rows(root) if is_sequential else {}
    except Exception:  # h5py raises half a dozen types for damage
        raise Malformed("this HDF5 file is cut short or damaged") from None
    if not isinstance(config, bytes):
        raise Malformed(
            "this HDF5 file holds no model: only weights, or other data",
            'save the whole model, with `model.save("model.keras")` in place of `save_weights`',
        )
    return Saved(config, bool(_MARKING_VERSIONS.match(version)), rows)


def _matrix_rows(root: Any) -> dict[str, int]:
    rows = {}
    for name in _member(root, "model_weights") or ():
        group = _member(root, f"model_weights/{name}")
        for path in group.attrs.get("weight_names", ())[:1] if group else ():
            array = _member(group, path.decode() if isinstance(path, bytes) else path)
            if not getattr(array, "is_virtual", True) and array.ndim == 2:
                rows[name] = array.shape[0]
    return rows


def _member(group: Any, path: str) -> Any:
    """None if the way there has a link, which could lead to another file."""
    import h5py

    for name in path.split("/"):
        if not (name and isinstance(group, h5py.Group) and isinstance(group.get(name, getlink=True), h5py.HardLink)):
            return None
        group = group[name]
    return group
