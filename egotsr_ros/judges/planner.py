"""Chooses a planner, has it write a task's subtasks, and reads its answer."""

import logging
import os
import re
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from egotsr_ros.core import EgotsrError, Image, ModelError
from egotsr_ros.core.errors import first_line
from egotsr_ros.core.task import task_key
from egotsr_ros.core.wording import meaning
from egotsr_ros.judges.card import find_card, is_checkpoint, read_card
from egotsr_ros.judges.load import Loaded, load_judge
from egotsr_ros.judges.prompt import plan_prompt, without_echo
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.text_planner import DEFAULT, TextPlanner, is_text_model

VARIABLE, OFF = "EGOTSR_PLANNER", "none"
MAX_STEPS, MAX_STEP_LENGTH = 16, 200
SPARE_WORDS = {"take", "move", "remove", "from", "with"}
"""Those of an instruction that a good plan often words otherwise."""
ONWARD = "in|on|to|into|onto|under|over|beside|next|near|at|up|down|away|back|aside"
log = logging.getLogger(__name__)


def default_planner() -> str:
    """Return the text model that plans where none is named; nothing, if it is turned off or cannot run."""
    name = os.environ.get(VARIABLE, "").strip() or DEFAULT
    return name if name != OFF and all(map(find_spec, ("torch", "transformers"))) else ""


def load_planner(name: str, runtime: Runtime) -> "ModelPlanner | TextPlanner":
    """Return the text model or the judge called `name`, or else the default."""
    if name:
        card = find_card(name)
        if card.kind != "vlm" or is_checkpoint(Path(name).expanduser()) or not is_text_model(card.base):
            return ModelPlanner(load_judge(name, runtime))
    elif not (name := default_planner()):
        raise ModelError(
            f"there is no default planner in a head-only install, or with {VARIABLE}={OFF}: give --planner"
        )
    return TextPlanner(name, runtime)


def name_stages(instruction: str, count: int) -> tuple[str, ...]:
    """Return the default planner's steps if there are `count`, or else none. It never raises or downloads.

    The planner sees no picture. So only a plan that `keeps_to` the instruction will do.
    """
    if not (name := default_planner()):
        return ()
    try:
        steps = _stage_namer(name).steps(instruction)
    except Exception as error:  # Names are a nicety, whatever went wrong.
        log.debug("the stages get no names: %s", first_line(error))
        return ()
    return steps if len(steps) == count and keeps_to(instruction, steps) else ()


@lru_cache(maxsize=1)
def _stage_namer(name: str) -> TextPlanner:
    """Loading takes far longer than a plan, so one planner serves all the tasks of a process."""
    return TextPlanner(name, Runtime("cpu"), download=False)


def keeps_to(instruction: str, steps: tuple[str, ...]) -> bool:
    """Return whether a plan guesses no thing, loses no word that matters, and picks up only what it moves."""
    asked, plan = instruction.casefold(), "; ".join(steps).casefold()
    things = re.findall(r"\b(?:the|an?) (?:first |second |third |other )?([^\W_]+)", plan)
    words = set(re.findall(r"\w{4,}", meaning(asked))) - SPARE_WORDS
    held = re.findall(r"pick up the (\w+)", plan)
    return (
        all(thing in asked for thing in things)
        and all(word.removesuffix("s") in meaning(plan.replace(";", "")) for word in words)
        and not any(re.search(rf"\b(in|on|to|into|onto|from) the {thing};", plan + ";") for thing in held)
        and all(
            re.search(rf"up the {thing}\b[^;]*($|;.*\b{thing}\b[^;]* ({ONWARD})\b)", plan) for thing in held
        )
    )


class UntaughtPlanner:
    """The default planner beside a judge. It leaves the taught tasks alone, and does not retry a failure."""

    def __init__(self, judge: str, runtime: Runtime) -> None:
        """A checkpoint on the Hub tells its tasks only once it is fetched."""
        from egotsr_ros.judges.hub import download_checkpoint

        self._card = find_card(judge)
        on_hub = self._card.kind == "vlm" and not Path(judge).expanduser().exists()
        if on_hub and (folder := download_checkpoint(judge)):
            self._card = read_card(folder)
        self._planner: TextPlanner | None = TextPlanner(default_planner(), runtime)

    def plan(self, instruction: str, image: Image | None = None) -> tuple[str, ...]:
        """Return the subtasks, or none for a task that should go on as it is."""
        if not self._planner or self._card.find(instruction):
            return ()
        try:
            return self._planner.steps(instruction)
        except Exception:
            self._planner = None
            raise


class ModelPlanner:
    """A `Planner` whose answer is never empty: failing all else, the instruction is the one subtask."""

    def __init__(self, loaded: Loaded) -> None:
        """A head cannot write, so it recalls the subtasks that it was taught."""
        self._model, self._card = loaded.judge, loaded.card

    def plan(self, instruction: str, image: Image | None = None) -> tuple[str, ...]:
        """Return the subtasks for the first frame `image`."""
        return or_instruction(self.own_plan(instruction, image), instruction)

    def own_plan(self, instruction: str, image: Image | None = None) -> tuple[str, ...]:
        """Return what the model itself offers, which is nothing when its plan is dropped."""
        if not self._card.takes_any_task:
            return self._card.subtasks(instruction)
        if image is None:
            raise ModelError("a planner model needs the first frame: give it a picture of the start")
        text = self._model.write_plan(instruction, image)
        try:
            return read_plan(without_echo(text, plan_prompt(" ".join(instruction.split()))))
        except EgotsrError as error:
            log.warning("the instruction stands as one subtask, since the plan %s: %r", error, text[:80])
            return ()


def or_instruction(plan: tuple[str, ...], instruction: str) -> tuple[str, ...]:
    """Return the plan or, for an empty one, the instruction as the one subtask."""
    return plan or (instruction,)


def read_plan(text: str) -> tuple[str, ...]:
    """Return the subtasks in a list on one line or several, or say what is wrong with it."""
    if marked := re.findall(r"(?im)^\W*?(?:\d{1,2}[.)]|[-*•]|step \d+:) .*", text):
        text = "\n".join(marked)  # What stands around a list is chatter.
    elif re.match(r"(?i)\W*(i|sorry|as an?)\b", text):
        raise EgotsrError("is talk, and no list")
    listed = re.search(r"[;\n]", text.strip())
    items = re.split(r"(?:^|[;\n])(?:\s*\d{1,2}[.)] )?" if listed else r"(?:^|\s)\d{1,2}[.)]\s", text)
    tidy = (re.sub(r"(?i)^(subtasks?|step|plan)( \d+)?:", "", item.strip(' \t\r-*•#`"[],')) for item in items)
    steps = tuple(" ".join(item.split()).strip("* .") for item in tidy if re.search(r"[^\W\d]", item))
    steps = tuple(step for step in steps if not step.endswith(":"))
    if not steps:
        raise EgotsrError("is empty or never ends")
    if len(steps) > MAX_STEPS or max(map(len, steps)) > MAX_STEP_LENGTH:
        raise EgotsrError(f"has over {MAX_STEPS} subtasks, or one of over {MAX_STEP_LENGTH} characters")
    if len(set(map(task_key, steps))) < len(steps):
        raise EgotsrError("repeats a subtask")
    return steps
