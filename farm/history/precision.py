"""How close a version's results come to their bounds."""

from dataclasses import dataclass
from itertools import pairwise

from farm.compare.version_results import VersionResults
from farm.history.versions import summaries_of
from farm.store.summaries import SHARE_BINS
from farm.store.tables import Summary

BINS = ["exact", *(f"{100 * low:.0f}–{high:.0%}" for low, high in pairwise(SHARE_BINS)), "beyond"]


@dataclass
class Errors:
    """Of one operator in one dtype: each case's worst error, as a share of its bound."""

    # The cases in each of BINS.
    histogram: list[int]
    # Over the passing cases.
    mean: float | None
    worst: float | None

    @property
    def beyond(self) -> int:
        return self.histogram[-1]

    @property
    def capped(self) -> dict[str, float]:
        """A failing case counts as at its bound, or error would seem to fall as cases begin to fail."""
        passing = sum(self.histogram[:-1])
        mean = ((self.mean or 0) * passing + self.beyond) / (passing + self.beyond)
        return {"worst": 1 if self.beyond else min(self.worst or 0, 1), "mean": min(mean, 1)}

    @classmethod
    def of(cls, summaries: list[Summary]) -> "Errors":
        parts = [one.measures for one in summaries]
        histogram = [sum(counts) for counts in zip(*(part["shares"] for part in parts), strict=True)]
        measured = [part for part in parts if part["worst_share"] is not None]
        if not measured:
            return cls(histogram, None, None)
        total = sum(part["mean_share"] * sum(part["shares"][:-1]) for part in measured)
        return cls(histogram, total / sum(histogram[:-1]), max(part["worst_share"] for part in measured))


def errors_of(
    versions: list[VersionResults], op: str | None = None
) -> dict[VersionResults, dict[str, dict[str, Errors]]]:
    """By version, operator and dtype, wherever an error was measured."""
    summaries = summaries_of(versions, op)
    found = {}
    for tested in versions:
        parts: dict[str, dict[str, list[Summary]]] = {}
        for one in summaries[tested.id]:
            if any(one.measures["shares"]):
                parts.setdefault(one.op, {}).setdefault(one.dtype, []).append(one)
        found[tested] = {
            name: {dtype: Errors.of(rows) for dtype, rows in parts[name].items()} for name in sorted(parts)
        }
    return found
