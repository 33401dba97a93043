"""What PyTorch's classes and functions mean to the interpreter. Operations go to the PyTorch reader's table."""
