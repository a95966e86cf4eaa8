"""Expected failures. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

BEYOND_A_HEAD = (
    "accelerate",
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
SINGLE_PACKAGES = ("h5py", "matplotlib", "openai", "pyarrow")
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
    """Say what to install when the work inside needs more than a head-only install has."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in BEYOND_A_HEAD:
            raise
        whole = "`pip install .` in the clone, without EGOTSR_HEAD_ONLY"
        cure = f"`pip install {package}`" if package in SINGLE_PACKAGES else whole
        raise EgotsrError(
            f"this needs {package}, which a head-only install leaves out: run {cure}"
        ) from error


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
