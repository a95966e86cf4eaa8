"""From episodes to a head judge: encode, align, fit the heads, and cross-validate them."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial

import torch

from egotsr_ros.core import Image, Task
from egotsr_ros.judges.base import Features, Profile
from egotsr_ros.judges.damage import fit_backdrop
from egotsr_ros.judges.devices import to_arrays
from egotsr_ros.judges.head.engines import Engine
from egotsr_ros.judges.head.judge import HeadJudge, Heads, features
from egotsr_ros.judges.landmarks import STAGES, Landmarks
from egotsr_ros.judges.runtime import count_threads
from egotsr_ros.judges.scenes import Scenes, fit_scenes, is_blank
from egotsr_ros.training.episodes import CameraEpisode, HeldOutJudge, usual_pace
from egotsr_ros.training.head.alignment import reconcile
from egotsr_ros.training.head.dataset import Demonstration, encode_episodes, fit_basis, look
from egotsr_ros.training.head.fit import fit_heads
from egotsr_ros.training.head.network import Head, width_for
from egotsr_ros.training.head.screening import screen
from egotsr_ros.training.head_recipe import RECIPE
from egotsr_ros.training.landmarks import GRID, fit_landmarks


@dataclass(frozen=True)
class Taught:
    """A head judge that has not been calibrated yet."""

    heads: Heads
    judge: HeadJudge
    profiles: list[Profile]
    episodes: list[CameraEpisode]
    """The first camera's, kept back or not, of the episodes that were not left out."""
    testable: list[CameraEpisode]
    """Those of them to calibrate on, which some head did not learn from."""
    left_out: dict[str, str]
    set_aside: dict[str, str]
    """Those of `left_out` that screening found."""
    unscreened: bool
    """Whether there was no time to screen them."""
    frames: int
    steps: int
    unseen: int
    untaken: int
    """How many more frames would have been encoded, and how many more steps taken, given time."""
    examiner: HeldOutJudge
    """Reads any episode, with the heads that did not learn from it."""
    auditor: HeldOutJudge
    """Does the same, and lets no episode vouch for its own scene either."""


def teach_head(
    backbone: Engine,
    tasks: Sequence[Task],
    episodes: Sequence[CameraEpisode],
    seed: int = 0,
    deadline: float = math.inf,
    frames: int = RECIPE.frames_per_task,
    steps: int = 0,
    folds: int = RECIPE.folds,
    device: torch.device | str = "cpu",
    unstated: Collection[str] | None = None,
    choose: Callable[[list[Demonstration]], list[Demonstration]] = list,
) -> Taught:
    """Train a head for each fold, on the split `train` without that fold. One fold makes one head of it all.

    Each trains for `steps`, or as many as the tasks need, or for its share of the time to `deadline`.
    With `unstated`, the names of those whose outcome nobody gave, episodes are screened first.
    `choose` has the last word on what is learnt from, once the episodes are encoded.
    """
    started = time.monotonic()
    encoded_by, trained_by = (
        started + share * (deadline - started) for share in (RECIPE.encoded_by, RECIPE.trained_by)
    )
    episodes = [episode for episode in episodes if episode.record.split == "train" or not episode.camera]
    basis = fit_basis(episodes, backbone)
    encoded, skipped = encode_episodes(episodes, backbone, basis, encoded_by, seed, frames)
    absent = {episode.name for episode in episodes} - {
        demo.take.name for demo in encoded if not demo.take.camera
    }
    left_out = dict.fromkeys(absent, "there was no time to look at it: give more --minutes")
    kept, backwards = reconcile(encoded)
    left_out |= dict.fromkeys(
        backwards, "it runs the opposite way to the other demonstrations, as a reset does"
    )
    hurried = trained_by - time.monotonic() < RECIPE.screening_seconds * len(tasks)
    set_aside = {} if unstated is None or hurried else screen(kept, unstated, seed)
    left_out |= set_aside
    kept = choose([demo for demo in kept if demo.take.name not in left_out])
    demos = [demo for demo in kept if demo.take.record.split == "train"]
    fold_of = _deal(demos, folds)
    lessons = [[demo for demo in demos if fold_of.get(demo.take.name) != fold] for fold in range(folds)]
    steps = steps or RECIPE.steps_for(len(tasks), len({demo.take.name for demo in demos}))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        networks = [Head(basis.shape[1], len(tasks), width_for(len(tasks))).to(device) for _ in lessons]
    taken = fit_heads(networks, lessons, len(tasks), trained_by, steps, seed)
    for index in range(len(tasks)):
        several = len({demo.take.name for demo in _successes(demos, index)}) > 1
        for network in networks:
            network.relax_confirmation(index, RECIPE.relaxed if several else RECIPE.waived)
    members = [to_arrays(network.state_dict()) for network in networks]
    heads, leading = Heads(basis, members), {demo.take.name: demo for demo in kept if not demo.take.camera}
    # A fold's episodes would never lack their own landmarks.
    groups = [
        _successes(own, index)
        for own in (demos, *lessons[: len(set(fold_of.values()))])
        for index in range(len(tasks))
    ]
    with ThreadPoolExecutor(count_threads()) as pool:
        begun, marks = pool.map(_profile, tasks, groups), iter(pool.map(_landmarks, groups))
        bare = list(begun)
        held_out = {
            fold: [replace(one, landmarks=next(marks)) for one in bare]
            for fold in (None, *sorted(set(fold_of.values())))
        }
    profiles = held_out[None]

    @cache
    def with_held_out_scenes(fold: int | None) -> list[Profile]:
        if fold is None:
            return profiles
        return [
            replace(p, scenes=(_scenes(_successes(lessons[fold], i)),)) for i, p in enumerate(held_out[fold])
        ]

    readers = {None: heads} | {fold: Heads(basis, [members[fold]]) for fold in set(fold_of.values())}

    def examine(
        profiles_of: Callable[[int | None], list[Profile]], episode: CameraEpisode, images: Sequence[Image]
    ) -> tuple[HeadJudge, list[Profile], list[Features]]:
        fold, demo = fold_of.get(episode.name), leading.get(episode.name)
        judge = HeadJudge(backbone, readers[fold].read, tasks)
        encoded = _encode(backbone, readers[fold], demo, images) if demo else judge.encode(images)
        return judge, profiles_of(fold), encoded

    used = [demo.take for demo in leading.values()]
    testable = [episode for episode in used if episode.name in fold_of or episode.record.split != "train"]
    judge = HeadJudge(backbone, heads.read, tasks)
    seen = sum(len(demo.plain.frames) + len(demo.augmented.frames) for demo in demos)
    return Taught(
        heads,
        judge,
        profiles,
        used,
        _to_follow(testable),
        left_out,
        set_aside,
        hurried,
        seen,
        taken,
        skipped,
        steps - taken,
        partial(examine, held_out.__getitem__),
        partial(examine, with_held_out_scenes),
    )


def _successes(demos: Sequence[Demonstration], task: int) -> list[Demonstration]:
    return [demo for demo in demos if demo.take.task == task and not demo.take.failed]


def _deal(demos: Sequence[Demonstration], folds: int) -> dict[str, int]:
    """Return each episode's fold. The only success or failure of a task is in none: every head needs it."""
    leading = [demo.take for demo in demos if not demo.take.camera]
    kinds = Counter((episode.task, episode.failed) for episode in leading)
    shared = [episode for episode in leading if folds > 1 and kinds[episode.task, episode.failed] > 1]
    shared.sort(key=lambda episode: (episode.task, episode.failed))
    return {episode.name: place % folds for place, episode in enumerate(shared)}


def _scenes(successes: Sequence[Demonstration]) -> Scenes:
    """Only successes say what the scene looks like: a failed episode may show a covered lens."""
    return fit_scenes([torch.cat([d.plain.descriptors, d.augmented.descriptors]).numpy() for d in successes])


def _landmarks(successes: Sequence[Demonstration]) -> Landmarks:
    """One demonstration alone does not say what stays put."""
    shown = [demo.shown for demo in successes]
    runs = [
        (
            one.plain.patches(0).reshape(*GRID, -1),
            [end.reshape(*GRID, -1) for end in one.plain.at(STAGES, RECIPE.ending_frames)],
        )
        for one in shown
        if not one.camera
    ]
    return replace(fit_landmarks(shown), backdrop=fit_backdrop(runs) if len(runs) > 1 else None)


def _profile(task: Task, successes: Sequence[Demonstration]) -> Profile:
    scenes = _scenes(successes)
    config = usual_pace([demo.take for demo in successes if not demo.take.camera])
    return Profile(task, replace(config, finished_above=0.0), (scenes,))


def _to_follow(episodes: Sequence[CameraEpisode]) -> list[CameraEpisode]:
    """Put those that were kept back first, since they alone test the heads together."""
    counts: Counter[tuple[int, bool]] = Counter()
    chosen = []
    for episode in sorted(episodes, key=lambda episode: episode.record.split == "train"):
        counts[episode.task, episode.failed] += 1
        if counts[episode.task, episode.failed] <= (
            RECIPE.max_failures if episode.failed else RECIPE.max_successes
        ):
            chosen.append(episode)
    return chosen


def _encode(backbone: Engine, heads: Heads, demo: Demonstration, images: Sequence[Image]) -> list[Features]:
    """Do what a judge's `encode` does, with the backbone run only on frames that it has not seen."""
    views = [demo.plain]
    found: dict[int, Features] = {}
    if rest := sorted(set(range(len(images))) - set(demo.plain.frames)):
        views.append(look(lambda places: backbone([images[rest[at]] for at in places]), heads.basis, rest))
    for one in views:
        shown = [is_blank(images[frame]) for frame in one.frames]
        patches = one.patches.float().numpy()
        encoded = features(heads(patches), patches, one.descriptors.numpy(), shown)
        found |= dict(zip(one.frames, encoded, strict=True))
    return [found[frame] for frame in range(len(images))]
