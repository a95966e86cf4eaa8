"""Finds the recording or goal image that a task is compared with."""

from dataclasses import dataclass
from pathlib import Path

from egotsr_ros.core import EgotsrError
from egotsr_ros.workflows.live.settings import JudgeSettings

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")


@dataclass(frozen=True)
class Reference:
    """A recording of the task, or a picture of its end."""

    path: Path
    is_picture: bool

    @property
    def keywords(self) -> dict[str, Path]:
        """What `Monitor.start` takes."""
        return {"goal_image" if self.is_picture else "reference": self.path}

    def __str__(self) -> str:
        return f"the {'goal image' if self.is_picture else 'reference'} {self.path.name}"


def launch_reference(settings: JudgeSettings) -> Reference | None:
    """Return the launch task's reference, having checked that what the settings name is there."""
    if settings.references and not Path(settings.references).is_dir():
        raise EgotsrError(f"references {settings.references} is not a folder: give the one that holds them")
    if settings.reference and not Path(settings.reference).exists():
        raise EgotsrError(f"reference {settings.reference} does not exist: give the path of a recording")
    if settings.goal_image and not Path(settings.goal_image).is_file():
        raise EgotsrError(
            f"goal_image {settings.goal_image} does not exist, or is not a file: give a picture"
        )
    path = settings.reference or settings.goal_image
    return Reference(Path(path), is_picture=bool(settings.goal_image)) if path else None


def find_reference(folder: str, name: str) -> Reference:
    """Look a caller's name up in `folder`. Anyone on the graph can call, so nothing outside it is read."""
    if not folder:
        raise EgotsrError(f"the reference {name!r} needs a judge node started with references:=FOLDER")
    relative = Path(name)
    if relative.is_absolute() or ".." in relative.parts or not relative.parts:
        raise EgotsrError(f"a reference is a name inside the references folder, with no '..', not {name!r}")
    try:
        root = Path(folder).resolve()
        path = (root / relative).resolve()
        if _leads_out(path, root):
            raise EgotsrError(
                f"the reference {name!r} has a link that leads out of the references folder: "
                "copy its files there"
            )
        if not (path.is_file() or path.is_dir()):
            raise EgotsrError(
                f"there is no reference {name!r} in {folder}: put it there, or correct the name"
            )
    except (OSError, RuntimeError, ValueError) as error:  # Python before 3.13 calls a loop a RuntimeError.
        raise EgotsrError(f"cannot look up the reference {name!r}: {error}") from error
    return Reference(path, is_picture=relative.suffix.lower() in PICTURE_SUFFIXES)


def _leads_out(start: Path, root: Path) -> bool:
    """A bag or a dataset is a folder, so its files count too."""
    waiting, seen = [start], set()
    while waiting:
        path = waiting.pop()
        if not path.is_relative_to(root):
            return True
        if path.is_dir() and path not in seen:
            seen.add(path)
            waiting += [entry.resolve() if entry.is_symlink() else entry for entry in path.iterdir()]
    return False
