"""Prompts, judges and checkpoints."""

import os

# torch reads this once, on import. Its threads otherwise spin while they wait, which makes the judge
# several times slower on a computer whose cores also run a policy.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
