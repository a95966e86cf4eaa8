"""Task progress from a robot's camera."""
