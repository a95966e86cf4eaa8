"""What the judge node and `Watch` both run: cameras, goals, and the count and recording of attempts."""
