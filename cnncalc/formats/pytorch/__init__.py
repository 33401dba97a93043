"""PyTorch modules, in and out. Only reading needs PyTorch itself."""
