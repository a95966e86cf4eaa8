"""The curriculum: its stages, batches and loop."""
