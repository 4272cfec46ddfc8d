"""Decides which failures a waiver covers."""

from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from typing import Any

from farm.store import findings, versions
from farm.store.database import Store
from farm.store.tables import Run


@dataclass
class Waivers:
    """The waivers of one run, from its suites and from the store, and which of them were needed."""

    entries: list[dict[str, Any]]
    used: set[int] = field(default_factory=set)

    @classmethod
    def of(cls, store: Store, run: Run) -> "Waivers":
        stored = findings.waivers(store, versions.get(store, run.version_id).library)
        return cls(
            [
                *run.options["waivers"],
                *(one.model_dump(include={"op", "finding", "reason", "until"}) for one in stored),
            ]
        )

    def covering(self, op: str, finding_id: str | None, kind: str, dtype: str | None = None) -> str | None:
        """The reason of the first waiver that covers this failure."""
        facts = {"finding": finding_id, "dtype": dtype, "kind": kind}
        for index, entry in enumerate(self.entries):
            if (
                not _expired(entry)
                and fnmatchcase(op, entry.get("op") or "*")
                and all(entry.get(name) in (None, fact) for name, fact in facts.items())
            ):
                self.used.add(index)
                return str(entry["reason"])
        return None

    def stale(self, ops: list[str]) -> list[dict[str, Any]]:
        """Those that are for operators of this run, and covered nothing."""
        return [
            entry | {"why": "expired" if _expired(entry) else "matches no failure"}
            for index, entry in enumerate(self.entries)
            if index not in self.used and any(fnmatchcase(op, entry.get("op") or "*") for op in ops)
        ]


def _expired(entry: dict[str, Any]) -> bool:
    return bool(entry.get("until")) and entry["until"] < date.today().isoformat()
