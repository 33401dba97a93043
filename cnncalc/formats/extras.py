"""Optional packages."""

from __future__ import annotations

from cnncalc.core.diagnostics import UsageError


def is_keras_object(found: object) -> bool:
    """A layer or a model, of any version. With Keras's PyTorch backend, those are PyTorch modules too."""
    return any(each.__name__ == "Layer" and "keras" in each.__module__ for each in type(found).__mro__)


def require(package: str, extra: str, purpose: str) -> None:
    """Say how to install `package` if it is missing, without importing it."""
    from importlib.util import find_spec

    if find_spec(package) is None:
        raise UsageError(
            f"{purpose} needs the `{package}` package; install it with `pip install {package}`, "
            f'or with `pip install ".[{extra}]"` in the cnncalc checkout'
        )
