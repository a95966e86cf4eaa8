"""Whether a judge orders frames of tasks, scenes and robots that it never saw."""
