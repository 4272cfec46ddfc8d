"""How much of each model a version covers, and which missing operators would help most."""

from dataclasses import dataclass

from sqlalchemy.orm import defer
from sqlmodel import col, select

from farm.store.database import Store
from farm.store.tables import ModelResult


def versions_with_models(store: Store) -> set[int]:
    with store.read() as session:
        return set(session.exec(select(ModelResult.version_id).distinct()))


def coverage_of(model: ModelResult) -> float | None:
    return 1 - sum(model.missing.values()) / model.nodes if model.nodes else None


def of_version(store: Store, version_id: int) -> list[ModelResult]:
    """The least covered first, without their reports."""
    query = select(ModelResult).filter_by(version_id=version_id).order_by(col(ModelResult.name))
    with store.read() as session:
        found = session.exec(query.options(defer(ModelResult.report))).all()  # type: ignore[arg-type]
    return sorted(found, key=lambda model: coverage_of(model) or 0)


def report_of(store: Store, model: ModelResult) -> str:
    with store.read() as session:
        return session.get_one(ModelResult, (model.version_id, model.name)).report


@dataclass
class Wanted:
    op: str
    nodes: int = 0
    models: int = 0
    # The models that lack nothing else.
    completes: int = 0
    # What it would add to the models' mean coverage.
    gain: float = 0


def most_wanted(models: list[ModelResult]) -> list[Wanted]:
    """An operator that completes a model comes before one that is merely common."""
    wanted: dict[str, Wanted] = {}
    counted = [model for model in models if model.nodes]
    for model in counted:
        for op, nodes in model.missing.items():
            one = wanted.setdefault(op, Wanted(op))
            one.nodes += nodes
            one.models += 1
            one.completes += len(model.missing) == 1
            one.gain += nodes / model.nodes / len(counted)
    return sorted(wanted.values(), key=lambda one: (-one.completes, -one.gain, one.op))
