"""Lists of findings, as `farm findings` and the Findings page filter them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from farm.compare.findings import FindingInVersion
from farm.history.coverage import operators
from farm.triage.notes import Notes, Topic, notes_on

NOBODY = "nobody"


@dataclass(frozen=True)
class FindingFilter:
    """A part that is empty lets everything through."""

    # Names, families or globs.
    ops: Collection[str] = ()
    kinds: Collection[str] = ()
    states: Collection[str] = ()
    # A name, or NOBODY.
    owner: str = ""
    # Each must occur in its id, kind, description, source lines or notes.
    words: str = ""

    def select(self, found: Sequence[FindingInVersion]) -> list[FindingInVersion]:
        notes = notes_on(found)
        return [one for one in found if self._admits(one, notes[one.finding.id])]

    def _admits(self, one: FindingInVersion, notes: Notes) -> bool:
        finding = one.finding
        parts = [
            finding.id,
            finding.kind,
            finding.condition,
            finding.message,
            *finding.lines,
            *notes.values(),
        ]
        text = " ".join(parts).casefold()
        return (
            (not self.ops or any(_is_named(finding.op, pattern.casefold()) for pattern in self.ops))
            and (not self.kinds or finding.kind in self.kinds)
            and (not self.states or one.state in self.states)
            and self.owner.casefold() in ("", notes.get(Topic.OWNER, NOBODY).casefold())
            and all(word in text for word in self.words.casefold().split())
        )


def _is_named(op: str, pattern: str) -> bool:
    family = operators()[op].family if op in operators() else ""
    return any(fnmatchcase(name.casefold(), pattern) for name in (op, family, f"{family}/{op}") if name)
