"""A shard folder's optional stages: subtasks that were found in episodes that had none.

They stand beside the episodes' records, whose completion and pairs they leave as they are.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

from egotsr_ros.core import Segment

FILE = "stages.json"
NOTE = f"`{FILE}` holds subtasks that were found in the recordings. They are model-labelled."
Found = Mapping[str, Sequence[Segment]]
"""By episode."""


def write_stages(folder: Path, found: Found) -> None:
    """Write the file, and mention it in the data card."""
    (folder / FILE).write_text(json.dumps({name: list(map(astuple, own)) for name, own in found.items()}))
    with (folder / "README.md").open("a", encoding="utf-8") as card:
        card.write(f"\n{NOTE}\n")


def read_stages(folder: Path) -> Found:
    """Return none if there is no file."""
    stored = dict(json.loads((folder / FILE).read_bytes())) if (folder / FILE).exists() else {}
    return {
        name: [Segment(str(text), float(start), float(end)) for text, start, end in own]
        for name, own in stored.items()
    }
