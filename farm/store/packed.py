"""Per-case results as one numpy table, which is how a pass is stored in a few dozen bytes."""

import json
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.results.statuses import CODE, FAILING, STATUSES, in_order

PIPES = ("scalar", "vector", "cube", "mte1", "mte2", "mte3", "fixpipe")
CELL = ("dtype", "shape", "values", "layout", "mode")
# Columns that hold an index into `words`. `note` is why a case was not checked.
WORD_COLUMNS = (*CELL, "note")
# The notes of a pass in which no value was compared. They are stored.
NO_ELEMENTS, REFUSED = "no elements to compare", "an invalid call was refused"

# This layout is stored. A measure that a library does not report is NaN.
ROW = np.dtype(
    [
        ("key", "<i8"),
        ("status", "u1"),
        *((name, "<u4") for name in WORD_COLUMNS),
        ("share", "<f4"),
        ("time_us", "<f4"),
        ("wall_us", "<f4"),
        ("peak_bytes", "<f4"),
        *((pipe, "<f4") for pipe in PIPES),
    ]
)
_COLUMNS = ROW.names or ()


@dataclass(frozen=True)
class Results:
    rows: NDArray[Any]
    words: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Any) -> "Results":
        return Results(self.rows[selection], self.words)

    def text(self, column: str) -> NDArray[Any]:
        """One of WORD_COLUMNS, as strings."""
        return np.array(self.words, dtype=object).take(self.rows[column])

    def having(self, *statuses: str) -> NDArray[np.bool_]:
        return np.isin(self.rows["status"], [CODE[status] for status in statuses])

    def waive(self, keys: Collection[int]) -> None:
        covered = np.isin(self.rows["key"], np.fromiter(keys, np.int64)) & self.having(*FAILING)
        self.rows["status"][covered] = CODE["waived"]

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.rows["status"], minlength=len(STATUSES))
        return in_order(dict(zip(STATUSES, counts.tolist(), strict=True)))

    def split_by(self, column: str) -> dict[str, "Results"]:
        used = np.bincount(self.rows[column]).nonzero()[0]
        return {self.words[word]: self[self.rows[column] == word] for word in used}

    def paired_with(self, other: "Results") -> tuple["Results", "Results"]:
        """The cases that both have, row beside row."""
        if not len(other):
            return self[:0], other
        order = np.argsort(other.rows["key"])
        places = np.searchsorted(other.rows["key"], self.rows["key"], sorter=order)
        partners = order[np.minimum(places, len(other) - 1)]
        found = other.rows["key"][partners] == self.rows["key"]
        return self[found], other[partners[found]]

    def pack(self) -> bytes:
        # Column by column, since like values compress well.
        columns = (self.rows[name].tobytes() for name in _COLUMNS)
        return zlib.compress(b"".join([json.dumps([len(self), self.words]).encode(), b"\n", *columns]), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> "Results":
        header, _, columns = zlib.decompress(packed).partition(b"\n")
        count, words = json.loads(header)
        rows, start = np.empty(count, ROW), 0
        for name in _COLUMNS:
            rows[name] = np.frombuffer(columns, ROW[name], count, start)
            start += count * ROW[name].itemsize
        return cls(rows, words)

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[int, str, Sequence[str], Sequence[float]]]) -> "Results":
        """From (key, status, the word columns, the measures)."""
        words: dict[str, int] = {}
        table = [
            (key, CODE[status], *[words.setdefault(word, len(words)) for word in texts], *measures)
            for key, status, texts, measures in rows
        ]
        with np.errstate(over="ignore"):
            return cls(np.array(table, ROW), list(words))

    @classmethod
    def joined(cls, parts: Iterable["Results"]) -> "Results":
        words: dict[str, int] = {}
        tables = [np.empty(0, ROW)]
        for part in parts:
            renumbered = np.array([words.setdefault(word, len(words)) for word in part.words], np.uint32)
            tables.append(part.rows.copy())
            for column in WORD_COLUMNS:
                tables[-1][column] = renumbered[part.rows[column]]
        return cls(np.concatenate(tables, dtype=ROW), list(words))
