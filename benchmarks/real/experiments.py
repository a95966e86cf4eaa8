"""What is taught and what is tested. Each episode is a test in one fold, if all folds are run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from egotsr_ros.core import Episode, Frame, Outcome, Task
from egotsr_ros.training.episodes import at_most
from egotsr_ros.training.vlm.recipe import Recipe

from ..failures.trials import RATE, Trial, Truth, derived, lingering, played
from .datasets import Dataset
from .disturbances import disturbed


@dataclass(frozen=True)
class Experiment:
    dataset: str
    successes: int = 20
    """The most that are taught. One alone is a reference."""
    failures: int = 0
    folds: int = 3
    disturbs: int = 0
    """How many of each fold's test successes are also disturbed."""
    first_fold_only: bool = False
    recipe: Recipe | None = None
    """With one, the judge is a `vlm`, and else a head."""
    recorded_only: bool = False
    """Whether to leave out the runs that are made from a success, for a slow judge."""

    def split(
        self, episodes: Sequence[Episode], fold: int, layout_digits: int = 0
    ) -> tuple[list[Episode], list[Episode]]:
        """Return those to teach on and those to test on."""
        if self.successes == 1:  # Each fold has another reference, which is tried on all other episodes.
            good = [one for one in episodes if one.outcome is Outcome.SUCCESS]
            reference = good[(2 * fold + 1) * len(good) // (2 * self.folds)]
            return [reference], [one for one in episodes if one is not reference]
        taught, tested = [], []
        for outcome, most in ((Outcome.SUCCESS, self.successes), (Outcome.FAILURE, self.failures)):
            alike = [one for one in episodes if one.outcome is outcome]
            numbers = (
                [int(one.name[-layout_digits:]) for one in alike] if layout_digits else range(len(alike))
            )
            others = [one for number, one in zip(numbers, alike, strict=True) if number % self.folds != fold]
            tested += (
                alike if self.first_fold_only and not most else [one for one in alike if one not in others]
            )
            taught += at_most(others, most)
        return taught, tested

    def trials(
        self, data: Dataset, tested: Sequence[Episode], tasks: Sequence[Task]
    ) -> Iterator[list[Trial]]:
        """Yield the trials of each episode whose outcome is known."""
        left = self.disturbs
        for record in filter(None, (data.truth(episode.name) for episode in tested)):
            images = data.images(record)
            if record.outcome is Outcome.FAILURE:
                frames = played(images, lingering(len(images)))
                truth = Truth("failed", [None] * len(frames), [-1] * len(frames))
                yield [Trial(record.name, Task(record.task), frames, truth)]
                continue
            good, *others = derived(record, images, tasks)
            if record.name in data.facts.retried:
                yield [
                    replace(
                        good,
                        truth=Truth(
                            "retried", [None] * len(good.frames), good.truth.subtask, 0, good.truth.end
                        ),
                    )
                ]
                continue
            others += _disturbed(data, record.name, good) if left > 0 else ()
            yield [good] if self.recorded_only else [good, *others]
            left -= 1


def _disturbed(data: Dataset, name: str, good: Trial) -> Iterator[Trial]:
    images = [frame.image for frame in good.frames]
    other = data.other_view(name)
    other = other and [other[min(index, len(other) - 1)] for index in range(len(images))]
    for kind, pictures in disturbed(images, data.facts.objects, other):
        truth = replace(good.truth, kind=kind)
        if kind == "missing":
            truth = replace(truth, completion=[0.0] * len(images), end=None)
        yield Trial(
            f"{name} {kind}", good.task, [Frame(at / RATE, one) for at, one in enumerate(pictures)], truth
        )


PATCHES = Recipe(tokens=30_000, samples=1_000_000, checks=0)
LONGER = replace(PATCHES, tokens=60_000)
STOCK = Recipe(vision="stock", side=128, augment=False, rate=1e-3, samples=14_000, checks=0)
POOLED = {
    "cr5-banana": Experiment("cr5-banana", disturbs=3),
    "g1-can": Experiment("g1-can", 23, folds=4, disturbs=2),  # Two of its episodes run backwards.
    "allegro-peg": Experiment("allegro-peg", disturbs=3),
    "piper-toys": Experiment("piper-toys", disturbs=2),
    **{
        name: Experiment(name)
        for name in (
            "allegro-tin",
            "allegro-book",
            "ur-cube",
            "so101-cloth",
            "dp_figure8",
            "dp_tuckbox",
            "dp_bookshelf",
        )
    },
}
"""A head on each real set, with the same settings."""
LARGE = ("cr5-banana", "g1-can", "allegro-peg", "allegro-tin", "allegro-book", "ur-cube")
FIVE = {f"{name}/5": Experiment(name, 5, first_fold_only=True) for name in LARGE}
ONE = {
    f"{name}/1": Experiment(name, 1, recorded_only=True, first_fold_only=name not in LARGE[1:4])
    for name in LARGE
}
POOLS = {"pooled": POOLED, "pooled/20": LARGE, "pooled/5": FIVE, "pooled/1": ONE}
USUAL = POOLED | FIVE | ONE
"""Those that run unless others are named."""
EXPERIMENTS = USUAL | {
    "allegro-peg+5": Experiment("allegro-peg", failures=5),
    "cr5-banana/vlm": Experiment("cr5-banana", 40, first_fold_only=True, recipe=LONGER),
    "allegro-peg/vlm": Experiment("allegro-peg", disturbs=3, first_fold_only=True, recipe=PATCHES),
    "allegro-peg/stock": Experiment("allegro-peg", first_fold_only=True, recipe=STOCK, recorded_only=True),
    **{f"cr5-banana/{n}": Experiment("cr5-banana", n, first_fold_only=True) for n in (3, 10)},
}
