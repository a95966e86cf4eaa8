"""Shifts from real episodes. A reset is another episode played backwards, or one that was really filmed.

Pieces dissolve into each other over a second, so no picture jumps.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from egotsr_ros.core import Image, Outcome
from egotsr_ros.data.shards import EpisodeRecord

from ..failures.trials import RATE
from ..real.datasets import Dataset
from .film import Cut, Film

REAL_RESETS = {"g1-can": ("episode_000015", "episode_000019")}
GIVEN_UP = 0.2
"""Where a set has no failures, this share of a mixed shift's attempts stop at 50 to 75%."""


def make(data: Dataset, names: Sequence[str], path: Path, failures: bool, seed: int) -> None:
    """Play the named episodes in a random order. Without `failures`, only the successes are played."""
    rng, resets = np.random.default_rng(seed), REAL_RESETS.get(data.source.name, ())
    records = {one.name: one for one in data.shards.episodes("all")}
    chosen = [records[name] for name in rng.permutation(names) if name in records and name not in resets]
    chosen = [one for one in chosen if failures or one.outcome is Outcome.SUCCESS]
    made_up = failures and all(one.outcome is Outcome.SUCCESS for one in chosen)
    film, shown = Film(path, rng), None
    for record in chosen:
        share = rng.uniform(0.5, 0.75) if made_up and rng.random() < GIVEN_UP else 1.0
        images, last = _until(data, record, share)
        film.add(_dissolve(shown, images[0]))
        film.add(images[:1] * round(film.idle() * RATE))
        good = share == 1 and record.outcome is Outcome.SUCCESS
        film.cuts.append(Cut(record.name, film.time + record.first / RATE, film.time + last / RATE, good))
        film.add(images)
        film.add(images[-1:] * round(film.idle() * RATE))
        if good and resets and rng.random() < 0.5:
            reset = data.shards.images(records[rng.choice(resets)])
        else:
            alike = [one for one in chosen if one.outcome is record.outcome and one is not record] or [record]
            forward, _ = _until(data, alike[rng.integers(len(alike))], share)
            places = np.linspace(len(forward) - 1, 0, round(len(forward) / rng.uniform(1, 2)))
            reset = [forward[round(place)] for place in places]
        film.add(_dissolve(images[-1], reset[0]))
        film.add(reset)
        shown = reset[-1]
    film.close()


def _until(data: Dataset, record: EpisodeRecord, share: float) -> tuple[list[Image], int]:
    """Return an episode's frames up to a share of its motion, and the last of them that moves."""
    images, last = data.shards.images(record), round(record.first + share * (record.last - record.first))
    return (images if share == 1 else images[: last + 1]), last


def _dissolve(before: Image | None, after: Image) -> Iterator[Image]:
    for step in range(1, round(RATE)) if before is not None else ():
        yield (before + (after.astype(float) - before) * step / RATE).astype(np.uint8)
