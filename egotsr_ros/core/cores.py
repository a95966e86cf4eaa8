"""How many cores there are to use."""

import os


def count_cores() -> int:
    """Return how many this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
