"""Tasks, subtasks and outcomes that people type into a CSV or YAML file."""

from pathlib import Path

from egotsr_ros.core import SourceError
from egotsr_ros.data.annotations.attempts import Annotation, gather
from egotsr_ros.data.annotations.rows import csv_rows, yaml_rows

__all__ = ["MAX_BYTES", "Annotation", "read_annotations"]

MAX_BYTES = 5_000_000

_READERS = {".csv": csv_rows, ".tsv": csv_rows, ".txt": csv_rows, ".yaml": yaml_rows, ".yml": yaml_rows}


def read_annotations(path: Path) -> dict[str, list[Annotation]]:
    """Return the attempts that a file describes, in time order, under each value of `episode`."""
    try:
        if path.suffix.lower() not in _READERS:
            raise SourceError("annotations are a .csv or .yaml file: save the sheet as CSV UTF-8")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise SourceError(f"the limit for annotations is {MAX_BYTES // 10**6} MB")
        annotations = gather(_READERS[path.suffix.lower()](data.decode("utf-8-sig")))
        if not annotations:
            raise SourceError("it describes no episode")
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SourceError(f"{path} is not UTF-8 text: save it as UTF-8 ('CSV UTF-8' in Excel)") from error
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from error
    return annotations
