"""What is alive in memory, step by step."""
