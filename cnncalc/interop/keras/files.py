"""The config inside a `.keras` archive or an HDF5 file. Weights are never read."""

from __future__ import annotations

from typing import BinaryIO

from cnncalc.diagnostics import UsageError
from cnncalc.interop.extras import require
from cnncalc.interop.keras.fields import Malformed
from cnncalc.limits import MAX_FILE_BYTES

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def config_text(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            # The suffix does not tell: until 2.12, Keras wrote HDF5 into files named `.keras`.
            return _from_hdf5(file) if file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE else _from_archive(file)
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None


def _from_archive(file: BinaryIO) -> bytes:
    import zipfile

    try:
        with zipfile.ZipFile(file) as archive, archive.open("config.json") as config:
            return config.read(MAX_FILE_BYTES + 1)
    except KeyError:
        raise Malformed("this archive has no config.json, so it is not a Keras model") from None
    except Exception:  # each compression method has errors of its own
        raise Malformed("this is not a whole `.keras` archive or HDF5 file; it may be cut short or damaged") from None


def _from_hdf5(file: BinaryIO) -> bytes:
    require("h5py", "keras", "reading an HDF5 model")
    import h5py  # type: ignore[import-untyped]

    try:
        with h5py.File(file, "r") as root:
            config = root.attrs.get("model_config")
    except Exception:  # h5py raises half a dozen types for damage
        raise Malformed("this HDF5 file is cut short or damaged") from None
    if not isinstance(config, str | bytes):
        raise Malformed(
            "this HDF5 file holds no model: only weights, or other data",
            'save the whole model, with `model.save("model.keras")` in place of `save_weights`',
        )
    return config.encode(errors="replace") if isinstance(config, str) else config
