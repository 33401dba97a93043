"""A PyTorch module → a graph."""
