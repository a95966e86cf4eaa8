"""Expected failures. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

BEYOND_A_HEAD = (
    "accelerate",
    "flask",
    "h5py",
    "matplotlib",
    "openai",
    "peft",
    "pyarrow",
    "tensorboardX",
    "torch",
    "transformers",
)
"""The packages that a head-only install leaves out."""
SINGLE_PACKAGES = ("flask", "h5py", "matplotlib", "openai", "pyarrow")
"""Those of them that are never needed with another."""


class EgotsrError(Exception):
    """A failure that the user can act on: the command line prints it and exits with status 2."""


class SourceError(EgotsrError):
    """A recording, annotations file or shard folder cannot be read as asked."""


class ModelError(EgotsrError):
    """A model or checkpoint cannot be loaded or run."""


class OutputError(EgotsrError):
    """Results cannot be written where they were asked for."""


@contextmanager
def naming_packages() -> Iterator[None]:
    """Say what to install when the work inside lacks a library, or has one of the wrong version."""
    try:
        yield
    except (ImportError, AttributeError, NameError) as error:  # How transformers meets an old torch.
        package = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
        if package in BEYOND_A_HEAD:
            whole = "`pip install .` in the clone, without EGOTSR_HEAD_ONLY"
            cure = f"`pip install {package}`" if package in SINGLE_PACKAGES else whole
            raise EgotsrError(
                f"this needs {package}, which a head-only install leaves out: run {cure}"
            ) from error
        require_no_conflicts()
        raise


def require_no_conflicts() -> None:
    """Refuse libraries whose versions do not work together, naming the cure."""
    from egotsr_ros.core.version_conflicts import version_conflicts  # At the top it would slow every start.

    if found := version_conflicts():
        raise EgotsrError("; ".join(found))


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
