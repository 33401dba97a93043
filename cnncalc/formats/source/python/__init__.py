"""Follows a subset of Python on constants and shapes. All else is unknown, which matters only if it reaches a model."""
