"""The lines of a version's source that a finding points at."""

import re
from typing import NamedTuple

from farm.secrets import redact
from farm.store import versions
from farm.store.database import Store
from farm.store.tables import Version

CONTEXT = 3
_PLACE = re.compile(r"(.+?):(\d{1,9})\b")


class Excerpt(NamedTuple):
    place: str
    line: int
    # By number. Empty if the file is not among the version's own.
    text: dict[int, str]


def excerpts(store: Store, version: Version, places: list[str]) -> list[Excerpt]:
    files = versions.snapshot_of(store, version).files if places else {}
    found = []
    for place in dict.fromkeys(places):
        match = _PLACE.match(place)
        content, line = (files.get(match[1], b""), int(match[2])) if match else (b"", 0)
        numbered = enumerate(content.splitlines(), 1)
        near = {
            at: redact(text.decode(errors="replace")) for at, text in numbered if abs(at - line) <= CONTEXT
        }
        found.append(Excerpt(place, line, near))
    return found
