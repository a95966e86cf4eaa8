"""The demo's judges and episodes, all made with the simulator in `benchmarks/sim`."""

from pathlib import Path

__all__ = ["DEMO_EPISODE", "DEMO_JUDGE"]

DEMO_JUDGE = Path(__file__).parent / "demo" / "judge"
"""A head judge, from `egotsr teach`."""
DEMO_VLM = DEMO_JUDGE.with_name("vlm")
"""A `vlm` judge of the same task, from `egotsr train`."""
DEMO_EPISODE = DEMO_JUDGE.with_name("episode.mp4")
DEMO_FAILURE = DEMO_JUDGE.with_name("failure.mp4")
