"""Flattens a CSV or YAML annotations file into rows of text."""

import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import yaml

from egotsr_ros.core import SourceError
from egotsr_ros.core.output import is_formula

COLUMNS = ("episode", "task", "subtask", "start", "end", "outcome", "judged")

_SYNONYMS = {
    "instruction": "task",
    "step": "subtask",
    "result": "outcome",
    "success": "outcome",
    "stop": "end",
}
_HEADER_WITHIN = 20


@dataclass(frozen=True)
class Row:
    """One line of a table. A cell that was left out is empty."""

    line: int
    episode: str = ""
    task: str = ""
    subtask: str = ""
    start: str = ""
    end: str = ""
    outcome: str = ""
    judged: str = ""
    unread: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """The title and text of each cell in a column of the user's own."""


def csv_rows(text: str) -> Iterator[Row]:
    """Yield the rows under the header, with whichever separator makes that header readable."""
    lines = io.StringIO(text, newline="").readlines()
    skipped, separator = find_header(lines)
    table = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = next(table)
        columns = columns_of(header, skipped + 1)
        for cells in table:
            line = skipped + table.line_num
            if not any(map(tidy, cells)) or cells == header or _is_comment(cells):
                continue
            if any(map(tidy, cells[len(header) :])):
                raise SourceError(
                    f"line {line} has {len(cells)} cells and the header {len(header)}: "
                    f"put text that holds {separator!r} in double quotes"
                )
            titled = list(zip(columns, header, map(tidy, cells), strict=False))
            unread = tuple((title, cell) for name, title, cell in titled if not name)
            yield Row(line, unread=unread, **{name: cell for name, _, cell in titled if name})
    except csv.Error as error:
        raise SourceError(f"line {skipped + table.line_num}: {error}; check the double quotes") from error


def yaml_rows(text: str) -> Iterator[Row]:
    """Yield the rows of a list of episodes, or of a mapping from their names."""
    try:
        # Nodes keep every value as typed, where loading would turn 1:30 into 90 and 010 into 8.
        documents = list(yaml.compose_all(text, yaml.SafeLoader))
        for document in documents:
            yield from _document(document)
    except yaml.YAMLError as error:
        raise SourceError(f"not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError as error:
        raise SourceError("the YAML is nested too deeply") from error


def tidy(text: str) -> str:
    """Return a cell as it is read: without odd spaces, or the `'` that keeps it from being a formula."""
    text = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())
    return text[1:].lstrip() if text[:1] == "'" and is_formula(text[1:]) else text


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ") and not any(cells[1:])


def _column(title: str) -> str:
    """Map 'Start time (s)' to 'start'; an empty answer is a column of the user's own."""
    word = re.sub(r"[^a-z]", "", title.casefold())
    word = re.sub(r"(time)?(s|secs?|seconds|h*mmss)?$|(name|id|index|number)$", "", word, count=1)
    word = _SYNONYMS.get(word, _SYNONYMS.get(word + "s", word))
    return word if word in COLUMNS else ""


def columns_of(titles: list[str], line: int) -> list[str]:
    """Return which of `COLUMNS` each title means, or nothing for one of the user's own."""
    columns = [_column(title) for title in titles]
    if columns.count("subtask") > 1:
        # Beside a column of subtasks, 'step' only counts them.
        columns = [
            "" if "step" in title.casefold() else name for title, name in zip(titles, columns, strict=True)
        ]
    missing = [name for name in COLUMNS if name not in (*columns, "judged")]
    for title, name in zip(titles, columns, strict=True):
        if name and columns.count(name) > 1:
            raise SourceError(f"line {line} has {name!r} twice: rename or remove one")
        word = title.casefold().strip()
        meant = [] if word == "state" else difflib.get_close_matches(word, missing, 1, 0.75)
        meant += [name for name in missing if name in ("start", "end") and re.match(rf"{name}(\b|_)", word)]
        if not name and meant:
            raise SourceError(f"line {line}: {title!r} is not read; name it {meant[0]!r} (times are seconds)")
    return columns


def find_header(lines: list[str]) -> tuple[int, str]:
    """Return how many lines come before the header, and its separator."""
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in ",;\t|":
            if len({_column(title) for title in line[:10_000].split(separator)} - {""}) > 1:
                return number, separator
    raise SourceError(f"no header row: it names two or more of {', '.join(COLUMNS)}")


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise SourceError(f"line {_line(node)}: expected text or a time; put text with ':' in quotes")
    return "" if node.tag.endswith(":null") else tidy(node.value)


def _items(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
    if not isinstance(node, yaml.MappingNode):
        raise SourceError(f"line {_line(node)}: expected keys such as {', '.join(COLUMNS)}")
    own = [(_text(key), value) for key, value in node.value if key.value != "<<"]
    if len(dict(own)) < len(own):
        raise SourceError(f"line {_line(node)}: the entry that starts here has a key twice: remove one")
    merged = [item for key, value in node.value if key.value == "<<" for item in _items(value)]
    return list(dict(merged + own).items())


def _document(node: yaml.Node) -> Iterator[Row]:
    if isinstance(node, yaml.SequenceNode):
        for entry in node.value:
            yield from _entry(entry, {})
    elif isinstance(node, yaml.MappingNode):
        items = _items(node)
        listed = [value for key, value in items if key.casefold() == "episodes"]
        if listed:
            task = next((_text(value) for key, value in items if _column(key) == "task"), "")
            yield from _episodes(listed[0], {"task": task})
        elif all(isinstance(value, yaml.MappingNode) for _, value in items):
            yield from _episodes(node, {})
        else:
            yield from _entry(node, {})
    elif _text(node):
        raise SourceError("expected a list of episodes")


def _episodes(node: yaml.Node, shared: dict[str, str]) -> Iterator[Row]:
    entries: Iterable[tuple[str, yaml.Node]]
    entries = (("", entry) for entry in node.value) if isinstance(node, yaml.SequenceNode) else _items(node)
    for name, entry in entries:
        yield from _entry(entry, {**shared, "episode": name})


def _entry(node: yaml.Node, shared: dict[str, str]) -> Iterator[Row]:
    cells, unread = _cells(node, "episode")
    steps = cells.pop("subtask") if isinstance(cells.get("subtask"), yaml.SequenceNode) else None
    row = Row(
        _line(node), unread=unread, **{**shared, **{name: _text(value) for name, value in cells.items()}}
    )
    yield row
    for step in steps.value if steps else ():
        cells, unread = _cells(step, "subtask")
        texts = {name: _text(value) for name, value in cells.items()}
        if not texts.get("subtask"):
            raise SourceError(f"line {_line(step)}: a subtask needs its text under 'subtask'")
        yield Row(_line(step), unread=unread, **{"episode": row.episode, **texts})


def _cells(node: yaml.Node, named: str) -> tuple[dict[str, yaml.Node], tuple[tuple[str, str], ...]]:
    items = _items(node)
    titles = [named if key.casefold() in ("name", "text") else key for key, _ in items]
    columns = columns_of(titles, _line(node))
    if not any(columns):
        raise SourceError(f"line {_line(node)}: expected keys such as {', '.join(COLUMNS)}")
    titled = list(zip(columns, items, strict=True))
    unread = tuple(
        (key, _text(value) if isinstance(value, yaml.ScalarNode) else "...")
        for name, (key, value) in titled
        if not name
    )
    return {name: value for name, (_, value) in titled if name}, unread
