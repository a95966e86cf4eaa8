"""Makes failures out of successes, by putting a piece of an earlier frame back into a later one.

A head learns the easiest sign of each level, such as the empty bin, and no other. A toy that stays on the
table while the bin fills is a sign that only a failure, or such a splice, calls for.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from egotsr_ros.training.head.dataset import Demonstration

TRIES = 4
"""How many earlier frames are tried for each frame."""
LASTING = 0.4
"""The cosine distance by which a patch's change has to exceed its unrest before and after."""
REACH = 3
"""A piece extends up to this many patches to each side of the change."""


@dataclass(frozen=True)
class Splice:
    """Two of an episode's plain frames, by their places among those, and the piece to put back."""

    earlier: int
    later: int
    piece: tuple[slice, slice]

    def made(self, patches: Tensor) -> Tensor:
        """Return the spliced frame, from all of the episode's plain ones."""
        frame = patches[self.later].clone()
        frame[self.piece] = patches[self.earlier][self.piece]
        return frame


def find_splices(demos: Sequence[Demonstration], rng: torch.Generator) -> list[tuple[int, Splice | None]]:
    """Return each try with its episode's place in `demos`. A moving camera's tries nearly all give None."""
    return [
        (place, splice)
        for place, demo in enumerate(demos)
        if not demo.take.failed
        for splice in tries(demo.plain.patches, rng)
    ]


def tries(patches: Tensor, rng: torch.Generator) -> list[Splice | None]:
    """Look for a patch that is still as at the start in one frame, and already as at the end in a later one.

    That is an object's place, before and after it was moved for good. A passing arm is neither.
    """
    units, found = functional.normalize(patches.float(), dim=-1), list[Splice | None]()
    from_start, from_end = (_distance(units, units[end]) for end in (0, -1))
    for _ in range(TRIES):
        earlier = (torch.rand(len(units), generator=rng) * torch.arange(len(units))).long()
        change = _distance(units, units[earlier]) - from_start[earlier] - from_end
        odds = (change - LASTING).clamp(min=0).flatten(1)
        centres = torch.multinomial(odds + 1e-9, 1, generator=rng)[:, 0].tolist()
        reaches = torch.randint(1, REACH + 1, (len(units), 2), generator=rng).tolist()
        for later, (centre, (down, across)) in enumerate(zip(centres, reaches, strict=True)):
            row, column = divmod(centre, units.shape[2])
            piece = _around(row, down), _around(column, across)
            found.append(Splice(int(earlier[later]), later, piece) if odds[later].any() else None)
    return found


def _distance(units: Tensor, others: Tensor) -> Tensor:
    return 1 - (units * others).sum(-1)


def _around(middle: int, reach: int) -> slice:
    return slice(max(middle - reach, 0), middle + reach + 1)
