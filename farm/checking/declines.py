"""Spares the inputs and references of calls that the libraries decline.

A library is still asked about every call. Its earlier answers only decide what is made before it is asked.
"""

from collections.abc import Sequence

import cases
from cases import Case
from cases.statuses import Status
from farm.host.calls import HostCall
from farm.host.host import Runner
from farm.host.replies import HostReply
from farm.results.case_result import CaseResult


def _kind(case: Case) -> tuple[str, str]:
    return case.op, case.cell.dtype


class Declines:
    def __init__(self, hosts: Sequence[Runner]) -> None:
        self._hosts = hosts
        # Whether every library declined the latest call of a kind; and all calls of an operator.
        self._of_kind: dict[tuple[str, str], bool] = {}
        self._of_op: dict[str, bool] = {}
        self._declined_only_with_inputs: set[tuple[str, str]] = set()
        self._any_declined = False

    def note(self, case: Case, results: Sequence[CaseResult], *, wasted_asking: bool) -> None:
        if results[0].reply is None:
            return
        declined = _all_decline([result.reply for result in results])
        self._any_declined |= declined
        self._of_kind[_kind(case)] = declined
        self._of_op[case.op] = declined and self._of_op.get(case.op, True)
        if declined and wasted_asking:
            self._declined_only_with_inputs.add(_kind(case))

    def is_likely(self, case: Case) -> bool:
        return self._any_declined and self._of_kind.get(_kind(case), self._of_op.get(case.op, False))

    def is_worth_asking(self, case: Case) -> bool:
        """`prepare` never sees a graph, nor a call that goes to `run_into`."""
        spec = cases.specs().get(case.op)
        return not (case.into or (spec and spec.graph)) and _kind(case) not in self._declined_only_with_inputs

    def ask(self, calls: Sequence[HostCall]) -> list[Sequence[HostReply] | None]:
        """For each call that every library declines to prepare, their replies."""
        by_call = zip(*(host.run(calls) for host in self._hosts), strict=True)
        return [replies if _all_decline(replies) else None for replies in by_call]


def _all_decline(replies: Sequence[HostReply | None]) -> bool:
    return {reply and reply.failure for reply in replies} == {Status.UNSUPPORTED}
