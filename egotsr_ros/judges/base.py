"""What every kind of judge offers the workflows, and what it holds for each task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from egotsr_ros.core import Image, Judge, Size, Task
from egotsr_ros.core.progress import no_ending
from egotsr_ros.core.task import Stages
from egotsr_ros.judges.damage import Unmended
from egotsr_ros.judges.ladder import Ladder, LadderEvidence
from egotsr_ros.judges.landmarks import Landmarks, Vectors
from egotsr_ros.judges.patch_reader import PatchReader
from egotsr_ros.judges.scenes import Descriptor, Scenes
from egotsr_ros.tracking import Source, TrackerConfig


@dataclass(frozen=True)
class Features:
    """An encoded frame."""

    values: Any
    """A head's scores, a language model's tokens, or the JPEG for an endpoint."""
    descriptor: Descriptor
    """Describes the whole picture, for telling strange scenes."""
    blank: bool = False
    patches: Vectors | None = None
    """From a head, or a `vlm` judge with `vision: patches`."""
    picture: Image | None = None
    """From any judge but a head, for a `PatchReader`, which reads only a few of them."""


@dataclass(frozen=True)
class Profile:
    """All that following one task takes. A judge that compares frames has a ladder for each of `scenes`."""

    task: Task
    config: TrackerConfig
    scenes: tuple[Scenes, ...]
    ladders: tuple[Ladder, ...] = ()
    landmarks: Landmarks | None = None
    aliases: tuple[str, ...] = ()
    reader: PatchReader | None = None
    """Finds the patches that `landmarks` are looked for in, if the judge has none."""
    tested: bool = False
    """Whether episodes that the judge did not learn from have tested its `DONE`."""
    stages: Stages | None = None
    ending: Callable[[], Image | None] = no_ending
    """Returns a demonstration's last frame, as a `Flaw` shows it."""
    unmended: Unmended | None = None
    """What earlier attempts in the same scene have damaged. Without it, an attempt stands alone."""

    def patches(self, frame: Features) -> Vectors:
        """Return those of a frame's patches that compare with the `landmarks`."""
        found = self.reader(frame.picture) if self.reader and frame.picture is not None else frame.patches
        assert found is not None
        return found

    def knows(self, frame: Features) -> bool:
        """Return whether a frame is like the demonstrations', through any camera."""
        return not frame.blank and any(scenes.knows(frame.descriptor) for scenes in self.scenes)


class Model(Judge, Protocol):
    """A judge of any kind. The methods with a body suit one that compares frames."""

    @property
    def engine(self) -> str:
        """What runs it: the library, the device or provider, and the precision."""
        return "the endpoint's server"

    @property
    def precision(self) -> str:
        """The number format of the part that does most of the work."""
        return "the server's own precision"

    @property
    def min_image_size(self) -> Size | None:
        """The size beyond which a picture shows it nothing more, if it has one."""
        return None

    def use_threads(self, threads: int) -> None:
        """Take this many cores for the calling thread's work, as `Runtime.threads` counts them."""
        return

    def evidence(self, task: Task, profile: Profile) -> Source:
        """Return the tracker's source for one attempt. `task` goes into the prompt."""
        return LadderEvidence(self, task, profile.ladders, profile.scenes, profile.landmarks, profile.patches)

    def store(self, values: Any) -> NDArray[Any]:
        """Return a rung's `values` as a checkpoint holds them."""
        ...

    def restore(self, stored: NDArray[Any]) -> Any:
        """Undo `store`."""
        ...

    def explain(self, task: Task, first: Features, second: Features) -> str:
        """Return the model's own words on where things are in the two frames, if it has any."""
        ...

    def write_plan(self, instruction: str, image: Image) -> str:
        """Return the model's subtasks for a first frame, unchecked."""
        ...


def strangeness(frames: Sequence[Features]) -> tuple[float, ...]:
    """Return the `Answers.strangeness` that needs no calibration: only a blank frame is strange."""
    return tuple(float("inf") if frame.blank else 0.0 for frame in frames)
