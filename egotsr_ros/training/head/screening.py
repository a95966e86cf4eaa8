"""Finds the episodes that would teach a head the wrong ending, with quick heads made for the purpose."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

import numpy as np
import torch
from numpy.typing import NDArray

from egotsr_ros.core import Outcome, SourceError
from egotsr_ros.judges.head.evidence import completion
from egotsr_ros.judges.landmarks import STAGES, WORST, Landmarks, distances, unit
from egotsr_ros.training.episodes import CameraEpisode
from egotsr_ros.training.head.dataset import Demonstration, Views
from egotsr_ros.training.head.fit import fit_heads
from egotsr_ros.training.head.leftovers import Leftovers
from egotsr_ros.training.head.network import Head, width_for
from egotsr_ros.training.head_recipe import RECIPE
from egotsr_ros.training.landmarks import fit_landmarks
from egotsr_ros.training.tasks import ENOUGH_EPISODES

DOUBTFUL = "it ends unlike most of the others, so it may have failed: state its outcome in annotations.csv"
UNDONE = "it is marked as a failure, but shows the task finished and then undone, as a reset does"
LEAST = 5
"""Fewer successes have no majority to go by."""
CORE_STEPS, LAST_STEPS = 200, 300
EARLY_STEPS, LEARNT = (150, 260), 2.0
"""Early heads take the fewest of these steps after which most endings have these log-odds."""
EARLY_HEADS = 3
"""One alone ranks the endings too differently from seed to seed."""
FIRST_CORE, LAST_CORE, MOST_DOUBTFUL = 0.4, 2 / 3, 0.45
"""Shares of a task's successes."""
LATE_LEVELS = slice(8, 18)
"""An ending's log-odds of these say how typical it is. Those of the end itself are soon learnt by heart."""
SHORT, FAR_SHORT = 0.8, 0.6
"""An ending that reads under these shares of the core's completion is doubtful, and clearly so."""
LACK, APART = 0.1, 5.0
"""So is one that lacks the core's landmarks by this much more, and by so many standard deviations."""
PURE_CORE, LARGE = 0.35, 1 / 3
"""Shares of the episodes: those with the fewest leftovers, and a kind that may be the right one."""
UNFINISHED, WEAKER = -1.0, 3.0
"""Under these log-odds an ending is unfinished. So much under the core's, it is not learnt from."""
LATE, REPEATS = 0.8, 3
"""From this completion on, an episode's frames are its ending. A failure's count so many times."""
ONE_SIDED = 1.4
"""The failures leave at least this many times as much over, beside the successes, as those beside them."""

Chosen = NDArray[np.bool_]


@dataclass(frozen=True)
class Kinds:
    """The names of one task's episodes by how they end, the most typical first. Some may be in neither."""

    good: list[str]
    bad: list[str]
    certain: bool = True
    """Otherwise it may be the other way round."""


def screen(demos: Sequence[Demonstration], unstated: Collection[str], seed: int) -> dict[str, str]:
    """Return the names to leave out, with the reason. Nobody has stated the outcomes of `unstated`."""
    found: dict[str, str] = {}
    for task in sorted({demo.take.task for demo in demos}):
        own = [
            replace(d, take=replace(d.take, task=0))
            for d in demos
            if d.take.task == task and not d.take.camera
        ]
        successes, failures = [d for d in own if not d.take.failed], [d for d in own if d.take.failed]
        stated = np.array([demo.take.name not in unstated for demo in successes])
        if len(successes) < LEAST or (stated.all() and not failures):
            continue
        core = _core(successes, stated, seed)
        (head,) = _quick_heads(list(compress(successes, core)), LAST_STEPS, seed)
        found |= {demo.take.name: UNDONE for demo in failures if _undone(head, demo)}
        if not stated.all():
            found |= dict.fromkeys(_set_aside(head, successes, core, stated), DOUBTFUL)
    return found


def sort_endings(
    demos: Sequence[Demonstration], failures: Sequence[Demonstration], stated: Collection[str], seed: int
) -> Kinds:
    """Find the failures among one task's supposed successes, even if they are many.

    Where either kind may be the right one, the `stated` successes decide, or else the known `failures`.
    """
    kinds = _two_kinds(demos, seed)
    if kinds.certain:
        return kinds
    good, bad = (not set(names).isdisjoint(stated) for names in (kinds.good, kinds.bad))
    if good and bad:
        return Kinds(kinds.good + kinds.bad, [])
    if failures and not good and not bad:
        sides = [[demo for demo in demos if demo.take.name in names] for names in (kinds.good, kinds.bad)]
        nearer = {_ends_like_first(failure, *sides) for failure in failures}
        good, bad = nearer == {False}, nearer == {True}
    return Kinds(kinds.bad, kinds.good) if bad else replace(kinds, certain=good)


def _two_kinds(demos: Sequence[Demonstration], seed: int) -> Kinds:
    """Sort the endings by their pictures alone.

    A head that is taught on the endings with the fewest leftovers finds the plain failures. It may go by the
    robot's pose, which the others share with successes. So a second head learns from the plain ones as well.
    """
    names = np.array([demo.take.name for demo in demos])
    if len(demos) < LEAST:
        return Kinds(names.tolist(), [])
    demos = [replace(demo, take=replace(demo.take, task=0)) for demo in demos]
    leftovers = Leftovers(demos)
    left = leftovers.unaided(seed)
    core = left <= np.sort(left)[max(math.ceil(PURE_CORE * len(left)), 3) - 1]
    lacking, apart = _lacking(demos, core)

    def tried(failures: Chosen) -> tuple[NDArray[np.float32], Chosen, Chosen]:
        lesson = [*compress(demos, core & ~failures), *map(as_failure, compress(demos, failures))]
        (head,) = _quick_heads(lesson, CORE_STEPS, seed)
        odds = _last_frames(head, demos).min(1)[:, -1]
        with torch.no_grad():  # A robot may move on after it has finished.
            best = np.array([head(_late(demo, demo.plain).patches)[:, 0, -1].max() for demo in demos])
        return odds, best < UNFINISHED, odds < np.median(odds[core]) - WEAKER

    odds, bad, weak = tried(np.zeros_like(core))
    if (plain := (bad | apart & weak) & ~core).any():
        odds, bad, weak = tried(plain)
    bad |= apart & weak
    good = ~(bad | apart | lacking & weak | (odds < UNFINISHED))
    large = bad.mean() > LARGE
    if good.sum() < 3 or (large and len(demos) < ENOUGH_EPISODES):
        return Kinds(names.tolist(), [])  # A head which learnt from so few misreads all others.
    certain = not large or (
        bad.mean() <= 0.5
        and np.median(leftovers.beside(good)[bad]) > ONE_SIDED * np.median(leftovers.beside(bad)[good])
    )
    order = np.argsort(-odds)
    return Kinds(names[order][good[order]].tolist(), names[order][bad[order]][::-1].tolist(), bool(certain))


def _ends_like_first(demo: Demonstration, *kinds: Sequence[Demonstration]) -> bool:
    """Go by the patches of its ending on which the two kinds differ most."""
    end, *ends = ([unit(one.plain.patches[-1].numpy()) for one in kind] for kind in ([demo], *kinds))
    first, second = (np.min([distances(end[0], one) for one in kind], axis=0) for kind in ends)
    leads = np.sort(second - first)
    return bool(leads[:WORST].sum() + leads[-WORST:].sum() > 0)


def as_failure(demo: Demonstration) -> Demonstration:
    """Return the ending of an episode that was taken for a success, to be learnt as unfinished."""
    plain, augmented = (Views.join([_late(demo, views)] * REPEATS) for views in (demo.plain, demo.augmented))
    take = replace(demo.take, record=replace(demo.take.record, outcome=Outcome.FAILURE))
    return Demonstration(take, plain, augmented, torch.zeros_like(demo.completion))


def _late(demo: Demonstration, views: Views) -> Views:
    first = min(int((demo.completion[views.frames] < LATE).sum()), len(views.frames) - 1)
    return Views(views.frames[first:], views.cells[first:], views.patches[first:])


def too_few(episodes: Sequence[CameraEpisode]) -> set[str]:
    """Return the names of the successes whose tasks have too few to be screened."""
    counts = Counter(one.task for one in episodes if not one.failed)
    return {one.name for one in episodes if not one.failed and counts[one.task] < LEAST}


def _core(successes: Sequence[Demonstration], stated: Chosen, seed: int) -> Chosen:
    """Return the successes whose endings are most typical, beginning with those that are stated.

    A head learns what most endings share before it learns the exceptions, so some that are stopped early pick
    a first core, among those that have its landmarks. A head that is taught on that alone then lets it grow.
    """

    def best(heads: Sequence[Head], share: float, last: Chosen | None = None) -> Chosen:
        ranks = np.mean([_last_frames(head, successes)[:, :, LATE_LEVELS] for head in heads], axis=(0, 2, 3))
        ranks = np.where(stated, np.inf, ranks if last is None else ranks - last * (1 + np.ptp(ranks)))
        return np.asarray(ranks >= np.sort(ranks)[-max(math.ceil(share * len(ranks)), 3)])

    if stated.mean() >= LAST_CORE:
        return stated
    for steps in EARLY_STEPS:
        early = _quick_heads(successes, steps, seed, EARLY_HEADS)
        if np.median([_last_frames(head, successes)[..., -1].min(1) for head in early]) > LEARNT:
            break
    lacking, _ = _lacking(successes, best(early, FIRST_CORE))
    core = best(early, FIRST_CORE, lacking)
    (head,) = _quick_heads(list(compress(successes, core)), CORE_STEPS, seed)
    doubtful, clear = _doubts(head, successes, core)
    return stated | (best([head], LAST_CORE, doubtful) & ~clear)


def _set_aside(head: Head, successes: Sequence[Demonstration], core: Chosen, stated: Chosen) -> list[str]:
    """Good endings can be unusual. So mere doubt counts only if most of the doubtful clearly differ."""
    doubtful, clear = (one & ~stated for one in _doubts(head, successes, core))
    names = [
        demo.take.name
        for demo in compress(successes, doubtful if 2 * clear.sum() >= doubtful.sum() else clear)
    ]
    if len(successes) < ENOUGH_EPISODES and 3 * len(names) > len(successes):
        return []  # So many say only that a head which learnt from so few misreads all others.
    if len(names) > MOST_DOUBTFUL * len(successes):
        raise SourceError(
            f"the episodes end in two different ways, and it is not clear which is the success. One kind is "
            f"{', '.join(names)}: mark the failures in annotations.csv, or leave them out with --episodes"
        )
    return names


def _doubts(head: Head, successes: Sequence[Demonstration], core: Chosen) -> tuple[Chosen, Chosen]:
    """Return which endings are doubtful beside the core's, and which clearly differ."""
    reached = completion(_last_frames(head, successes).min(1))
    usual, (lacking, apart) = np.median(reached[core]), _lacking(successes, core)
    return (reached < SHORT * usual) | lacking, (reached < FAR_SHORT * usual) | apart


def _lacking(successes: Sequence[Demonstration], core: Chosen) -> tuple[Chosen, Chosen]:
    """Return which endings lack the core's landmarks, and which of those lie apart from all the rest."""
    shown, lacks = [demo.shown for demo in successes], np.zeros(len(successes))

    @cache
    def without(index: int | None) -> Landmarks:
        return fit_landmarks([shown[other] for other in np.flatnonzero(core) if other != index], [STAGES])

    for index, one in enumerate(shown):
        others = without(index if core[index] else None)
        ends = one.plain.at(STAGES, RECIPE.ending_frames)
        lacks[index] = np.median([others.missing(end, STAGES) for end in ends])
    lacking = lacks > np.median(lacks[core]) + LACK
    return lacking, lacking & (lacks > lacks[~lacking].mean() + APART * lacks[~lacking].std(ddof=1))


@torch.no_grad()
def _undone(head: Head, failure: Demonstration) -> bool:
    odds = torch.cat([head(some)[:, 0] for some in failure.plain.patches.split(RECIPE.batch)]).numpy()
    finished = np.flatnonzero((odds[:-1, -1] > 0) & (odds[1:, -1] > 0))
    return bool(len(finished)) and completion(odds[finished[0] :]).min() < 0.5


def _quick_heads(demos: Sequence[Demonstration], steps: int, seed: int, count: int = 1) -> list[Head]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        heads = [Head(demos[0].plain.patches.shape[-1], 1, width_for(1)) for _ in range(count)]
    fit_heads(heads, [demos] * count, 1, math.inf, steps, seed)
    for head in heads:
        head.relax_confirmation(0, RECIPE.relaxed)
    return heads


@torch.no_grad()
def _last_frames(head: Head, demos: Sequence[Demonstration]) -> NDArray[np.float32]:
    """Return episodes x the denials and the confirmations x the log-odds of each level and of the end."""
    odds = (head.both(demo.plain.patches[-RECIPE.ending_frames :])[:, :, 0] for demo in demos)
    return np.median([one.numpy() for one in odds], axis=2)
