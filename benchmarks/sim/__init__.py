"""A MuJoCo arm that puts three toys in a bin, recorded with its true progress.

Run `python -m benchmarks.sim --help` from the repository's root.
"""

import os

# MuJoCo reads this once, on import. OSMesa needs neither a display nor a GPU.
os.environ.setdefault("MUJOCO_GL", "osmesa")
