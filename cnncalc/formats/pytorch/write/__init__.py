"""A graph → PyTorch source."""
