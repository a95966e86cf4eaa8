"""Checks and times the judges on a GPU."""
