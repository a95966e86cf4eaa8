"""Checkpoints that can be described but not run."""

from egotsr_ros.core import Task
from egotsr_ros.models.card import WEIGHTS_FILE, Architecture, Card, Lesson, write_card
from egotsr_ros.tracking import Calibration

TIDY = Task("tidy up", ("pick the cube", "drop it in the bin"))


def write_weightless(folder, tasks=(TIDY,), camera="video"):
    folder.mkdir(parents=True)
    lessons = tuple(Lesson(task, (0.0, 1.0), Calibration(10.0, 0.0)) for task in tasks)
    write_card(folder, Card(Architecture(), camera, lessons))
    (folder / WEIGHTS_FILE).touch()
    return str(folder)
