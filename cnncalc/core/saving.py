"""Writes a result to a file without ever leaving half of one."""

from __future__ import annotations

import os
from contextlib import suppress

from cnncalc.core.diagnostics import UsageError


def write_file(path: str | os.PathLike[str], content: str | bytes) -> None:
    """An existing file is replaced only once all is written, and keeps its permissions and the links to it."""
    import shutil  # only now: it loads three compression libraries, and most results go to standard output

    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    target = os.path.realpath(path)
    scratch = os.path.join(os.path.dirname(target), f".cnncalc-{os.urandom(6).hex()}")
    is_device = os.path.exists(path) and not os.path.isfile(path)
    try:
        if not os.path.basename(path):
            raise UsageError(f"can't write {path}: it names a folder")
        if os.path.isfile(target) and not os.access(target, os.W_OK):
            raise UsageError(f"can't write {path}: it is read-only")
        with open(path if is_device else scratch, "wb") as stream:
            stream.write(data)
        if not is_device:
            with suppress(FileNotFoundError):
                shutil.copymode(target, scratch)
            os.replace(scratch, target)
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            os.remove(scratch)
