"""Design questions: which sizes work, how costs vary, what changed."""
