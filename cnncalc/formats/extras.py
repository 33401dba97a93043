"""Optional packages."""

from __future__ import annotations

from importlib.util import find_spec

from cnncalc.core.diagnostics import UsageError


def require(package: str, extra: str, purpose: str) -> None:
    """Say how to install `package` if it is missing, without importing it."""
    if find_spec(package) is None:
        raise UsageError(
            f"{purpose} needs the `{package}` package; install it with `pip install {package}`, "
            f'or with `pip install ".[{extra}]"` in the cnncalc checkout'
        )
