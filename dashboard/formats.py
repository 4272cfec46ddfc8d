"""Numbers, cases and links as the pages write them."""

import io
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from ruamel.yaml import YAML

from dashboard.markup import Html, toned, url
from farm.compare.gate import Answer
from farm.compare.pairs import SLOWER
from farm.compare.version_results import VersionResults
from farm.results import statuses
from farm.results.statuses import Status, pass_rate

TONES = {Answer.PASS: "good", Answer.FAIL: "bad", Answer.UNKNOWN: "warn"}
NOTHING = "–"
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


def time_change(ratio: float | None) -> Html:
    tone, sign = {1: ("bad", "▲ "), 0: ("quiet", ""), -1: ("good", "▼ ")}[direction(ratio)]
    return toned(tone, sign + growth(ratio))


def duration(microseconds: float | None) -> str:
    if microseconds is None or math.isnan(microseconds):
        return NOTHING
    return f"{microseconds:,.2f} µs" if microseconds < 1e4 else f"{microseconds / 1e3:,.2f} ms"


def moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def clipped(text: str, most: int = 220) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def rate(counts: Mapping[str, int]) -> Html:
    """A pass rate, which never stands without the number of cases that were not checked."""
    if not counts:
        return toned("quiet", "not run")
    unchecked = statuses.unchecked(counts)
    return Html(f"{toned('', percent(pass_rate(counts)))}{toned('quiet', f' · {unchecked:,} not checked')}")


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
