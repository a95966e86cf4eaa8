"""Task progress from a robot's camera."""

__version__ = "0.1.0"
