"""Tasks, subtasks and outcomes that people type into a CSV or YAML file."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from egotsr_ros.core import SourceError
from egotsr_ros.data.annotations.attempts import Annotation, gather
from egotsr_ros.data.annotations.cells import like_outcomes
from egotsr_ros.data.annotations.rows import COLUMNS, Row, csv_rows, yaml_rows

__all__ = ["MAX_BYTES", "Annotation", "read_annotations"]

log = logging.getLogger(__name__)

MAX_BYTES = 5_000_000

READERS = {".csv": csv_rows, ".tsv": csv_rows, ".txt": csv_rows, ".yaml": yaml_rows, ".yml": yaml_rows}


def read_annotations(path: Path, data: bytes | None = None) -> dict[str, list[Annotation]]:
    """Return the attempts that a file describes, in time order, under each value of `episode`.

    With `data`, return what it would describe if it held that.
    """
    with naming(path):
        if path.suffix.lower() not in READERS:
            raise SourceError("annotations are a .csv or .yaml file: save the sheet as CSV UTF-8")
        if data is None:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise SourceError(f"the limit for annotations is {MAX_BYTES // 10**6} MB: divide the file")
        rows = READERS[path.suffix.lower()](data.decode("utf-8-sig"))
        annotations = gather(_minding_unread(rows, path))
        if not annotations:
            raise SourceError("it describes no episode: add a row for each under the header")
    return annotations


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    try:
        yield
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SourceError(f"{path} is not UTF-8 text: save it as UTF-8 ('CSV UTF-8' in Excel)") from error
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from error


def _minding_unread(rows: Iterable[Row], path: Path) -> Iterator[Row]:
    """Pass the rows on, then name the columns that were not read, and refuse one that may hide failures."""
    unread: dict[str, set[str]] = {}
    judged = False
    for row in rows:
        judged = judged or bool(row.outcome)
        for title, text in row.unread:
            if text:
                unread.setdefault(repr(title[:40]) if title else "without a title", set()).add(text)
        yield row
    for title, texts in unread.items():
        if not judged and like_outcomes(texts):
            raise SourceError(
                f"the column {title} seems to hold outcomes, and is not read: "
                "name it 'outcome', or fill in an 'outcome' column beside it"
            )
    if unread:
        log.warning(
            "%s: columns not read: %s (only %s are)", path.name, ", ".join(unread), ", ".join(COLUMNS)
        )
