"""Numbers, cases and links as the pages write them."""

import io
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from ruamel.yaml import YAML

from dashboard.markup import Html, joined, lines, tag, toned, url
from farm.compare.gate import Answer
from farm.compare.measured import MeasuredRatio
from farm.compare.pairs import SLOWER
from farm.compare.version_results import VersionResults
from farm.reports.text import is_web_address
from farm.results import statuses
from farm.results.statuses import Status, pass_rate
from farm.triage.notes import Topic
from farm.wording import clipped

TONES = {Answer.PASS: "good", Answer.FAIL: "bad", Answer.UNKNOWN: "warn"}
NOTHING = "–"
MEASURED = "Both versions were timed in turn on one machine. Each time has its 95% interval."
SIMULATED = "Simulated times are modelled, not measured on a chip."


def percent(share: float | None) -> str:
    """Never rounded to all or to nothing."""
    if share is None or math.isnan(share):
        return NOTHING
    if share in (0, 1) or share > 10:
        return f"{share:,.0%}" if share < 1e4 else ">1,000,000%"
    return "<0.1%" if share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def growth(ratio: float | None) -> str:
    if ratio is None or math.isnan(ratio):
        return NOTHING
    return "same" if ratio == 1 else "≈ same" if abs(ratio - 1) < 0.0005 else f"{ratio - 1:+.1%}"


def direction(ratio: float | None) -> int:
    """1 for a time that is slower by enough to report, -1 for one that is as much faster, else 0."""
    return 0 if ratio is None else int(ratio >= SLOWER) - int(ratio <= 1 / SLOWER)


def _marked(ratio: float | None, way: int, *, tolerated: bool) -> Html:
    tone, sign = {1: ("warn" if tolerated else "bad", "▲ "), 0: ("quiet", ""), -1: ("good", "▼ ")}[way]
    return toned(tone, sign + growth(ratio))


def time_change(ratio: float | None, *, tolerated: bool = False) -> Html:
    return _marked(ratio, direction(ratio), tolerated=tolerated)


def measured_change(measured: MeasuredRatio, *, tolerated: bool = False) -> Html:
    """A noisy time never stands without its interval."""
    interval = toned("quiet", f" ({measured.interval_text})")
    return joined([_marked(measured.ratio, measured.direction, tolerated=tolerated), interval])


def ticket(text: str) -> Html:
    if is_web_address(text):
        return tag("a", clipped(text.partition("//")[2], 45), href=text, title=text, rel="noreferrer")
    return tag("span", clipped(text, 45), title=text)


def assignment(notes: Mapping[Any, Any]) -> Html:
    """A finding's owner and ticket, from its notes or its entry in a report."""
    tracked_at = notes.get(Topic.TICKET)
    return lines(clipped(notes.get(Topic.OWNER, ""), 45), tracked_at and ticket(tracked_at))


def duration(microseconds: float | None) -> str:
    if microseconds is None or math.isnan(microseconds):
        return NOTHING
    return f"{microseconds:,.2f} µs" if microseconds < 1e4 else f"{microseconds / 1e3:,.2f} ms"


def moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def rate(counts: Mapping[str, int]) -> Html:
    """A pass rate, which never hides that some cases were not checked."""
    if not counts:
        return toned("quiet", "not run")
    unchecked = statuses.unchecked(counts)
    return joined([percent(pass_rate(counts)), unchecked and toned("quiet", f" · {unchecked:,} not checked")])


def status(name: str) -> Html:
    if name in statuses.FAILING:
        return toned("bad", f"✗ {name}")
    return (
        toned("good", "✓ pass")
        if name == Status.PASS
        else toned("warn" if name == Status.WAIVED else "quiet", name)
    )


def as_yaml(document: Any) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(document, text)
    return text.getvalue()


def view(
    page: str, tested: VersionResults, against: VersionResults | None = None, **parameters: object
) -> str:
    """The URL of a page about a version."""
    return url(
        page, lib=tested.version.library, version=tested.id, against=against and against.id, **parameters
    )
