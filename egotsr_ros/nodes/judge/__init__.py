"""The judge node and its parts."""
