"""The steps joined, callable from Python."""
