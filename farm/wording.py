"""Counts in words, the same in reports and on the dashboard."""

from collections.abc import Mapping

from farm.results import statuses


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tally(counts: Mapping[str, int]) -> str:
    return (
        ", ".join(f"{count:,} {status}" for status, count in statuses.in_order(counts).items()) or "no cases"
    )
