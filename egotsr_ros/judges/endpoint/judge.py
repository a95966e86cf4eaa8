"""A judge and planner behind an endpoint.

A verdict is the label's log-odds where the server gives log-probabilities, and else `SPOKEN`, by its words.
An answer with no clear label is a tie, and it is an error if the first `PATIENCE` all are.
"""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Answers, Image, ModelError, Task, Verdict
from egotsr_ros.judges.base import Features, Model, strangeness
from egotsr_ros.judges.card import Card, Served
from egotsr_ros.judges.checkpoint import Arrays
from egotsr_ros.judges.colours import colour_layout
from egotsr_ros.judges.endpoint.client import Endpoint, Reply, picture
from egotsr_ros.judges.patch_reader import small
from egotsr_ros.judges.prompt import DETAILS, finished_prompt, paper_prompt, plan_prompt, without_echo
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.scenes import is_blank

ANSWER_TOKENS, PLAN_TOKENS = 96, 256
SPOKEN = 3.0
"""The log-odds of an answer that comes without probabilities."""
SUREST = 12.0
PATIENCE = 8
PAIR_LABEL = re.compile(r"(?:\b(?:img|image)[ _]?|^\W*)([12])\b", re.IGNORECASE)
FINISHED_LABEL = re.compile(r"\b(yes|no)\b", re.IGNORECASE)
CHOICE = re.compile(
    r"\b(?:yes|no|(?:img|image)[ _]?[12])\W*(?:\bor\b|/)\W*(?:closer to completion\W*)?"
    r"(?:yes|no|(?:img|image)?[ _]?[12])\b",
    re.IGNORECASE,
)
"""Two labels on offer, of which neither is picked."""
REQUEST = re.compile(r"\bAnswer (?:Yes|'closer to completion: img1)")
"""The prompts' last sentence, cut off before its second label."""
log = logging.getLogger(__name__)


class EndpointJudge(Model):
    """Each question, in each order, is one request."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._asked = self._unread = 0

    def encode(self, images: Sequence[Image]) -> list[Features]:
        """Compress each image."""
        return [
            Features(picture(one), colour_layout(one), is_blank(one), picture=small(one)) for one in images
        ]

    def ask(
        self, task: Task, pairs: Sequence[tuple[Features, Features]] = (), finished: Sequence[Features] = ()
    ) -> Answers:
        """An answer without a label has log-odds of 0. A model that never gives one is an error."""

        def answer(shown: Sequence[Features]) -> tuple[float | None, str]:
            text = paper_prompt(task, long=True) if len(shown) == 2 else finished_prompt(task)
            reply = self.endpoint.chat([frame.values for frame in shown], text, ANSWER_TOKENS, odds=True)
            return log_odds(reply, len(shown) == 2, text), reply.text

        ordered = [shown for pair in pairs for shown in (pair, pair[::-1])]
        replies = self.endpoint.each(answer, [*ordered, *((frame,) for frame in finished)])
        odds = [self._counted(*reply) for reply in replies]
        return Answers(
            tuple(Verdict(odds[index], -odds[index + 1]) for index in range(0, len(ordered), 2)),
            tuple(odds[len(ordered) :]),
            strangeness(finished),
        )

    def store(self, values: bytes) -> NDArray[Any]:
        return np.frombuffer(values, np.uint8)

    def restore(self, stored: NDArray[Any]) -> bytes:
        return stored.tobytes()

    def explain(self, task: Task, first: Features, second: Features) -> str:
        """Return the model's own words on where things are in the two frames."""
        request = f" First write one line that starts '{DETAILS}' and says where the gripper and objects are."
        reply = self.endpoint.chat(
            [first.values, second.values], paper_prompt(task, True) + request, PLAN_TOKENS
        )
        return reply.text.strip().removeprefix(DETAILS).strip()

    def write_plan(self, instruction: str, image: Image) -> str:
        """Return the model's subtasks for a first frame, unchecked."""
        return self.endpoint.chat([picture(image)], plan_prompt(instruction), PLAN_TOKENS).text

    def _counted(self, odds: float | None, text: str) -> float:
        self._asked, self._unread = self._asked + 1, self._unread + (odds is None)
        if odds is None:
            problem = f"{self._unread} of {self._asked} answers had no clear label, such as {text[:80]!r}"
            if self._unread == self._asked >= PATIENCE:
                raise ModelError(f"{problem}. Choose a model that answers at once, without thinking aloud")
            if self._unread.bit_count() == 1:
                log.warning("%s: they count as ties", problem)
        return odds or 0.0


def load_endpoint(card: Card, arrays: Arrays, folder: Path, runtime: Runtime) -> tuple[EndpointJudge, Card]:
    """Return the judge, and its card with the model that the server offers."""
    endpoint = Endpoint(card.base, card.architecture.model or runtime.model)
    return EndpointJudge(endpoint), replace(card, architecture=Served(endpoint.model))


def log_odds(reply: Reply, pair: bool, prompt: str = "") -> float | None:
    """Read the odds at the label's token, if there are any. Prose that names both labels has none."""
    text = without_echo("".join(token for token, _ in reply.tokens) or reply.text, prompt)
    for offer in (CHOICE, REQUEST):
        text = offer.sub(_blank, text)
    if re.match(r"(?i)\W*yes\b", text):  # "Yes, no toys are left" has one label.
        text = re.sub(r"(?i)\bno(?= \w)", _blank, text)
    labels, pattern = (("1", "2"), PAIR_LABEL) if pair else (("yes", "no"), FINISHED_LABEL)
    stated = re.search(r"(?s).*completion\W*:", text, re.IGNORECASE)
    matches = list(pattern.finditer(text, stated.end() if pair and stated else 0))
    if not matches or (not (pair and stated) and len({match[1].lower() for match in matches}) > 1):
        return None
    match = matches[0]
    start = 0
    for token, chances in reply.tokens:
        if start + len(token) > match.start(1) and len(chances) > 1:
            before = token[: match.start(1) - start]
            first, second = (_chance(before + label, chances) for label in labels)
            return max(-SUREST, min(first - second, SUREST)) if math.isfinite(first - second) else 0.0
        if (start := start + len(token)) > match.start(1):
            break
    return SPOKEN if match[1].lower() == labels[0] else -SPOKEN


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _chance(label: str, chances: Mapping[str, float]) -> float:
    """A label that is not listed is less likely than the last that is."""
    found = [value for token, value in chances.items() if _word(token) == _word(label)]
    return max(found, default=min(chances.values()))


def _word(token: str) -> str:
    return re.sub(r"\W", "", token).lower()
