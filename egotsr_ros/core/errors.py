"""Expected failures. Each message names the cause and, where there is one, the fix."""


class EgotsrError(Exception):
    """A failure that the user can act on: the command line prints it and exits with status 2."""


class SourceError(EgotsrError):
    """A recording, annotations file or shard folder cannot be read as asked."""


class ModelError(EgotsrError):
    """A model or checkpoint cannot be loaded or run."""


class OutputError(EgotsrError):
    """Results cannot be written where they were asked for."""


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
