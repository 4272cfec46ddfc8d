"""Counts and names in words, the same in reports and on the dashboard."""

import re
from collections.abc import Iterable

# As `git log --oneline` shows it.
COMMIT_SHOWN = 7


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_names(names: Iterable[str], most: int = 5) -> str:
    listed = sorted(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def clipped(text: str, most: int = 220) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def short_commit(name: str) -> str:
    """A version's name, with a whole commit id cut to the length that people quote."""
    return name[:12] if re.fullmatch("[0-9a-f]{40}", name) else name


def short_run_name(name: str) -> str:
    """A run is named after all its suites, and a folder may have a thousand."""
    return clipped(name, 60)
