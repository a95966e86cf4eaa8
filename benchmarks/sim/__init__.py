"""A MuJoCo arm that does four long tasks, well and badly, recorded with its true progress.

Run `python -m benchmarks.sim --help` from the repository's root.
"""

import os

# MuJoCo reads this once, on import. OSMesa needs neither a display nor a GPU.
os.environ.setdefault("MUJOCO_GL", "osmesa")
