"""What every reader of models shares: tensors with a batch → nodes of the graph."""
