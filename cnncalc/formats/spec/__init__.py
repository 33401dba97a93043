"""The YAML spec language: file → positioned tree → items → graph."""

from cnncalc.formats.spec.source import read_spec

__all__ = ["read_spec"]
