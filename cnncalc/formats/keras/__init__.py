"""Keras models: read from their config without Keras, and written as source."""
