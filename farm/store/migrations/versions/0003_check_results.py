"""Failures keep each check and their finding, conditions are clauses, and `mixed` is a newer rule."""

import hashlib
import json
import zlib
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

from cases import Condition, SuiteError

revision = "0003"
down_revision = "0002"

_COLUMNS = [
    ("failure", "checks", "[]"),
    ("failure", "finding", ""),
    ("finding", "clauses", "[]"),
    ("run", "doubts", "{}"),
    ("run", "remarks", "{}"),
]
_CHECK_OF_SYMPTOM = {
    "accepted": "call",
    "input changed": "inputs",
    "count": "form",
    "shape": "form",
    "dtype": "form",
}
_CHECK_OF_STATUS = {"imprecise": "values", "wrong": "values", "hazard": "hazards"}
# The last is the sighting that the waiver was given for.
_SIGHTINGS = """
SELECT b.version_id, f.evidence FROM finding f
JOIN run r ON r.id = f.run_id
JOIN run b ON b.id = r.baseline_id
WHERE f.id = :finding AND r.version_id = :version AND r.created_at <= :time
ORDER BY r.id
"""
_BISECTED = """
SELECT f.run_id, f.id, f.evidence, r.created_at FROM finding f JOIN run r ON r.id = f.run_id
WHERE f.evidence LIKE '%"since"%'
"""
_ASSIGN = """
UPDATE failure SET finding = :id WHERE run_id = :run AND op = :op AND status = :status AND symptom = :symptom
"""
_RECORDS = """
SELECT run_id, packed FROM record
WHERE task_id = :task AND run_id IN (SELECT id FROM run WHERE id = :run OR serves_id = :run)
"""


def _sql(statement: str, **values: Any) -> Any:
    return op.get_bind().execute(sa.text(statement), values)


def _unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))


def _pack(value: Any) -> bytes:
    return zlib.compress(json.dumps(value).encode())


def upgrade() -> None:
    for table, column, empty in _COLUMNS:
        op.add_column(table, sa.Column(column, sa.Text(), nullable=False, server_default=empty))
    op.add_column("run", sa.Column("notified", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("run", sa.Column("study_seconds", sa.Double(), nullable=False, server_default="0"))
    _create_notes()
    _give_failures_a_check()
    _assign_failures_and_parse_conditions()
    _complete_waivers()
    _count_compared_passes()
    _rename_mixed_rule()


def _create_notes() -> None:
    notes = op.create_table(
        "note",
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("run.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("finding", sa.Text(), primary_key=True),
        sa.Column("topic", sa.Text(), primary_key=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
    )
    for run, finding, evidence, time in _sql(_BISECTED).all():
        if since := json.loads(evidence).get("since"):
            note = {"run_id": run, "finding": finding, "topic": "since", "text": since, "created_at": time}
            op.get_bind().execute(notes.insert(), note)


def _give_failures_a_check() -> None:
    op.create_index("ix_failure_symptom", "failure", ["status", "symptom"])
    for status, symptom in _sql("SELECT DISTINCT status, symptom FROM failure").all():
        check = (status == "wrong" and _CHECK_OF_SYMPTOM.get(symptom)) or _CHECK_OF_STATUS.get(status, "call")
        checks = json.dumps([{"check": check, "status": status, "symptom": symptom}])
        update = "UPDATE failure SET checks = :checks WHERE status = :status AND symptom = :symptom"
        _sql(update, checks=checks, status=status, symptom=symptom)
    op.drop_index("ix_failure_symptom", "failure")


def _clauses(condition: str) -> list[dict[str, Any]]:
    try:
        return Condition.parse(condition).to_json()
    except SuiteError:  # Its words are kept, and a waiver then holds by its symptoms and its version.
        return []


def _assign_failures_and_parse_conditions() -> None:
    """Where two findings of a run have one symptom, the larger gets those failures."""
    for row in _sql("SELECT run_id, id, op, change, symptoms, condition FROM finding ORDER BY cases").all():
        which = {"run": row.run_id, "id": row.id}
        if row.condition:
            update = "UPDATE finding SET clauses = :clauses WHERE run_id = :run AND id = :id"
            _sql(update, clauses=json.dumps(_clauses(row.condition)), **which)
        for status, symptom in json.loads(row.symptoms) if row.change != "fixed" else ():
            _sql(_ASSIGN, op=row.op, status=status, symptom=symptom, **which)


def _complete_waivers() -> None:
    """Schema 0002 gave older waivers of slowdowns and lost support no baseline, so they matched nothing."""
    for row in _sql("SELECT library, finding, scope, created_at FROM waiver").all():
        if not (scope := json.loads(row.scope)):
            continue
        scope["clauses"] = _clauses(scope["condition"])
        if scope["baseline"] is None and scope["symptoms"][0][0] in ("slower", "unsupported"):
            for baseline, evidence in _sql(
                _SIGHTINGS, finding=row.finding, version=scope["version"], time=row.created_at
            ):
                ratios = [one["new"] / one["old"] for one in json.loads(evidence).get("shapes", ())]
                scope |= {"baseline": baseline, "growth": max(ratios, default=1)}
        update = "UPDATE waiver SET scope = :scope WHERE library = :library AND finding = :finding"
        _sql(update, scope=json.dumps(scope), library=row.library, finding=row.finding)


def _count_compared_passes() -> None:
    for (run,) in _sql("SELECT run_id FROM outline").all():
        passes: dict[str, Counter[str]] = defaultdict(Counter)
        for name, counts, text in _sql(
            "SELECT op, counts, measures FROM summary WHERE run_id = :run", run=run
        ).all():
            measures = json.loads(text)
            # Only the refusal of an invalid call passes without an error ratio.
            measured, empty = (
                sum(measures["shares"][:-1]),
                measures["classes"]["shape"].get("empty", {}).get("pass", 0),
            )
            passes[name].update(
                compared=max(0, measured - empty), refused=json.loads(counts).get("pass", 0) - measured
            )
        ops = _unpack(_sql("SELECT ops FROM outline WHERE run_id = :run", run=run).scalar_one())
        counted = {name: {**part, "compared": 0, "refused": 0, **passes[name]} for name, part in ops.items()}
        _sql("UPDATE outline SET ops = :ops WHERE run_id = :run", ops=_pack(counted), run=run)


def _renamed(value: Any, *, in_rule: bool = False) -> Any:
    """With every rule named `mixed` called `ttk_mixed`, which is what it meant."""
    if isinstance(value, list):
        return [_renamed(one, in_rule=in_rule) for one in value]
    if isinstance(value, dict):
        return {
            key: _renamed(one, in_rule=(in_rule and key != "note") or key == "rule")
            for key, one in value.items()
        }
    return "ttk_mixed" if in_rule and value == "mixed" else value


def _rule_key(rule: Any) -> int:
    return (
        int.from_bytes(hashlib.blake2b(json.dumps(rule, sort_keys=True).encode(), digest_size=8).digest())
        >> 1
    )


def _key_change(holder: dict[str, Any]) -> int:
    """A result's key is its case's key XOR its rule's."""
    return _rule_key(holder.get("rule")) ^ _rule_key(_renamed(holder).get("rule"))


def _rename_mixed_rule() -> None:
    for row in _sql("""SELECT id, key, "case" FROM failure WHERE "case" LIKE '%"mixed"%'""").all():
        case = json.loads(row.case)
        update = """UPDATE failure SET "case" = :case, key = :key WHERE id = :id"""
        _sql(update, case=json.dumps(_renamed(case)), key=row.key ^ _key_change(case), id=row.id)
    for row in _sql("""SELECT run_id, id, example FROM finding WHERE example LIKE '%"mixed"%'""").all():
        update = "UPDATE finding SET example = :example WHERE run_id = :run AND id = :id"
        _sql(update, example=json.dumps(_renamed(json.loads(row.example))), run=row.run_id, id=row.id)
    for (run,) in _sql("SELECT DISTINCT run_id FROM task").all():
        for task, packed in _sql("SELECT id, payload FROM task WHERE run_id = :run", run=run).all():
            if b'"mixed"' in zlib.decompress(packed):
                _rename_in_task(run, task, _unpack(packed))


def _rename_in_task(run: int, task: int, payload: dict[str, Any]) -> None:
    _sql("UPDATE task SET payload = :payload WHERE id = :id", payload=_pack(_renamed(payload)), id=task)
    holders = [payload["generation"]] if "generation" in payload else [case for _, case in payload["listed"]]
    changes = np.array([_key_change(one) for one in holders], "<i8")
    for side, packed in _sql(_RECORDS, task=task, run=run).all():
        # The keys are a record's first column.
        header, newline, columns = zlib.decompress(packed).partition(b"\n")
        keys = np.frombuffer(columns, "<i8", json.loads(header)[0]) ^ changes
        repacked = zlib.compress(header + newline + keys.tobytes() + columns[keys.nbytes :])
        _sql(
            "UPDATE record SET packed = :packed WHERE run_id = :run AND task_id = :task",
            packed=repacked,
            run=side,
            task=task,
        )
