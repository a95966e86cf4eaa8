"""Decides which tasks a set of episodes can teach."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from egotsr_ros.core import Episode, Outcome, SourceError, Task
from egotsr_ros.core.task import task_key
from egotsr_ros.data.shards import EpisodeRecord

MIN_EPISODES = 2
MAX_EPISODES = 300
MAX_HOURS = 3
MAX_TASKS = 16


def check_episodes(episodes: Sequence[Episode]) -> None:
    """Refuse at once what cannot be taught, or not in minutes."""
    hours = sum(episode.seconds for episode in episodes) / 3600
    tasks = {task_key(episode.task) for episode in episodes}
    if len(episodes) > MAX_EPISODES or hours > MAX_HOURS or len(tasks) > MAX_TASKS:
        raise SourceError(
            f"teach takes at most {MAX_EPISODES} episodes, {MAX_HOURS} hours and {MAX_TASKS} tasks, not "
            f"{len(episodes)}, {hours:.1f} and {len(tasks)}: choose some with --episodes"
        )
    for episode in episodes:
        if episode.seconds and not task_key(episode.task):  # One without length is skipped later.
            raise SourceError(f"{episode.name} names no task: say what the robot does with --task")
    if sum(episode.outcome is Outcome.SUCCESS for episode in episodes) < MIN_EPISODES:
        raise SourceError(
            f"teach needs at least {MIN_EPISODES} successful episodes, and 10 to 50 do well. "
            "One long recording splits into episodes with --task-topic or --annotations"
        )


def plan_lessons(
    records: Sequence[EpisodeRecord],
) -> tuple[list[Task], list[tuple[EpisodeRecord, int]], dict[str, str]]:
    """Return the tasks, each usable record with its task's index, and why the others are left out."""
    groups = defaultdict(list)
    for record in records:
        groups[task_key(record.task)].append(record)
    tasks: list[Task] = []
    chosen: list[tuple[EpisodeRecord, int]] = []
    left_out: dict[str, str] = {}
    for group in groups.values():
        successes = [record for record in group if record.outcome is Outcome.SUCCESS]
        if len(successes) < MIN_EPISODES:
            reason = (
                f"{group[0].task!r} needs {MIN_EPISODES} usable, successful episodes and has {len(successes)}"
            )
            left_out |= {record.name: reason for record in group}
            continue
        if sum(record.split == "train" for record in successes) < MIN_EPISODES:
            group = [replace(record, split="train") for record in group]
        skeletons = Counter(record.subtasks for record in successes if record.subtasks)
        chosen += [(record, len(tasks)) for record in group]
        tasks.append(Task(successes[0].task, max(skeletons, key=skeletons.__getitem__, default=())))
    if not tasks:
        raise SourceError(f"nothing can be taught: {next(iter(left_out.values()))}")
    return tasks, chosen, left_out


def uneven(tasks: Sequence[Task], chosen: Sequence[tuple[EpisodeRecord, int]]) -> list[str]:
    """Warn of successes whose completion is on another scale than their task's."""
    names = [
        record.name
        for record, lesson in chosen
        if record.outcome is Outcome.SUCCESS and len(record.subtasks) != len(tasks[lesson].subtasks)
    ]
    advice = "have more or fewer subtasks than the rest, which blurs completion: annotate all alike"
    return [f"these episodes {advice}: {', '.join(names)}"] if names else []
