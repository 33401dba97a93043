"""The Keras source for each layer."""
