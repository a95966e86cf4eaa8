"""Trains the spotter: on successes, on where each failure stopped, and on other tasks' episodes."""

import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from egotsr_ros.core import ModelError
from egotsr_ros.models.spotter import CHANNELS, LEVELS, Spotter, completion, local
from egotsr_ros.tracking.states import FALL, GAIN, LEAST_PATIENCE
from egotsr_ros.training.demonstrations import Demonstration

STEPS, STEPS_PER_TASK, MAX_STEPS = 1000, 600, 5000
BATCH, ENDINGS = 32, 3
"""Of each batch's frames, this many more are drawn from the finished ones, which recordings hold few of."""
RATE, DECAY, DROPOUT = 0.008, 0.05, 0.1
SOFTNESS = 0.012
END_WEIGHT, OTHER_TASKS_WEIGHT = 3.0, 0.1
"""Other tasks' frames count little as no progress, since two tasks may share their first steps."""
REVIEWS = (0.4, 0.7)
"""The shares of training after which the spotter says where each failed episode stopped."""
HEADROOM = 0.07


def new_spotter(patches: Tensor, lessons: int) -> Spotter:
    """Return an untrained spotter that reads the main components of `patches`, half whitened."""
    rows = local(patches).flatten(0, 2).cpu().double()
    powers, directions = torch.linalg.eigh(rows.T @ rows / len(rows))
    spread = powers[-CHANNELS:].clamp(min=1e-6).sqrt()
    basis = directions[:, -CHANNELS:] / (spread * spread.mean()).sqrt()
    return Spotter(basis.float(), lessons).to(patches.device)


def steps_for(lessons: int) -> int:
    """Return how long a spotter of this many tasks trains."""
    return min(STEPS + STEPS_PER_TASK * lessons, MAX_STEPS)


def fit_spotter(
    spotter: Spotter, demos: Sequence[Demonstration], lessons: int, deadline: float, steps: int = 0
) -> int:
    """Train for `steps`, or as many as the tasks need, or until `deadline`, and return the steps taken."""
    patches, draw, reviews = torch.cat([demo.patches for demo in demos]), drawer(demos), list(REVIEWS)
    targets, weights = labels(demos, lessons, [None] * len(demos))

    def loss(share: float) -> Tensor:
        nonlocal targets, weights
        if reviews and share >= reviews[0]:
            del reviews[0]
            targets, weights = labels(demos, lessons, [spot(spotter, d) if d.failed else None for d in demos])
        drawn = draw()
        odds = spotter(thinned(patches[drawn]).to(spotter.basis.device)).cpu()
        return functional.binary_cross_entropy_with_logits(odds, targets[drawn], weights[drawn])

    return descend("spotting", spotter, loss, steps or steps_for(lessons), deadline)


def drawer(demos: Sequence[Demonstration]) -> Callable[[], Tensor]:
    """Return a function that draws the indices of a batch among all the episodes' frames."""
    finished = torch.cat([demo.finished for demo in demos])
    endings = finished.nonzero()[:, 0]
    return lambda: torch.cat(
        [torch.randint(len(finished), (BATCH,)), endings[torch.randint(len(endings), (ENDINGS,))]]
    )


def thinned(patches: Tensor) -> Tensor:
    """Drop some channels of each frame."""
    return patches * functional.dropout(torch.ones(len(patches), 1, 1, patches.shape[3]), DROPOUT)


def descend(name: str, spotter: Spotter, loss: Callable[[float], Tensor], limit: int, deadline: float) -> int:
    """Minimise `loss`, which is told what share of training is over, and return the steps taken."""
    optimizer = torch.optim.AdamW(spotter.parameters(), weight_decay=DECAY)
    started, step, share = time.monotonic(), 0, 0.0
    with tqdm(desc=name, total=100, disable=None, bar_format="{l_bar}{bar}| [{elapsed}]") as bar:
        while share < 1:
            step += 1
            optimizer.param_groups[0]["lr"] = RATE * min(step / 100, 1, 1.3 * (1 - share))
            value = loss(share)
            if not value.isfinite():
                raise ModelError("training diverged: try another --seed")
            optimizer.zero_grad()
            torch.autograd.backward(value)
            optimizer.step()
            share = max(step / limit, (time.monotonic() - started) / max(deadline - started, 1e-3))
            bar.update(min(100, int(100 * share)) - bar.n)
    return step


@torch.no_grad()
def spot(spotter: Spotter, demo: Demonstration) -> Tensor:
    """Return the spotter's log-odds for an episode's frames."""
    return torch.cat([spotter(part.to(spotter.basis.device)).cpu() for part in demo.patches.split(BATCH)])


def ceilings(times: Sequence[float], curve: Tensor) -> Tensor:
    """Return the most that each frame of a failed episode can have reached.

    From where its curve first stops or falls, it is taken to get no further, whatever the robot does next.
    """
    most = torch.full_like(curve, float(LEVELS[-2:].mean()))
    mark, since = float(curve[0]), None
    for index, (now, value) in enumerate(zip(times, curve.tolist(), strict=True)):
        if value > mark + GAIN:
            mark, since = value, now
        elif since is not None and (now - since > LEAST_PATIENCE - 0.5 or value < mark - FALL):
            most[index:] = most[index:].clamp(max=float(curve[index - 1 : index + 1].mean()) + HEADROOM)
            break
    return most


def labels(
    demos: Sequence[Demonstration], lessons: int, odds: Sequence[Tensor | None]
) -> tuple[Tensor, Tensor]:
    """Return targets and weights, frames x tasks x levels. `odds` are read of failed episodes."""
    targets, weights = [], []
    for demo, found in zip(demos, odds, strict=True):
        target = torch.zeros(len(demo.frames), lessons, len(LEVELS) + 1)
        weight = torch.full_like(target, OTHER_TASKS_WEIGHT / max(lessons - 1, 1))
        if demo.failed:
            curve = torch.zeros(len(target)) if found is None else completion(found[:, demo.lesson])
            weight[:, demo.lesson, :-1] = ceilings(demo.times, curve)[:, None] < LEVELS
        else:
            target[:, demo.lesson, :-1] = ((demo.completion[:, None] - LEVELS) / SOFTNESS).sigmoid()
            weight[:, demo.lesson, :-1] = 1
        target[:, demo.lesson, -1] = demo.finished
        weight[:, demo.lesson, -1] = END_WEIGHT * (demo.finished | demo.unfinished)
        targets.append(target)
        weights.append(weight)
    return torch.cat(targets), torch.cat(weights)
