"""The rows of a TTK CSV file, also as a spreadsheet saves it."""

import csv
import io
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from itertools import islice

from cases.errors import SuiteError

NAME_COLUMN = "testcase_name"
MAX_TITLE_LINES = 20
_TELLING_COLUMNS = 5
_SEPARATORS = ",;\t|"


class Table:
    """A header, found below any title lines, and the rows under it."""

    def __init__(self, lines: Iterator[str], header: list[str], header_line: int, separator: str) -> None:
        self._lines, self._separator = lines, separator
        self.header, self.header_line = header, header_line

    @classmethod
    def find(cls, text: str, known: Collection[str]) -> "Table | None":
        """A header has the name column and another known one, or several known ones."""
        lines = io.StringIO(text, newline="")
        for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), start=1):
            for separator in _SEPARATORS:
                header = [_column_name(cell) for cell in line.split(separator)]
                found = {name for name in header if name in known}
                if found and _nearest(NAME_COLUMN, header):
                    found.add(NAME_COLUMN)
                if len(found) >= (2 if NAME_COLUMN in found else _TELLING_COLUMNS):
                    return cls(lines, header, number, separator)
        return None

    def check_header(self, known: Collection[str], filename: str) -> None:
        """Other columns are labels, but a misspelt one of ours would silently give defaults."""
        absent = [name for name in known if name not in self.header]
        for name in self.header:
            if name in known and self.header.count(name) > 1:
                raise SuiteError(f"the column {name!r} appears twice", filename, self.header_line)
            if name not in known and (near := _nearest(name, absent)):
                raise SuiteError(
                    f"unknown column {name!r}: did you mean {near!r}?", filename, self.header_line
                )

    def rows(self, filename: str) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's first line and its cells that are not empty."""
        reader = csv.reader(self._lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        while True:
            line = self.header_line + reader.line_num + 1
            try:
                cells = [cell.strip() for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as problem:
                raise SuiteError(f"the row is not valid CSV: {problem}", filename, line) from None
            if any(cells[len(self.header) :]):
                problem_text = f"the row has {len(cells)} cells and the header {len(self.header)}"
                raise SuiteError(f"{problem_text}: quote each cell that holds a separator", filename, line)
            row = {name: cell for name, cell in zip(self.header, cells, strict=False) if cell}
            if row and _column_name(row.get(NAME_COLUMN, "")) != NAME_COLUMN:  # files joined with cat
                yield line, row


def _nearest(name: str, among: Collection[str]) -> str | None:
    return next(iter(get_close_matches(name, among, n=1, cutoff=0.92)), None)


def _column_name(cell: str) -> str:
    return "_".join(cell.replace('"', " ").replace("-", " ").lower().split())
