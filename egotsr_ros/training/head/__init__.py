"""Trains a `head` judge on demonstrations."""
