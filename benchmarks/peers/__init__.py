"""Other progress models, on the folds of `benchmarks.real`."""
