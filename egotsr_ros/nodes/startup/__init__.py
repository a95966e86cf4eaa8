"""Checks launch arguments, and starts and stops the nodes."""
