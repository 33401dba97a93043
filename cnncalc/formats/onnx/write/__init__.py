"""Layers → ONNX operators. Each emitter adds the nodes for one layer; the last of them gives its output."""
