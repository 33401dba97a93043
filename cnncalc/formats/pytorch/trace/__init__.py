"""Runs a module on tensors without data, and hands its operations to the reader. Only this package imports PyTorch."""
