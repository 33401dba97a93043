"""Finds and reads the specs that `include` names, each once."""

from __future__ import annotations

import os

from cnncalc.core.diagnostics import Fault, suggest
from cnncalc.core.limits import MAX_FILE_BYTES
from cnncalc.formats.spec.document import Document
from cnncalc.formats.spec.files import bundled_specs, read_limited


class Includes:
    def __init__(self) -> None:
        self._documents: dict[str, Document] = {}
        self.paths: dict[str, None] = {}  # each that was asked for, as it was named

    def document(self, model: str, including_path: str) -> Document:
        path = self._path(model, including_path)
        identity = os.path.realpath(path)
        if identity not in self._documents:
            if sum(len(known.file.data) for known in self._documents.values()) > MAX_FILE_BYTES:
                message = f"the included files are over the limit of {MAX_FILE_BYTES // 10**6} MB together"
                raise Fault("limit-exceeded", message, "include fewer")
            try:
                with open(path, "rb") as stream:
                    self._documents[identity] = Document(read_limited(stream), path)
            except OSError as error:
                raise Fault(
                    "invalid-include", f"`{model}` can't be read: {error.strerror}", "check its permissions"
                ) from None
        if not self._documents[identity].has_layers:
            # It could be any file, and CI logs are often public, so nothing of it is quoted.
            help = f"a spec is valid YAML with `input` and `layers`; `cnncalc lint {path}` shows what this one lacks"
            raise Fault("invalid-include", f"`{model}` is not a spec", help)
        return self._documents[identity]

    def _path(self, model: str, including_path: str) -> str:
        if os.path.isabs(model):
            raise Fault("invalid-include", f"`{model}` is an absolute path", "give the path relative to this file")
        path = bundled_specs().get(model) or os.path.join(os.path.dirname(including_path), model)
        self.paths[path] = None
        if not os.path.isfile(path):
            message = f"there is no bundled spec or file `{model[:200]}`"
            if "." in model:
                raise Fault("invalid-include", message, "paths are relative to this file")
            raise Fault("invalid-include", message, lambda: suggest(model, bundled_specs(), "bundled specs"))
        return path
