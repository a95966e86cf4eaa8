"""Trains the head: on successes, on where each failure stopped, and on other tasks' episodes."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw
from tqdm import tqdm

from egotsr_ros.core import ModelError
from egotsr_ros.judges.devices import training_dtype
from egotsr_ros.judges.head import evidence
from egotsr_ros.judges.head.evidence import completion
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.training.head.dataset import Demonstration
from egotsr_ros.training.head.network import Head
from egotsr_ros.training.head.splices import try_splices
from egotsr_ros.training.head_recipe import RECIPE

LEVELS = torch.from_numpy(evidence.LEVELS).float()


def fit_heads(
    heads: Sequence[Head],
    lessons: Sequence[Sequence[Demonstration]],
    tasks: int,
    deadline: float,
    steps: int,
    seed: int,
) -> int:
    """Train each head on its lesson, side by side, and return the fewest steps that one took.

    Each has one thread and its own random numbers, so that the number of cores changes no weight.
    """
    stopped, threads = threading.Event(), torch.get_num_threads()

    def fit(number: int) -> int:
        torch.set_num_threads(1)
        torch.set_flush_denormal(
            True
        )  # Of this thread alone. Denormal gradients make a CPU five times slower.
        rng = torch.Generator().manual_seed(seed + number * 2**20)
        return fit_head(
            heads[number], lessons[number], tasks, pace(steps, deadline, stopped, bar.update), rng
        )

    style = "{l_bar}{bar}| [{elapsed}]"
    with (
        tqdm(desc="training", total=len(heads) * steps, disable=None, bar_format=style) as bar,
        ThreadPoolExecutor(len(heads)) as pool,
    ):
        try:
            return min(pool.map(fit, range(len(heads))))
        finally:
            stopped.set()
            torch.set_num_threads(threads)


def pace(
    steps: int, deadline: float, stopped: threading.Event, advance: Callable[[int], object]
) -> Iterator[float]:
    """Yield the share of training that lies before each step.

    The clock has no say in the first half of the time. From there steps are skipped as it takes to end by
    `deadline`, so a run that took all of its steps is the same on a busy machine as on a quiet one.
    """
    started, step = time.monotonic(), 0
    while step < steps and not stopped.is_set():
        yield step / steps
        hurry = 2 * (time.monotonic() - started) / max(deadline - started, 1e-3) - 1
        stride = max(1, int(min(hurry, 1) * steps) - step)
        step += stride
        advance(stride)


def fit_head(
    head: Head, demos: Sequence[Demonstration], tasks: int, shares: Iterator[float], rng: torch.Generator
) -> int:
    """Take a step at each share of the training, and return how many there were."""
    patches = [frame for demo in demos for views in (demo.plain, demo.augmented) for frame in views.patches]
    endings = torch.cat([demo.finished[_frames(demo)] for demo in demos]).nonzero()[:, 0]
    starts = accumulate((len(_frames(demo)) for demo in demos), initial=0)
    splices = [
        (start, demo.plain.patches, splice)
        for start, demo in zip(starts, demos, strict=False)
        if not demo.take.failed
        for splice in try_splices(demo.plain.patches, rng)
    ]
    reviews = list(RECIPE.reviews)
    targets, weights = labels(demos, tasks, [None] * len(demos))
    descend, device = _adamw(list(head.parameters())), head.entry.weight.device
    dtype = training_dtype(device) if device.type == "cpu" else torch.float32
    step = 0
    for step, share in enumerate(shares, 1):
        if reviews and share >= reviews[0]:
            del reviews[0]
            targets, weights = labels(
                demos, tasks, [_read(head, d) if d.take.failed else None for d in demos]
            )
        ends = endings[torch.randint(len(endings), (RECIPE.batch_endings,), generator=rng)]
        drawn = torch.cat([torch.randint(len(patches), (RECIPE.batch,), generator=rng), ends])
        batch = torch.stack([patches[index] for index in drawn.tolist()]).float()
        silent = torch.zeros(batch.shape[:-1], dtype=torch.bool)
        tried = torch.randint(len(splices), (RECIPE.splices * (share < RECIPE.spliced_until),), generator=rng)
        for row, (start, plain, splice) in enumerate(splices[index] for index in tried.tolist()):
            if splice:  # The piece alone has to deny what the earlier frame had not reached.
                drawn[row], (batch[row], silent[row]) = start + splice.earlier, splice.made(plain)
        target, weight = targets[drawn], weights[drawn].repeat(2, 1, 1, 1)
        spliced = silent.flatten(1).any(1)
        weight[0, spliced] *= RECIPE.splice_weight + (1 - RECIPE.splice_weight) * target[spliced]
        weight[1, spliced] = 0
        kept = torch.rand(len(drawn), 1, 1, batch.shape[3], generator=rng) >= RECIPE.dropout
        odds = head.both(batch.mul_(kept / (1 - RECIPE.dropout)), silent, dtype).cpu()
        loss = functional.binary_cross_entropy_with_logits(odds, target.expand_as(odds), weight)
        if not loss.isfinite():
            raise ModelError("training diverged: try another --seed")
        descend(loss, RECIPE.learning_rate * min(step / RECIPE.warmup_steps, 1, 1.3 * (1 - share)))
    return step


def _adamw(weights: list[Tensor]) -> Callable[[Tensor, float], None]:
    """Return what takes a step, given a loss and a rate. The class `AdamW` takes a second to load."""
    means, powers = ([torch.zeros_like(one) for one in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]
    settings: dict[str, Any] = {"weight_decay": RECIPE.weight_decay, "fused": weights[0].is_cpu}
    settings |= {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}

    def descend(loss: Tensor, rate: float) -> None:
        slopes = [one.contiguous() for one in torch.autograd.grad(loss, weights)]
        with torch.no_grad():
            adamw(weights, slopes, means, powers, [], counts, lr=rate, **settings)

    return descend


def _frames(demo: Demonstration) -> list[int]:
    return [*demo.plain.frames, *demo.augmented.frames]


@torch.no_grad()
def _read(head: Head, demo: Demonstration) -> Tensor:
    """Return the completion that the head reads in each of an episode's plain frames."""
    odds = torch.cat([head(part)[:, demo.take.task].cpu() for part in demo.plain.patches.split(RECIPE.batch)])
    return torch.from_numpy(completion(odds.numpy())).float()


def ceilings(times: Sequence[float], curve: Tensor) -> Tensor:
    """Return the most that each frame of a failed episode can have reached.

    From where its curve first stops or falls, it is taken to get no further, whatever the robot does next.
    """
    most = torch.full_like(curve, float(LEVELS[-2:].mean()))
    mark, since = float(curve[0]), None
    for index, (now, value) in enumerate(zip(times, curve.tolist(), strict=True)):
        if value > mark + TrackerConfig.gain:
            mark, since = value, now
        elif since is not None and (now - since > RECIPE.stopped_after or value < mark - TrackerConfig.fall):
            most[index:] = most[index:].clamp(
                max=float(curve[index - 1 : index + 1].mean()) + RECIPE.headroom
            )
            break
    return most


def labels(
    demos: Sequence[Demonstration], tasks: int, curves: Sequence[Tensor | None]
) -> tuple[Tensor, Tensor]:
    """Return targets and weights, frames x tasks x levels. `curves` are read of failed episodes."""
    targets, weights = [], []
    for demo, found in zip(demos, curves, strict=True):
        target = torch.zeros(len(demo.completion), tasks, len(LEVELS) + 1)
        weight = torch.full_like(target, RECIPE.other_tasks_weight / max(tasks - 1, 1))
        if demo.take.failed:
            seen = torch.tensor(demo.plain.frames)
            curve = torch.zeros(len(seen)) if found is None else found
            most = ceilings([demo.take.record.times[frame] for frame in seen], curve)
            latest = torch.searchsorted(seen, torch.arange(len(target)), right=True) - 1
            weight[:, demo.take.task, :-1] = most[latest, None] < LEVELS
        else:
            target[:, demo.take.task, :-1] = (
                (demo.completion[:, None] - LEVELS) / RECIPE.level_softness
            ).sigmoid()
            weight[:, demo.take.task, :-1] = 1
        target[:, demo.take.task, -1] = demo.finished
        weight[:, demo.take.task, -1] = RECIPE.end_weight * (demo.finished | demo.unfinished)
        targets.append(target[_frames(demo)])
        weights.append(weight[_frames(demo)])
    return torch.cat(targets), torch.cat(weights)
