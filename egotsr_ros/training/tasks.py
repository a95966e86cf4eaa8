"""Decides which tasks a set of episodes can teach or calibrate."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from egotsr_ros.core import Episode, Outcome, SourceError, Task
from egotsr_ros.core.task import task_key
from egotsr_ros.data.shards import ShardSet
from egotsr_ros.training.takes import Take

MIN_EPISODES = 2
MAX_EPISODES = 300
MAX_HOURS = 3
MAX_TASKS = 16


def check_episodes(episodes: Sequence[Episode], command: str = "teach", least: int = MIN_EPISODES) -> None:
    """Refuse at once what `command` cannot use, or not in minutes. It needs `least` successes."""
    hours = sum(episode.seconds for episode in episodes) / 3600
    tasks = {task_key(episode.task) for episode in episodes}
    if len(episodes) > MAX_EPISODES or hours > MAX_HOURS or len(tasks) > MAX_TASKS:
        raise SourceError(
            f"{command} takes at most {MAX_EPISODES} episodes, {MAX_HOURS} hours and {MAX_TASKS} tasks, not "
            f"{len(episodes)}, {hours:.1f} and {len(tasks)}: choose some with --episodes"
        )
    for episode in episodes:
        if episode.seconds and not task_key(episode.task):  # One without length is skipped later.
            raise SourceError(f"{episode.name} names no task: say what the robot does with --task")
    if sum(episode.outcome is Outcome.SUCCESS for episode in episodes) < least:
        raise SourceError(
            f"{command} needs at least {least} successful episode(s), and 10 to 50 do well. "
            "One long recording splits into episodes with --task-topic or --annotations"
        )


def plan_tasks(shards: ShardSet, least: int = MIN_EPISODES) -> tuple[list[Task], list[Take], dict[str, str]]:
    """Return the tasks with `least` successes, their takes but for the test split, and what is left out."""
    groups = defaultdict(list)
    for record in shards.episodes("all"):
        if record.split != "test":
            groups[task_key(record.task)].append(record)
    tasks: list[Task] = []
    takes: list[Take] = []
    left_out = {skip.name: skip.reason for skip in shards.skipped}
    reason = ""
    for group in groups.values():
        successes = [record for record in group if record.outcome is Outcome.SUCCESS]
        if len(successes) < least:
            reason = f"{group[0].task!r} needs {least} usable, successful episodes and has {len(successes)}"
            left_out |= {record.name: reason for record in group}
            continue
        if sum(record.split == "train" for record in successes) < least:
            group = [replace(record, split="train") for record in group]
        skeletons = Counter(record.subtasks for record in successes if record.subtasks)
        takes += [Take(shards, record, len(tasks)) for record in group]
        tasks.append(Task(successes[0].task, max(skeletons, key=skeletons.__getitem__, default=())))
    if not tasks:
        raise SourceError(f"no task can be used: {reason}")
    return tasks, takes, left_out


def uneven(tasks: Sequence[Task], takes: Sequence[Take]) -> list[str]:
    """Warn of successes whose completion is on another scale than their task's."""
    names = [
        take.record.name
        for take in takes
        if not take.failed and len(take.record.subtasks) != len(tasks[take.task].subtasks)
    ]
    advice = "have more or fewer subtasks than the rest, which blurs completion: annotate all alike"
    return [f"these episodes {advice}: {', '.join(names)}"] if names else []
