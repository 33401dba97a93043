"""A Keras model's config → a graph."""
