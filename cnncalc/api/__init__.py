"""The public functions, one module for each, so that using one imports no more than it needs."""
