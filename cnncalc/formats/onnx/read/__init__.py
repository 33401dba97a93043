"""An ONNX file → a graph."""
