"""Cross-validates the head on real recordings."""
