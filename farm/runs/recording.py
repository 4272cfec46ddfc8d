"""Turns the results of a shard's cases into what is stored of them."""

import math
from typing import Any

from cases import Case
from farm.checking.reply_checks import gist
from farm.results.case_result import CaseResult
from farm.results.statuses import UNCHECKED, Status
from farm.secrets import redact
from farm.store import features
from farm.store.packed import NO_ELEMENTS, PIPES, REFUSED, Features, Results
from farm.store.results import ShardResults
from farm.store.shards import Shard, result_key

MAX_NOTE = 200
_NOT_REPORTED = (math.nan,) * (1 + len(PIPES))


class Recorder:
    """For one version. It keeps no tensors."""

    def __init__(self, shard: Shard) -> None:
        self._replayed = shard.replayed
        self._cases_to_note = features.cases_to_note(shard)
        self._features: Features = {}
        self._rows: dict[int, Any] = {}
        self._failures: dict[int, dict[str, Any]] = {}
        self._doubts: dict[str, str] = {}
        self._remarks: dict[str, str] = {}

    def record(self, place: int, case: Case, result: CaseResult) -> None:
        """At the next place of the shard, or instead of what an earlier place has."""
        key = result_key(case)
        self._rows[place] = key, result.status, (*case.cell, _note(case, result)), _measures(result)
        if place < self._cases_to_note:
            features.note(self._features, case, result.status)
        if result.worst.failed:
            self._failures[place] = _failure(key, case, result)
        else:
            self._failures.pop(place, None)
        if doubt := result.doubt:
            self._doubts.setdefault(case.op, redact(doubt))
        for remark in (*result.report.remarks, *result.remarks):
            self._remarks.setdefault(f"{case.op} {gist(remark)}", redact(f"{case.op}: {remark}"))

    def add_doubt(self, topic: str, doubt: str) -> None:
        self._doubts[topic] = doubt

    def finish(self) -> ShardResults:
        packed = Results.from_rows(self._rows.values())
        if self._features:
            packed.features.append(self._features)
        failures = [self._failures[place] for place in sorted(self._failures)]
        return ShardResults(packed, failures, self._replayed, self._doubts, self._remarks)


def _note(case: Case, result: CaseResult) -> str:
    if result.status in UNCHECKED:
        return redact(result.worst.message[:MAX_NOTE])
    if result.status != Status.PASS:
        return ""
    if case.invalid:
        return REFUSED
    for output in (result.reply and result.reply.outputs) or ():
        if output.size:
            return ""
    return NO_ELEMENTS


def _measures(result: CaseResult) -> tuple[float, ...]:
    reply, report = result.reply, result.report
    if reply is None or reply.outputs is None:
        return result.error_ratio, math.nan, math.nan, *_NOT_REPORTED
    wall_us = reply.seconds * 1e6
    if not report.model_fields_set:
        return result.error_ratio, math.nan, wall_us, *_NOT_REPORTED
    time_us, peak_bytes = (math.nan if one is None else one for one in (report.time_us, report.peak_bytes))
    return result.error_ratio, time_us, wall_us, peak_bytes, *[report.pipes.get(pipe, 0) for pipe in PIPES]


def _failure(key: int, case: Case, result: CaseResult) -> dict[str, Any]:
    worst = result.worst
    return {
        "key": key,
        "status": worst.status,
        "symptom": worst.symptom,
        "dtype": case.cell.dtype,
        "elements": case.elements,
        "message": worst.message,
        "lines": list(worst.lines),
        "case": case.to_json(),
        "checks": [one.to_json() for one in result.failures],
    }
