"""The annotations files on disk."""

import logging
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from egotsr_ros.core import OutputError, SourceError
from egotsr_ros.data.annotations import MAX_BYTES, READERS, naming, read_annotations
from egotsr_ros.data.annotations.rows import COLUMNS, Row, csv_rows, yaml_rows
from egotsr_ros.data.annotations.sheet import Sheet

log = logging.getLogger(__name__)


def read(path: Path) -> bytes:
    """Return nothing for a file that is absent."""
    with naming(path), suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(MAX_BYTES + 1)
    return b""


def has_rows(path: Path, data: bytes) -> bool:
    with naming(path):
        return bool(data.strip()) and any(row != Row(row.line) for row in csv_rows(data.decode("utf-8-sig")))


def sheet_of(path: Path, data: bytes) -> Sheet:
    """Return the table that a file holds, or a new one."""
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    with naming(path):
        return Sheet(data if data.strip() else f"{separator.join(COLUMNS[:-1])}\n".encode())


def write(path: Path, data: bytes, expected: bytes) -> None:
    """Replace a file at one stroke, if it still holds what was `expected`. Without `data`, remove it."""
    require_writable(path)
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copymode(target, draft)
        if read(path) != expected:
            raise OutputError(f"{path} has just been changed by another program: try again")
        if data:
            draft.replace(target)
        else:
            target.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def require_writable(path: Path) -> None:
    """Refuse a file that changes could not be saved to, and name the way on."""
    if READERS.get(path.suffix.lower()) is yaml_rows:
        raise SourceError(
            f"{path} is YAML, and review saves only CSV: give --annotations {path.with_suffix('.csv')}, "
            "which if it is new starts as a copy of this file"
        )
    if READERS.get(path.suffix.lower()) is not csv_rows:
        raise SourceError(f"review saves CSV, which {path} is not: give --annotations a .csv file")
    target = path.resolve()
    if not target.parent.is_dir():
        raise OutputError(f"cannot write {path}: there is no folder {target.parent}")
    if not all(os.access(one, os.W_OK) for one in (target.parent, target) if one.exists()):
        raise OutputError(f"{path} or its folder is read-only: save to another file, with --annotations FILE")


def start_from_yaml(path: Path) -> None:
    """Fill a new file with the rows of a YAML file of the same name."""
    twins = [one for one in map(path.with_suffix, (".yaml", ".yml")) if one.is_file()]
    if path.exists() or not twins:
        return
    read_annotations(twins[0])
    sheet = sheet_of(path, b"")
    for row in yaml_rows(read(twins[0]).decode("utf-8-sig")):
        line = sheet.add("")
        for column in COLUMNS:
            sheet.put(line, column, getattr(row, column))
    write(path, bytes(sheet), b"")
    log.info("%s starts as a copy of %s, which stays as it is", path, twins[0])
