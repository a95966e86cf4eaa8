"""Decides which tasks a set of episodes can teach or calibrate."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.core import EgotsrError, Episode, Outcome, SourceError, Task
from egotsr_ros.core.plural import counted
from egotsr_ros.core.task import task_key
from egotsr_ros.core.wording import meaning
from egotsr_ros.data.shards.records import Skipped
from egotsr_ros.training.episodes import CameraEpisode

MIN_EPISODES = 2
MAX_EPISODES = 300
MAX_HOURS = 3
MAX_TASKS = 16
ENOUGH_EPISODES = 10
"""The successes from which a task does well, and can spare one."""
VALIDATION = 0.1


def check_episodes(
    episodes: Sequence[Episode],
    command: str = "teach",
    least: int = MIN_EPISODES,
    earlier: Sequence[CameraEpisode] = (),
) -> None:
    """Refuse at once what `command` cannot use, or not in minutes. It needs `least` successes."""
    records = [one.record for one in earlier]
    count = len(episodes) + len(records)
    hours = (sum(episode.seconds for episode in episodes) + sum(one.times[-1] for one in records)) / 3600
    tasks = {task_key(text) for text in (*(one.task for one in episodes), *(one.task for one in records))}
    if count > MAX_EPISODES or hours > MAX_HOURS or len(tasks) > MAX_TASKS:
        raise SourceError(
            f"{command} takes at most {MAX_EPISODES} episodes, {MAX_HOURS} hours and {MAX_TASKS} tasks, not "
            f"{count}, {hours:.1f} and {len(tasks)}: choose some with --episodes, or cut long recordings "
            "with `egotsr split`"
        )
    if not earlier and (good := sum(one.outcome is Outcome.SUCCESS for one in episodes)) < least:
        needs = f"{command} needs at least {counted(least, 'successful episode')} and has {good}; 20 do well"
        if not good:
            raise SourceError(f"{needs}. Add recordings of the task done well, or check their annotations")
        raise SourceError(
            f"{needs}. If the recording holds many attempts, cut it first, with "
            "`egotsr split RECORDING --out cuts`. To follow it as it is, give it as a reference: "
            f"egotsr replay NEW_RUN --reference RECORDING --judge {shlex.quote(str(DEMO_JUDGE))} --out replay"
        )
    for episode in episodes:
        if episode.seconds and not task_key(episode.task):  # One without length is skipped later.
            raise SourceError(f"{episode.name} names no task: say what the robot does with --task")


def check_seed(seed: int) -> None:
    """Refuse a seed that the heads' training cannot take."""
    if not 0 <= seed < 2**32:
        raise EgotsrError(f"--seed must be from 0 to {2**32 - 1}, not {seed}")


def share_to_keep_back(episodes: Sequence[Episode]) -> float:
    """Return the share that no head learns from. It is 0 for one task that needs all its few successes.

    Each episode is still tested then, by the head that leaves it out. Judges of several tasks did worse so.
    """
    successes = Counter(task_key(one.task) for one in episodes if one.outcome is Outcome.SUCCESS)
    taught = [count for count in successes.values() if count >= MIN_EPISODES]
    return 0.0 if len(taught) == 1 and taught[0] < ENOUGH_EPISODES else VALIDATION


def plan_tasks(
    given: Sequence[CameraEpisode], skipped: Sequence[Skipped] = (), least: int = MIN_EPISODES
) -> tuple[list[Task], list[CameraEpisode], dict[str, str]]:
    """Return the tasks with `least` successes, their episodes outside the test split, and the rest."""
    groups = defaultdict(list)
    for episode in given:
        if episode.record.split != "test":
            groups[task_key(episode.record.task)].append(episode)
    tasks: list[Task] = []
    episodes: list[CameraEpisode] = []
    left_out = {skip.name: skip.reason for skip in skipped}
    reason = ""
    for group in groups.values():
        successes = [episode.record for episode in group if not episode.failed]
        if len(successes) < least:
            text = group[0].record.task
            reason = f"{text!r} needs {least} usable, successful episodes and has {len(successes)}"
            left_out |= {episode.name: reason for episode in group}
            continue
        if sum(record.split == "train" for record in successes) < least:
            group = [replace(episode, record=replace(episode.record, split="train")) for episode in group]
        skeletons = Counter(record.subtasks for record in successes if record.subtasks)
        episodes += [replace(episode, task=len(tasks)) for episode in group]
        tasks.append(Task(successes[0].task, max(skeletons, key=skeletons.__getitem__, default=())))
    if not tasks:
        raise SourceError(
            f"no task can be used: {reason}. Record more, or if the instructions are wordings of one task, "
            "give --task"
        )
    return tasks, episodes, left_out


def alike(tasks: Sequence[Task]) -> list[str]:
    """Warn of tasks that are probably one. Each would learn that the other's endings are not its own."""
    return [
        f"{first.instruction!r} and {second.instruction!r} are two tasks: if they are one, word them alike"
        for first, second in combinations(tasks, 2)
        if meaning(first.instruction) == meaning(second.instruction)
    ]


def uneven(tasks: Sequence[Task], episodes: Sequence[CameraEpisode]) -> list[str]:
    """Warn of successes whose completion is on another scale than their task's."""
    names = [
        episode.name
        for episode in episodes
        if not episode.failed and len(episode.record.subtasks) != len(tasks[episode.task].subtasks)
    ]
    advice = "have more or fewer subtasks than the rest, which blurs completion: annotate all alike"
    return [f"these episodes {advice}: {', '.join(names)}"] if names else []
