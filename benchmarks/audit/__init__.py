"""Plants faults in real datasets, and counts how many `egotsr audit` finds."""
