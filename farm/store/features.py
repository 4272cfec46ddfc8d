"""Which of an operator's own features some cases had."""

from collections.abc import Iterable

from cases import Case
from cases.generating.schedule import ROUND
from farm.results.statuses import UNCHECKED, Status
from farm.store.packed import Features
from farm.store.shards import Shard


def cases_to_note(shard: Shard) -> int:
    """How many of its first cases. Generated ones repeat their goals after a round, and may be millions."""
    return max(ROUND - shard.start, 0) if shard.generation else len(shard)


def note(features: Features, case: Case, status: Status) -> None:
    from cases.generating.features import features_of  # late: it needs every spec

    own = features.setdefault(case.cell.dtype, {})
    for name in features_of(case):
        own[name] = own.get(name, False) or status not in UNCHECKED


def joined(parts: Iterable[dict[str, bool]]) -> dict[str, bool]:
    """Those of one dtype."""
    return dict(sorted(pair for part in parts for pair in part.items()))  # True sorts last, and so wins
