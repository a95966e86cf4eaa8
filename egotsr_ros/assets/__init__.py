"""The demo's judge and episode, both made with the simulator in `benchmarks/sim`."""

from pathlib import Path

__all__ = ["DEMO_EPISODE", "DEMO_JUDGE"]

DEMO_JUDGE = Path(__file__).parent / "demo" / "judge"
DEMO_EPISODE = Path(__file__).parent / "demo" / "episode.mp4"
