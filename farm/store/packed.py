"""Per-case results as one numpy table, which is how a pass is stored in a few dozen bytes."""

import json
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.results.statuses import CODE, FAILING, STATUSES, Status, in_order

# Of the operator's own, by dtype and name: whether any case that had it was checked.
Features = dict[str, dict[str, bool]]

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
        ("error_ratio", "<f4"),
        ("time_us", "<f4"),
        ("wall_us", "<f4"),
        ("peak_bytes", "<f4"),
        *((pipe, "<f4") for pipe in PIPES),
    ]
)
_COLUMNS = ROW.names or ()


@cache
def _among(statuses: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.isin(STATUSES, statuses)


def partners(keys: NDArray[np.int64], others: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places of the keys that are among the others, and of their partners there."""
    if not (len(keys) and len(others)):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    order = np.argsort(others)
    nearest = order[np.minimum(np.searchsorted(others, keys, sorter=order), len(others) - 1)]
    found = np.flatnonzero(others[nearest] == keys)
    return found, nearest[found]


def selected(rows: NDArray[Any], selection: Any) -> NDArray[Any]:
    """As `rows[selection]`, which copies a structured array field by field."""
    if not isinstance(selection, np.ndarray):
        return rows[selection]  # type: ignore[no-any-return]
    return rows.compress(selection) if selection.dtype == bool else rows.take(selection)


@dataclass(frozen=True)
class Results:
    rows: NDArray[Any]
    words: list[str]
    features: list[Features] = field(default_factory=list)  # one for each shard that noted any

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Any) -> "Results":
        return Results(selected(self.rows, selection), self.words)

    def text(self, column: str) -> NDArray[Any]:
        """One of WORD_COLUMNS, as strings."""
        return np.array(self.words, dtype=object).take(self.rows[column])

    def having(self, *statuses: str) -> NDArray[np.bool_]:
        return _among(statuses).take(self.rows["status"])

    def noted(self, start: str) -> NDArray[np.bool_]:
        """A mask of the cases whose note begins so."""
        return np.array([word.startswith(start) for word in self.words], bool).take(self.rows["note"])

    def waive(self, keys: Collection[int]) -> None:
        covered = np.isin(self.rows["key"], np.fromiter(keys, np.int64)) & self.having(*FAILING)
        self.rows["status"][covered] = CODE[Status.WAIVED]

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.rows["status"], minlength=len(STATUSES))
        return in_order(dict(zip(STATUSES, counts.tolist(), strict=True)))

    def split_by(self, column: str) -> dict[str, "Results"]:
        used = np.bincount(self.rows[column]).nonzero()[0]
        return {self.words[word]: self[self.rows[column] == word] for word in used}

    def words_in(self, column: str, rows: NDArray[np.bool_]) -> list[str]:
        return [self.words[word] for word in np.bincount(self.rows[column][rows]).nonzero()[0]]

    def paired_with(self, other: "Results") -> tuple["Results", "Results"]:
        """The cases that both have, row beside row."""
        own, theirs = partners(self.rows["key"], other.rows["key"])
        return self[own], other[theirs]

    def pack(self) -> bytes:
        # Column by column, since like values compress well.
        columns = (self.rows[name].tobytes() for name in _COLUMNS)
        header = json.dumps([len(self), self.words, *self.features]).encode()
        return zlib.compress(b"".join([header, b"\n", *columns]), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> "Results":
        header, _, columns = zlib.decompress(packed).partition(b"\n")
        count, words, *features = json.loads(header)
        rows, start = np.empty(count, ROW), 0
        for name in _COLUMNS:
            rows[name] = np.frombuffer(columns, ROW[name], count, start)
            start += count * ROW[name].itemsize
        return cls(rows, words, features)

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
        tables, features = [np.empty(0, ROW)], []
        for part in parts:
            features += part.features
            renumbered = np.array([words.setdefault(word, len(words)) for word in part.words], np.uint32)
            tables.append(part.rows.copy())
            for column in WORD_COLUMNS:
                tables[-1][column] = renumbered[part.rows[column]]
        return cls(np.concatenate(tables, dtype=ROW), list(words), features)
