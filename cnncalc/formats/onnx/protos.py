"""The `onnx` package's generated protobuf classes, without the package's slow start-up."""

from __future__ import annotations

import os
import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from typing import Any

from cnncalc.formats.extras import require

MODULE = "onnx.onnx_ml_pb2"
MAX_BYTES = 2**31 - 1  # of one protobuf message


def protos(purpose: str) -> Any:
    """The module of `ModelProto`. It is registered under its real name, so a later `import onnx` shares it."""
    if MODULE not in sys.modules:
        require("onnx", "onnx", purpose)
        package: Any = find_spec("onnx")
        path = os.path.join(package.submodule_search_locations[0], "onnx_ml_pb2.py")
        spec: Any = spec_from_file_location(MODULE, path)
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[MODULE] = module
    return sys.modules[MODULE]
