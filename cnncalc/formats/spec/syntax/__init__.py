"""YAML as a tree that keeps positions."""
