"""Plans from the instruction alone, with a text model. It imports torch only when it has to write."""

import json
import logging
import re
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from egotsr_ros.core import Image, ModelError
from egotsr_ros.core.task import task_key
from egotsr_ros.judges.plan_examples import PREFIX, request
from egotsr_ros.judges.runtime import Runtime

if TYPE_CHECKING:
    from egotsr_ros.judges.text_model import TextModel

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
REVISIONS = {DEFAULT: "31b70e2e869a7173562077fd711b654946d38674"}
FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
MAX_STEPS, MAX_WORDS = 12, 16
FULL_HAND = re.compile(r"\b(pick up|grasp) (?![^;]*\b(hand|arm|gripper)\b)[^;]*; (pick|grasp|grab)\b")
"""A grasp straight after another. That takes two hands, so the first must say which it uses."""
log = logging.getLogger(__name__)


class TextPlanner:
    """Loads the model for its first plan, and remembers its latest plans."""

    def __init__(self, name: str, runtime: Runtime, download: bool = True) -> None:
        self._name, self._runtime, self._download = name, runtime, download
        self.steps = lru_cache(maxsize=256)(self._write)
        """Returns an instruction's subtasks, or none if the model's list does not end."""

    def plan(self, instruction: str, image: Image | None = None) -> tuple[str, ...]:
        """Return the `steps` or, failing those, the instruction as the one subtask."""
        if not (steps := self.steps(instruction)):
            log.warning("the instruction stands as one subtask, since the plan never ends")
        return steps or (instruction,)

    def own_plan(self, instruction: str, image: Image | None = None) -> tuple[str, ...]:
        """Return the `steps`, whatever the picture."""
        return self.steps(instruction)

    def _write(self, instruction: str) -> tuple[str, ...]:
        text = " ".join(instruction.split()).rstrip(".! ")
        text = re.sub(r"^[A-Z](?=[a-z])", lambda first: first[0].lower(), text)  # As in the examples.
        return tuple(_split(self._model.finish(request(text), may_start_a_plan))[:-1])

    @cached_property
    def _model(self) -> "TextModel":
        folder = _folder(self._name, self._download)
        from egotsr_ros.judges.text_model import TextModel

        return TextModel(folder, PREFIX, self._runtime)


def may_start_a_plan(text: str) -> bool:
    """Return whether the text can grow into one line of a few short, different steps."""
    steps = _split(text)
    ended = steps[:-1]
    return (
        not re.search(r"[<>|*#`]|:\s|\n\s*\S", text)
        and not FULL_HAND.search(text)
        and all(re.search(r"[^\W\d]", step) for step in ended)
        and len(set(map(task_key, ended))) == len(ended)
        and len(ended) + ("\n" not in text) <= MAX_STEPS
        and max(len(step.split()) for step in steps) <= MAX_WORDS
    )


def _split(text: str) -> list[str]:
    """The last item is the step that is still being written."""
    return [step.strip(" .,\r") for step in re.split(r";|\n+", text)]


def is_text_model(name: str) -> bool:
    """Tell a text model from a judge. If its config cannot be read, loading it as a judge says why."""
    from egotsr_ros.judges.hub import fetching, model_file

    if name == DEFAULT:
        return True
    with suppress(ModelError), fetching(name):
        return (
            "ForCausalLM" in json.loads(model_file(name, "", "config.json").read_text())["architectures"][0]
        )
    return False


def _folder(name: str, download: bool) -> Path:
    """A whole copy in the cache is used without a word to the Hub."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    from egotsr_ros.judges.hub import fetching

    if (folder := Path(name).expanduser()).is_dir():
        return folder
    with fetching(name):
        found = [try_to_load_from_cache(name, file, revision=REVISIONS.get(name)) for file in FILES]
        if all(isinstance(one, str) for one in found):
            return Path(str(found[0])).parent
        if not download:
            raise ModelError(f"{name} is not on this computer: `egotsr plan` fetches it")
        log.info("fetching the planner %s%s", name, ", 3.4 GB" if name == DEFAULT else "")
        wanted = ["*.json", "*.safetensors"]
        return Path(
            snapshot_download(
                name, revision=REVISIONS.get(name), allow_patterns=wanted, ignore_patterns="*/*"
            )
        )
