"""A `.tflite` file → a graph."""
