"""How good and how quick a planner's plans are."""
