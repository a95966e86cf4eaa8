"""Reads RoboCOIN's recordings, tidies their subtasks, and splits them by task."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from egotsr_ros.core.task import MAX_TEXT
from egotsr_ros.core.wording import meaning
from egotsr_ros.data.shards.splits import lot
from egotsr_ros.judges.planner import MAX_STEPS
from egotsr_ros.reports.steps import gist, same_step, without_hand

AGIBOT = "AgiBot-g1"
LESSON_STEPS = 6
NO_STEP = re.compile(r"(?i)(null|end|static|abn\w+|anomaly.*|discard.*|out of view)")
"""The dataset's marks for idle and faulty stretches."""


@dataclass(frozen=True)
class Recording:
    """One of the dataset's entries."""

    name: str
    robot: str
    instruction: str
    subtasks: tuple[str, ...]
    video: Path


def read_recordings(assets: Path) -> list[Recording]:
    """Return those with a video, and with no more subtasks than a plan may have."""
    found = []
    for file in sorted((assets / "dataset_info").glob("*.yaml")):
        info, video = yaml.load(file.read_bytes(), yaml.CSafeLoader), assets / "videos" / f"{file.stem}.mp4"
        instruction = choose_instruction(info["tasks"], file.stem)
        subtasks = tidy(info["sub_tasks"], instruction)
        if video.is_file() and 0 < len(subtasks) <= MAX_STEPS:
            found.append(Recording(file.stem, info["robot_type"], instruction, subtasks, video))
    return found


def choose_instruction(tasks: str, name: str) -> str:
    """Of an entry's instructions, one on each line, return the one most like the entry's name."""
    named = set(meaning(name).split())
    lines = [" ".join(line.split()) for line in tasks.splitlines() if line.strip()]
    return max(lines, key=lambda line: len(named & set(meaning(line).split())))[:MAX_TEXT]


def tidy(subtasks: Sequence[str], instruction: str) -> tuple[str, ...]:
    """Return each step once, whichever hand does it, in a guessed order.

    An entry pools the subtasks of all its episodes, unordered. Things come here as the instruction names
    them, and each is picked up first and put down last.
    """
    texts = (without_hand(" ".join(step.split()).rstrip(". ")).lower() for step in subtasks)
    steps = {
        gist(text): text
        for text in sorted(texts, key=lambda text: (-len(text), text))
        if not NO_STEP.fullmatch(text)
    }
    asked = instruction.lower()

    def place(step: str) -> tuple[int, int, str]:
        parts = gist(step)
        named = [asked.find(word) for word in parts.thing if word in asked]
        return min(named, default=len(asked)), {"pick": 0, "put": 2}.get(parts.action, 1), step

    return tuple(sorted(steps.values(), key=place))


def lessons(recordings: Sequence[Recording]) -> list[Recording]:
    """Return those with a short plan, each step in one wording. Pooled lists teach a planner to loop."""
    found = []
    for one in recordings:
        steps: list[str] = []
        for step in one.subtasks:
            if not any(same_step(step, earlier) for earlier in steps):
                steps.append(step)
        if len(steps) <= LESSON_STEPS:
            found.append(replace(one, subtasks=tuple(steps)))
    return found


def group_by_task(recordings: Sequence[Recording]) -> list[list[Recording]]:
    """Join those that share an instruction, their subtasks, or a name but for the robot and a suffix."""
    groups: list[tuple[set[object], list[Recording]]] = []
    for one in recordings:
        name = re.sub(r"_[a-z]{1,2}$", "", one.name.removeprefix(one.robot))
        keys, members = {name, meaning(one.instruction), frozenset(map(gist, one.subtasks))}, [one]
        for group in [group for group in groups if group[0] & keys]:
            groups.remove(group)
            keys, members = keys | group[0], group[1] + members
        groups.append((keys, members))
    return [members for _, members in groups]


def split(recordings: Sequence[Recording]) -> dict[str, list[list[Recording]]]:
    """Return each split's tasks. A quarter are for the test, but half of AgiBot's, which are few."""
    tasks = sorted(group_by_task(recordings), key=lambda task: lot(0, min(one.name for one in task)))
    agibot = [task for task in tasks if any(one.robot == AGIBOT for one in task)]
    others = [task for task in tasks if task not in agibot]
    test, validation = others[::4] + agibot[::2], others[1::12]
    train = [task for task in tasks if task not in test + validation]
    return {"train": train, "validation": validation, "test": test}
