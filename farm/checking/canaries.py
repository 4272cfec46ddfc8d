"""Canaries: a few small cases that run after each shard, and fail if it has corrupted the process."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from cases import Case

CANARIES_OF_A_RUN, CANARIES_OF_A_SHARD = 12, 6
# Where there are too many operators for each to have one. Every shard pays for each that there is.
CANARIES_OF_A_WIDE_RUN = 3
LARGEST_COST = 20_000
CASES_CONSIDERED = 24

T = TypeVar("T")


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most so many, evenly spaced from the first to the last."""
    if len(items) <= count:
        return list(items)
    return [items[at * (len(items) - 1) // max(1, count - 1)] for at in range(count)]


def can_be_canary(case: Case) -> bool:
    is_plain = not (case.skip_reason or case.invalid or case.before or case.checks_later_calls)
    return is_plain and case.cost <= LARGEST_COST and all(tensor.size for tensor in case.tensors)


def canaries_among(cases_by_operator: Sequence[Callable[[], Iterable[Case]]]) -> list[Case]:
    """Of a run's operators. A run of one needs none, as each shard has canaries of its own as well."""
    count = CANARIES_OF_A_RUN if len(cases_by_operator) <= CANARIES_OF_A_RUN else CANARIES_OF_A_WIDE_RUN
    chosen = spread(cases_by_operator, count) if len(cases_by_operator) > 1 else []
    canaries = []
    for cases_of_operator in chosen:
        first = islice(cases_of_operator(), CASES_CONSIDERED)
        fit = [case for case in first if can_be_canary(case) and not case.saved_values()]
        # Most libraries have these dtypes, whatever else they lack.
        usual = [case for case in fit if case.cell.dtype in ("float16", "float32")]
        canaries += spread(usual or fit, count // len(chosen))
    return canaries
