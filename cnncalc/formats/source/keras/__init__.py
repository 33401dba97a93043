"""What the classes and functions of Keras mean to the interpreter. Layers go to the Keras reader's table."""
