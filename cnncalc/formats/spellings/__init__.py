"""What PyTorch, Keras and everyday speech call each layer and its arguments."""
