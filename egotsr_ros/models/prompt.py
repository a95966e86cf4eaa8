"""Every prompt, for training and for inference. A checkpoint records which style it learnt."""

from collections.abc import Callable
from dataclasses import dataclass

from egotsr_ros.core import Task


@dataclass(frozen=True)
class Question:
    """Text around a question's images, and the two tokens that can answer it."""

    pieces: tuple[str, ...]
    """One more than there are images: an image goes between each two."""
    labels: tuple[str, str]
    """The answer is the log-odds of the first label against the second."""


@dataclass(frozen=True)
class Style:
    """A prompt in two parts: the task's, computed once, and each question's."""

    describe: Callable[[Task], str]
    pair: Question
    finished: Question


TURN_START = "<|im_start|>User: "


def paper_prompt(task: Task, long: bool) -> str:
    """Return the paper's short prompt, or its long one, which adds the subtasks."""
    return (
        "You are an expert in spatial awareness. You are shown two images, img1 and img2, "
        f"from a robot's camera.\n{_state(task, long)}"
        "The images come in no particular order. Decide which of them is closer to completing the task. "
        "Answer 'closer to completion: img1' or 'closer to completion: img2'."
    )


def _state(task: Task, long: bool) -> str:
    text = f"Task: {task.instruction}\n"
    if long and task.subtasks:
        steps = " ".join(f"{number}. {step}" for number, step in enumerate(task.subtasks, 1))
        text += f"Subtasks: {steps}\n"
    return text


_OPEN = "<fake_token_around_image><global-img>"
_CLOSE = "<fake_token_around_image>"
_ANSWER = "<end_of_utterance>\nAssistant:"

PAPER = Style(
    describe=lambda task: paper_prompt(task, long=True),
    pair=Question(
        (f"\nimg1:{_OPEN}", f"{_CLOSE}\nimg2:{_OPEN}", f"{_CLOSE}{_ANSWER} closer to completion: img"),
        ("1", "2"),
    ),
    finished=Question(
        (f"\nHere is one image only:{_OPEN}", f"{_CLOSE}Is the task finished? Yes or No.{_ANSWER}"),
        (" Yes", " No"),
    ),
)
"""For models that have not been taught: full sentences, in SmolVLM's chat format."""

COMPACT = Style(
    describe=lambda task: f"{_state(task, long=True)}Closer to completion, 1 or 2:",
    pair=Question(("", "", " img"), ("1", "2")),
    finished=Question(("", " finished"), (" Yes", " No")),
)
"""What `teach` trains: a question adds a single token to its images, as each token costs time."""

STYLES = {"paper": PAPER, "compact": COMPACT}
