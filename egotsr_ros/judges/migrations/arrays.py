"""The steps for a checkpoint's arrays, each of which runs before the card's step of the same number."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from egotsr_ros.data.jobs.files import whole
from egotsr_ros.judges.card import CARD_FILE, WEIGHTS_FILE, Card, dump_card, parse_card, read_card
from egotsr_ros.judges.checkpoint import Arrays, dump_arrays, group, read_arrays
from egotsr_ros.judges.head.linear import CENTRES, STAGES
from egotsr_ros.judges.migrations.cards import TRAINED, Fields, read_stored, step_card, stored_path

ALWAYS = 1000.0
"""The log-odds of a confirmation that vetoes nothing."""


@contextmanager
def open_checkpoint(folder: Path, device: str) -> Iterator[tuple[Card, Arrays]]:
    """Yield a checkpoint's card and arrays in today's format. A step may run a model on `device`."""
    base, path = read_card(folder).base, stored_path(folder / CARD_FILE)
    fields, steps = read_stored(path)
    with read_arrays(path.with_suffix(".safetensors"), base) as arrays:
        for number in steps:
            if number in _STEPS:
                arrays = _STEPS[number](arrays, fields, device)
            fields = step_card(number, fields)
        yield parse_card(fields), arrays


def edit_card(folder: Path, edit: Callable[[Card], Card]) -> None:
    """Change a checkpoint's card in place. One of an earlier format is converted, with its arrays."""
    with whole(folder / CARD_FILE, folder) as card_file:
        if not read_stored(stored_path(folder / CARD_FILE))[1]:
            card_file.write(dump_card(edit(read_card(folder))))
            return
        with open_checkpoint(folder, "cpu") as (card, arrays), whole(folder / WEIGHTS_FILE, folder) as file:
            file.write(dump_arrays(arrays))
            card_file.write(dump_card(edit(card)))
            card_file.flush()  # A full disk must show before either file is replaced.


def _from_trained(arrays: Arrays, *_: object) -> Arrays:
    return {re.sub(r"^reader\.", "connector.", name): one for name, one in arrays.items()}


def _from_1(arrays: Arrays, fields: Fields, _: str) -> Arrays:
    """The whole picture was projected onto a code. Each task's rungs give that code a scale."""
    head = {name: arrays[f"connector.{name}"] for name in ("projection", "offset")}
    for index, lesson in enumerate(fields["lessons"]):
        marks = np.maximum.accumulate(arrays[f"rungs.{index}"][:, :STAGES].astype(np.float32) @ CENTRES)
        head[f"scales.{index}"] = np.stack([marks, lesson["rungs"]])
    return arrays | {f"connector.spotter.{name}": one for name, one in head.items()}


def _from_2(arrays: Arrays, fields: Fields, device: str) -> Arrays:
    """The language model and the scout go. This also moves the bars in `fields` onto the head's own scale."""
    from egotsr_ros.judges.migrations.language_heads import convert_bars

    convert_bars(fields, arrays, device)
    kept = {f"head.{name}": one for name, one in group(arrays, "connector.spotter.").items()}
    for index in range(len(fields["lessons"])):
        kept[f"tasks.{index}.0.descriptors"] = arrays["connector.familiar"]
        kept[f"tasks.{index}.0.reach"] = arrays["connector.reach"].reshape(1)
    return kept


def _from_8(arrays: Arrays, *_: object) -> Arrays:
    """Landmarks were `parts`. Up to version 3 there was one head, and up to 4 heads had no confirmations."""
    found = {}
    for name, one in arrays.items():
        name = re.sub(r"^(tasks\.\d+)\.parts\.", r"\1.landmarks.", name)
        found[re.sub(r"^head\.(?=(entry|context|signs)\.)", "head.members.0.", name)] = one
    for member in [name.removesuffix("signs.bias") for name in found if name.endswith(".signs.bias")]:
        found.setdefault(f"{member}confirmations.weight", np.zeros_like(found[f"{member}signs.weight"]))
        found.setdefault(f"{member}confirmations.bias", np.full_like(found[f"{member}signs.bias"], ALWAYS))
    return found


_STEPS: dict[int, Callable[[Arrays, Fields, str], Arrays]] = {
    TRAINED: _from_trained,
    1: _from_1,
    2: _from_2,
    8: _from_8,
}
