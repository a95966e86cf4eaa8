"""Prompts, judges and checkpoints."""
