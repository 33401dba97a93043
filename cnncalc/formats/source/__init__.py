"""PyTorch and Keras programs, read from their text. Nothing in them is imported, executed or passed to `eval`."""
