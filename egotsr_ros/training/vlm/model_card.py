"""A trained checkpoint's README.md."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from egotsr_ros.data.shards.card import label_lines


def model_card(training: Mapping[str, Any]) -> str:
    """Return the card, with the header that the Hugging Face Hub reads."""
    recipe = training["recipe"]
    header = {"library_name": "egotsr_ros", "pipeline_tag": "robotics"}
    header |= {} if Path(recipe["base"]).is_absolute() else {"base_model": recipe["base"]}
    ends = {check["step"]: check for check in training["checks"]}
    rows = [
        [
            stage["name"],
            stage["until"],
            *(ends.get(stage["until"], {}).get(k, {}).get("accuracy") for k in ("short", "long")),
        ]
        for stage in training["stages"]
    ]
    table = [["Stage", "Last step", "Short pairs, %", "Long pairs, %"], ["---"] * 4, *rows]
    settings = yaml.safe_dump({**recipe, "stages": dict(recipe["stages"])}, sort_keys=False)
    lines = [
        f"---\n{yaml.safe_dump(header)}---\n\n# An EgoTSR judge\n",
        "It says which of two frames is closer to completing a task, and whether one shows it finished. "
        "Load it with `egotsr eval --judge`, `egotsr replay --judge` or `judge:=`. "
        "It is no safety function.\n",
        f"`egotsr train` made it from {training['samples']} samples of {training['episodes']} episodes. "
        "The licences of the base model and of the recordings apply to it.\n",
        *(f"{line}\n" for line in label_lines(training["labels"])),
        f"Accuracy on up to {recipe['check_pairs']} validation pairs of each kind, in both raw orders:\n",
        *(f"| {' | '.join('-' if cell is None else str(cell) for cell in row)} |" for row in table),
        f"\n## Recipe\n\n```yaml\n{settings}```",
    ]
    return "\n".join(lines) + "\n"
