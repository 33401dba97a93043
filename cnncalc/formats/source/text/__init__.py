"""Finds the Python in a file, a notebook or a paste, and keeps track of where each line came from."""
