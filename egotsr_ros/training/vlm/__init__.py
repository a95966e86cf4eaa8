"""Trains a `vlm` judge by the paper's curriculum."""
