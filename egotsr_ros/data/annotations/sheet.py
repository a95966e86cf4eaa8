"""A CSV annotations file whose cells can be changed, while every other byte stays as it was."""

import codecs
import csv
import io
import re
from dataclasses import dataclass, replace

from egotsr_ros.core.output import is_formula
from egotsr_ros.data.annotations.rows import Row, columns_of, csv_rows, find_header


@dataclass(eq=False)
class Line:
    """One record of the file."""

    cells: list[str]
    """As they are written, with their quotes."""
    ending: str
    row: Row
    """As it is read. An empty `episode` is filled in from above."""


class Sheet:
    """`rows` are the lines that say something."""

    def __init__(self, data: bytes) -> None:
        text = data.decode("utf-8-sig")
        lines = io.StringIO(text, newline="").readlines()
        read = {row.line: row for row in csv_rows(text)}
        skipped, self.separator = find_header(lines)
        self._above = codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8) + "".join(lines[:skipped]).encode()
        self._lines: list[Line] = []
        self._headers: list[Line] = []
        self.rows: list[Line] = []
        cell = re.compile(rf'[{self.separator}]( *"(?:[^"]|"")*"|[^{self.separator}]*)')
        table = csv.reader(lines[skipped:], delimiter=self.separator, skipinitialspace=True)
        header, first, episode = None, skipped, ""
        for cells in table:
            last = skipped + table.line_num
            record, first = "".join(lines[first:last]), last
            body, row = record.rstrip("\r\n"), read.get(last, Row(last))
            episode, header = row.episode or episode, header or cells
            line = Line(
                cell.findall(self.separator + body), record[len(body) :], replace(row, episode=episode)
            )
            self._lines.append(line)
            if cells == header:
                self._headers.append(line)
            elif row != Row(last):
                self.rows.append(line)
        self._columns = columns_of(header or [], skipped + 1)
        self._ending = self._lines[0].ending or "\n"

    def __bytes__(self) -> bytes:
        endings = [line.ending or self._ending for line in self._lines[:-1]] + [self._lines[-1].ending]
        texts = (self.separator.join(line.cells) for line in self._lines)
        return self._above + "".join(map(str.__add__, texts, endings)).encode()

    def put(self, line: Line, column: str, text: str) -> None:
        """Change one cell. A column that is missing is added at the right."""
        line.row = replace(line.row, **{column: text})  # type: ignore[arg-type]
        if column not in self._columns:
            if not text:
                return
            for one in (*self._headers, *self.rows):
                self._write(one, len(self._columns), column if one in self._headers else "")
            self._columns.append(column)
        text = f"'{text}" if is_formula(text) else text
        quoted = '"' + text.replace('"', '""') + '"'
        self._write(line, self._columns.index(column), quoted if {'"', self.separator} & set(text) else text)

    def add(self, episode: str, beside: Line | None = None, below: bool = True) -> Line:
        """Return a new row, which by default is the last."""
        line = Line([""] * len(self._columns), self._ending, Row(0))
        beside = beside or (self.rows or self._headers)[-1]
        self._lines.insert(self._lines.index(beside) + below, line)
        self.rows.insert(self.rows.index(beside) + below if self.rows else 0, line)
        self.put(line, "episode", episode)
        return line

    def remove(self, line: Line) -> None:
        self._lines.remove(line)
        self.rows.remove(line)

    @staticmethod
    def _write(line: Line, place: int, cell: str) -> None:
        line.cells += [""] * (place + 1 - len(line.cells))
        line.cells[place] = cell
