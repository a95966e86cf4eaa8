"""The text that `shard --reasoning` adds for the `cot` stage: from joint states, a table or a teacher."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from egotsr_ros.core import Episode, SourceError, Task
from egotsr_ros.data import descriptions
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.jobs.workspace import Workspace
from egotsr_ros.data.shards import EpisodeRecord, ShardSet
from egotsr_ros.data.shards.reasoning import Describe
from egotsr_ros.judges.prompt import describe_prompt, without_echo
from egotsr_ros.judges.runtime import is_endpoint

SIMULATOR_TABLE = "simulator-state.csv"
DESCRIPTION_TOKENS = 48
log = logging.getLogger(__name__)


def describer(source: str, episodes: Sequence[Episode], model: str) -> tuple[Describe, dict[str, Any]]:
    """Return what `--reasoning` asks for, and the data card's entry on it."""
    if is_endpoint(source):
        return _teacher(source, model)
    named = {episode.name: episode for episode in episodes}
    if source == "states":
        if not any(episode.joints for episode in episodes):
            raise SourceError(
                "--reasoning states needs a LeRobot or AgiBot dataset with joint states: "
                "give it a CSV file or an endpoint's URL instead"
            )
        return lambda _, record: descriptions.from_joints(named[record.name], record.times), {
            "source": "states"
        }
    path = Path(source).expanduser()
    if not path.is_file():
        raise SourceError(f"--reasoning is states, a CSV file or an endpoint's URL, and there is no {source}")
    table = descriptions.read_table(path, list(named))
    label = {"source": "simulator" if path.name == SIMULATOR_TABLE else "table", "name": path.name}
    return lambda _, record: descriptions.from_table(table.get(record.name, ()), record.times), label


def _teacher(url: str, model: str) -> tuple[Describe, dict[str, Any]]:
    from egotsr_ros.judges.endpoint.client import Endpoint, picture

    endpoint = Endpoint(url, model)

    def describe(shards: ShardSet, record: EpisodeRecord) -> list[str]:
        prompt, jpegs = describe_prompt(Task(record.task)), list(shards.jpegs(record))
        used = sorted({pair.img1 for pair in shards.pairs(record) if pair.kind == "short"})

        def one(frame: int) -> str:
            answer = endpoint.chat([picture(decode_image(jpegs[frame]))], prompt, DESCRIPTION_TOKENS)
            return without_echo(answer.text, prompt).strip()

        question = [ascii((endpoint.url, endpoint.model, prompt, used)).encode(), *jpegs]
        answers = Workspace(shards.path).remembered(question, lambda: endpoint.each(one, used))
        if empty := answers.count(""):
            log.warning("%s: %d of the teacher's %d answers say nothing", record.name, empty, len(used))
        texts = dict(zip(used, answers, strict=True))
        return [texts.get(frame, "") for frame in range(len(jpegs))]

    return describe, {"source": "teacher", "name": endpoint.model}
