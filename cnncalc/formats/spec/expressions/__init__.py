"""What is written for a value → the value."""
