"""Every table. A change here needs a migration; times are seconds since the epoch."""

import time
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, Double, Index, LargeBinary, UniqueConstraint
from sqlmodel import Field, Relationship, SQLModel

import cases
from cases import Condition
from farm.libraries.snapshot import title_of
from farm.project.settings import ProjectSettings, parse
from farm.results.statuses import RunState
from farm.store.columns import AnyText, Json, Options, PackedJson
from farm.store.run_options import RunOptions


def _id() -> Any:
    return Field(default=None, primary_key=True)


def _text(default: str | None = "", **options: Any) -> Any:
    return Field(default=default, sa_type=AnyText, **options)


def _json(empty: type) -> Any:
    return Field(default_factory=empty, sa_type=Json)


def _real() -> Any:
    return Field(default=None, sa_type=Double)


def _now() -> Any:
    return Field(default_factory=time.time, sa_type=Double)


def _of_run(**options: Any) -> Any:
    return Field(foreign_key="run.id", ondelete="CASCADE", **options)


class Archive(SQLModel, table=True):
    """A version's zipped files, or a saved tensor's values, kept so that any worker can fetch them."""

    digest: str = _text(primary_key=True)
    content: bytes = Field(sa_type=LargeBinary)


class Version(SQLModel, table=True):
    __table_args__ = (UniqueConstraint("library", "digest", "label"),)

    id: int = _id()
    library: str = _text()
    digest: str = _text()
    label: str = _text()
    # The other fields of its Snapshot.
    recipe: dict[str, Any] = _json(dict)
    created_at: float = _now()

    @property
    def title(self) -> str:
        return title_of(self.label, self.digest)

    @property
    def project(self) -> ProjectSettings:
        """What its farm.toml says. A version without one has the defaults."""
        return parse(self.recipe.get("project_text", ""))


class Run(SQLModel, table=True):
    """One version's results on one set of cases."""

    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = _id()
    name: str = _text()
    version_id: int = Field(foreign_key="version.id", index=True)
    # A baseline's results are a run of their own, filled by the tasks of the run that it serves.
    baseline_id: int | None = None
    serves_id: int | None = None
    state: str = _text(RunState.QUEUED, index=True)
    phase: str = _text("shards")
    # A local run is worked by the command that made it, and never sent to workers.
    local: bool = False
    priority: int = 0
    tags: list[str] = _json(list)
    farm_version: str = _text()
    chip: str = _text()
    fingerprint: str = _text()
    options: RunOptions = Field(default_factory=RunOptions, sa_type=Options)
    cases: int = 0
    counts: dict[str, int] = _json(dict)
    comparison: dict[str, Any] = _json(dict)
    error: str = _text()
    # What came up in its shards, by topic. A doubt, such as a reference that raised, denies a good verdict.
    doubts: dict[str, str] = _json(dict)
    remarks: dict[str, str] = _json(dict)
    # Spent so far on rerunning and shrinking its findings.
    study_seconds: float = Field(default=0, sa_type=Double)
    # Its per-case results are gone; its counts, summaries and findings remain.
    pruned: bool = False
    # A process has taken on the webhook's message about its end, so no other sends it.
    notified: bool = False
    created_at: float = _now()
    started_at: float | None = _real()
    finished_at: float | None = _real()

    @property
    def notes(self) -> list[str]:
        """What its planning and its tasks have to tell, apart from findings and doubts."""
        return [*self.options.notes, *self.remarks.values()]


class TaskKind(StrEnum):
    SHARD = "shard"
    SEARCH = "search"
    GROUP = "group"
    STUDY = "study"
    TIMING = "timing"


class TaskState(StrEnum):
    PENDING = "pending"
    LEASED = "leased"
    DONE = "done"


class Task(SQLModel, table=True):
    """A leased piece of a run: a shard of cases, the grouping of failures, or the study of one finding."""

    __table_args__ = (Index("ix_task_state_run", "state", "run_id", "id"), {"sqlite_autoincrement": True})

    id: int = _id()
    run_id: int = _of_run(index=True)
    kind: str = _text()
    op: str = _text()
    payload: dict[str, Any] = Field(default_factory=dict, sa_type=PackedJson)
    cost: float = Field(default=0, sa_type=Double)
    # Only for a piece of a split shard: see `place`.
    inherited_place: int | None = Field(default=None, sa_type=BigInteger)
    state: str = _text(TaskState.PENDING)
    attempts: int = 0
    worker: str = _text()
    lease_until: float | None = _real()
    finished_at: float | None = _real()
    # How often its worker died or fell silent.
    losses: int = 0
    # The worker of each attempt that ended in a fault of the farm or of the machine.
    failed_on: list[str] = _json(list)
    last_error: str = _text()
    # By dtype, the status with which all of a shard's first cases failed, or "". Empty if no dtype has one.
    streaks: dict[str, str] = _json(dict)

    # Loaded with a claim.
    run: Run = Relationship()

    @property
    def place(self) -> int:
        """Where its first case stands in the run's order, which splitting a shard must not change."""
        return self.id << 24 if self.inherited_place is None else self.inherited_place


class Record(SQLModel, table=True):
    """The results of one shard, packed: see farm.store.packed."""

    __table_args__ = (Index("ix_record_run_op", "run_id", "op"),)

    run_id: int = _of_run(primary_key=True)
    task_id: int = Field(primary_key=True)
    place: int = Field(default=0, sa_type=BigInteger)
    op: str = _text()
    replayed: bool = False
    counts: dict[str, int] = _json(dict)
    packed: bytes = Field(sa_type=LargeBinary)


class Failure(SQLModel, table=True):
    __table_args__ = (Index("ix_failure_run_op", "run_id", "op"),)

    id: int = _id()
    run_id: int = _of_run()
    op: str = _text()
    key: int = Field(sa_type=BigInteger)
    replayed: bool = False
    status: str = _text()
    symptom: str = _text()
    dtype: str = _text()
    elements: int = Field(sa_type=BigInteger)
    message: str = _text()
    lines: list[str] = _json(list)
    case: dict[str, Any] = _json(dict)
    # Each failed check, as CheckResult.to_json writes it. The columns above are those of the worst.
    checks: list[dict[str, Any]] = _json(list)
    # The id of the run's finding that it belongs to.
    finding: str = _text()


class Summary(SQLModel, table=True):
    """What a finished run says of one operator and dtype, small enough to read across a long history."""

    run_id: int = _of_run(primary_key=True)
    op: str = _text(primary_key=True)
    dtype: str = _text(primary_key=True)
    counts: dict[str, int] = _json(dict)
    measures: dict[str, Any] = _json(dict)


class Outline(SQLModel, table=True):
    """A finished run by operator, in one row, for pages that read a whole history."""

    run_id: int = _of_run(primary_key=True)
    ops: dict[str, Any] = Field(default_factory=dict, sa_type=PackedJson)


class Finding(SQLModel, table=True):
    """One cause of failures, as one run saw it."""

    run_id: int = _of_run(primary_key=True)
    id: str = _text(primary_key=True, index=True)
    op: str = _text()
    kind: str = _text()
    change: str | None = _text(None)
    cases: int = 0
    # The statuses and symptoms that this cause shows. The first names it.
    symptoms: list[list[str]] = _json(list)
    # Its condition in words, and as Condition.to_json writes it.
    condition: str = _text()
    clauses: list[dict[str, Any]] = _json(list)
    message: str = _text()
    lines: list[str] = _json(list)
    example: dict[str, Any] = _json(dict)
    # Expected beside actual values, hazards, or times: whatever shows this kind best.
    evidence: dict[str, Any] = _json(dict)
    waiver: str | None = _text(None)

    @property
    def fitted_condition(self) -> Condition:
        return Condition.from_json(self.clauses)

    def set_condition(self, condition: Condition) -> None:
        self.condition, self.clauses = condition.text, condition.to_json()

    @property
    def likely_cause(self) -> str | None:
        cause: str | None = self.evidence.get("cause")
        return cause or cases.EVIDENT_CAUSES.get(self.symptoms[0][1])

    @property
    def baseline_message(self) -> str | None:
        """How the baseline fails the example of a new finding, if it does: in another way, or less badly."""
        earlier = self.evidence.get("baseline_checks", ())
        return (
            "; ".join(one.get("message") or f"{one['status']}, {one.get('symptom')}" for one in earlier)
            or None
        )

    @property
    def summary(self) -> str:
        return ": ".join(filter(None, [self.condition, self.message.partition("\n")[0]]))

    @property
    def growth(self) -> float:
        """Of a slowdown: new over old, where that is largest."""
        return float(max((one["new"] / one["old"] for one in self.evidence.get("shapes", ())), default=1))


class Note(SQLModel, table=True):
    """What was recorded about a finding of one run. farm.triage.notes carries it to the other runs."""

    run_id: int = _of_run(primary_key=True)
    finding: str = _text(primary_key=True)
    # `ticket`, `owner`, or `since` for the result of a bisection.
    topic: str = _text(primary_key=True)
    text: str = _text()
    created_at: float = _now()


class Waiver(SQLModel, table=True):
    library: str = _text(primary_key=True)
    finding: str = _text(primary_key=True)
    op: str = _text()
    reason: str = _text()
    until: str | None = _text(None)
    # What the finding was when it was waived: a farm.compare.waivers.WaiverScope.
    scope: dict[str, Any] = _json(dict)
    created_at: float = _now()


class ModelResult(SQLModel, table=True):
    """What a version last made of a model. See farm.store.model_results."""

    version_id: int = Field(foreign_key="version.id", primary_key=True)
    name: str = _text(primary_key=True)
    nodes: int = 0
    missing: dict[str, int] = _json(dict)
    mapping: list[dict[str, Any]] = _json(list)
    facts: dict[str, str] = _json(dict)
    report: str = _text()


class Worker(SQLModel, table=True):
    """A running service: its role is `worker` or `dispatcher`."""

    name: str = _text(primary_key=True)
    role: str = _text("worker")
    tags: list[str] = _json(list)
    farm_version: str = _text()
    seen_at: float = _now()
    # Why it cannot do its work at present, such as a broker out of reach.
    problem: str = _text()

    def can_take(self, run: Run) -> bool:
        return not run.local and run.farm_version == self.farm_version and set(run.tags) <= set(self.tags)
