"""The config inside a `.keras` archive or an HDF5 file. Weights' values are never read."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import BinaryIO, NamedTuple

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.limits import MAX_FILE_BYTES
from cnncalc.formats.extras import require
from cnncalc.formats.keras.read.fields import Malformed
from cnncalc.graph import Array

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MARKING_VERSIONS = re.compile(r"2\.([5-9]|\d\d)")  # of Keras; 3 tags shared layers only in an archive


class Saved(NamedTuple):
    config: bytes
    marks_sharing: bool = False  # whether a layer that nested models share would be tagged
    rows: Mapping[str, int] = {}  # of each layer's matrix, for a Sequential in HDF5
    counts: tuple[int, int] | None = None  # Keras's own, of all weights and of trainable ones, for a model in memory
    unused: Sequence[Array] = ()  # the weights of that model which belong to none of its layers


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
    import subprocess

    program = os.path.join(os.path.dirname(__file__), "hdf5_program.py")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run([sys.executable, "-S", program], stdin=file, capture_output=True, env=environment)
    if result.returncode:
        raise Malformed("this HDF5 file is cut short or damaged")
    line, _, config = result.stdout.partition(b"\n")
    if not config:
        raise Malformed(
            "this HDF5 file holds no model: only weights, or other data",
            'save the whole model, with `model.save("model.keras")` in place of `save_weights`',
        )
    facts = json.loads(line)
    return Saved(config, bool(_MARKING_VERSIONS.match(facts["version"])), facts["rows"])
