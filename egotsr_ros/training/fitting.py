"""Fits the connector in closed form, which takes seconds where gradients would take hours."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from egotsr_ros.models.connector import STAGES, WHOLE_VIEW, Connector, sharpen
from egotsr_ros.training.alignment import CENTRES, read_completion, stage_targets
from egotsr_ros.training.demonstrations import Demonstration
from egotsr_ros.training.ridge import Ridge

GRID_WEIGHTS = (0.05, 1.0)
"""A wrist camera does best on the whole view; a fixed camera gains from knowing where things are."""
PENALTIES = (0.05, 0.4)
UNFINISHED_BELOW, FINISHED_FROM = 0.9, 0.98
FAMILIAR_VIEWS = 200
LEAST_REACH, MOST_REACH = 1.1, 1.5
"""A frame is strange at this many times the distance at which a new episode's frames lie."""
FOREIGN = 0.23
"""Views of unrelated scenes lie further apart than this, as a root mean square over channels.

Frames of four other scenes lay 0.25 or more from a wrist camera's views, and its own at most 0.20.
"""


def fit_connector(
    demos: Sequence[Demonstration], lessons: int, embeddings: Tensor
) -> tuple[Connector, list[Tensor]]:
    """Return the connector, and each episode's codes as a connector fitted without it would give them.

    The language model learns from those codes, so it meets the errors that it will meet in use.
    `embeddings` is its table of text tokens, which sets the size of the new ones.
    """
    successes = [demo for demo in demos if not demo.failed]
    completion = torch.cat([demo.completion for demo in successes])
    stages = stage_targets(completion)

    def error(setting: tuple[float, float]) -> float:
        scores = Ridge([demo.features for demo in successes], *setting).held_out(stages)
        return float((read_completion(scores) - completion).abs().mean())

    setting = min(product(GRID_WEIGHTS, PENALTIES), key=error)
    by_stage = Ridge([demo.features for demo in successes], *setting)
    by_end = Ridge([demo.features for demo in demos], *setting)
    ends = torch.cat([_end_targets(demo, lessons) for demo in demos])
    (stage_map, stage_offset), (end_map, end_offset) = by_stage.fit(stages), by_end.fit(ends)

    held_stages = iter(torch.split(by_stage.held_out(stages), [len(demo.frames) for demo in successes]))
    codes = []
    for demo, end in zip(
        demos, torch.split(by_end.held_out(ends), [len(d.frames) for d in demos]), strict=True
    ):
        stage = demo.features.flatten(1) @ stage_map + stage_offset if demo.failed else next(held_stages)
        codes.append(sharpen(torch.cat([stage, end], dim=1)))
    connector = Connector(
        torch.cat([stage_map, end_map], dim=1),
        torch.cat([stage_offset, end_offset]),
        *_familiar(demos),
        _first_tokens(lessons, embeddings),
    )
    return connector, codes


def choose_rungs(completion: Tensor, codes: Tensor) -> Tensor:
    """Return the codes of one task's reference frames: the clearest example of each stage."""
    ideal = sharpen(stage_targets(CENTRES))
    cost = torch.cdist(ideal, codes[:, :STAGES]) + 2 * (CENTRES[:, None] - completion).abs()
    return codes[cost.argmin(1)]


def _end_targets(demo: Demonstration, lessons: int) -> Tensor:
    targets = torch.zeros(len(demo.frames), lessons)
    targets[:, demo.lesson] = (demo.completion - UNFINISHED_BELOW) / (FINISHED_FROM - UNFINISHED_BELOW)
    return targets.clamp(0, 1)


def _familiar(demos: Sequence[Demonstration]) -> tuple[Tensor, Tensor]:
    """Pick views that cover the demonstrations, and measure how far a new episode lies from them."""
    views = torch.cat([demo.features[:, WHOLE_VIEW].flatten(1) for demo in demos])
    episode = torch.repeat_interleave(torch.tensor([len(demo.frames) for demo in demos]))
    distances = torch.cdist(views, views)
    chosen, nearest = [0], distances[0]
    while len(chosen) < FAMILIAR_VIEWS and nearest.max() > 1e-3:
        chosen.append(int(nearest.argmax()))
        nearest = torch.minimum(nearest, distances[chosen[-1]])
    apart = distances.masked_fill(episode[:, None] == episode, torch.inf).amin(1)
    usual = torch.maximum(apart.quantile(0.99), nearest.max()).clamp(min=1e-3)
    foreign = torch.tensor(FOREIGN * views.shape[1] ** 0.5)
    return views[chosen], foreign.clamp(LEAST_REACH * usual, MOST_REACH * usual)


def _first_tokens(lessons: int, embeddings: Tensor) -> Tensor:
    """Start the stage tokens along a line, so that later stages differ from earlier ones in one way."""
    centre, slope, *ends = torch.randn(2 + lessons, embeddings.shape[1]) * float(embeddings.std())
    return torch.cat([centre + 2 * (CENTRES[:, None] - 0.5) * slope, torch.stack(ends) / 2])
