"""Questions that are answered by building a model again: which sizes work, and how costs vary."""
