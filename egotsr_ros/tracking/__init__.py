"""From verdicts to completion and state, in NumPy alone."""
