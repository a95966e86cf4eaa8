"""The egotsr command: one module per subcommand, which parses, calls and prints."""

import os

# NumPy reads this once, on import. Its sums here are small, and its threads would spin after each.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
