"""The entries of `layers` → nodes."""
