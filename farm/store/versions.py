"""The versions that the farm has seen, and their order."""

import io
import time
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from itertools import count
from typing import Any

from packaging.version import InvalidVersion
from packaging.version import Version as Number
from pydantic import TypeAdapter
from sqlmodel import Session, SQLModel, col, select

from farm.errors import StoreError
from farm.libraries import shared_code
from farm.libraries.dependencies import Dependency, Kind, changes
from farm.libraries.snapshot import Snapshot
from farm.store.database import Store
from farm.store.tables import Archive, Run, Version

# Beside a snapshot's fields, a recipe holds the key of its archive, and may say that its generation is over.
_CONTENT_DIGEST, _SUPERSEDED = "content_digest", "superseded"
# The time and the depth of a later commit with the same content.
_LATEST_COMMIT = "latest_commit"
_SNAPSHOTS = TypeAdapter(Snapshot)


def register(store: Store, snapshot: Snapshot) -> Version:
    content_digest = snapshot.content_digest
    with store.write() as session:
        snapshot = _current_generation(session, snapshot)
        recipe = _SNAPSHOTS.dump_python(snapshot, mode="json", exclude={"files"})
        recipe[_CONTENT_DIGEST] = content_digest
        identity = {"library": recipe.pop("library"), "label": recipe.pop("label"), "digest": snapshot.digest}
        add_archive(store, session, content_digest, snapshot.archive)
        query = select(Version).filter_by(**identity)
        if not session.exec(query).first():
            _add_unless_present(store, session, Version(**identity, recipe=recipe))
        return session.exec(query).one()


def mark_as_newest(store: Store, version: Version, snapshot: Snapshot) -> None:
    """An edit or a revert can take a tree or a branch back to an earlier state. That is then its newest."""
    with store.write() as session:
        row = session.get_one(Version, version.id)
        if not snapshot.commit:
            if not row.recipe["commit"] and row.label == row.recipe["number"]:
                row.created_at = time.time()
        elif (now := (snapshot.commit_time or 0, snapshot.commit_depth)) > _age(row):
            row.recipe = row.recipe | {_LATEST_COMMIT: now}


def _age(version: Version) -> tuple[float, int]:
    """The time and the depth of its latest commit."""
    recipe = version.recipe
    when, depth = recipe.get(_LATEST_COMMIT) or (recipe["commit_time"], recipe["commit_depth"])
    return when or version.created_at, depth


def _current_generation(session: Session, snapshot: Snapshot) -> Snapshot:
    """The first that has not run, or whose hosts loaded what this environment has now."""
    if snapshot.imports is None:
        return snapshot
    has_changed = cache(lambda dependency: any(changes([dependency])))
    for generation in count():
        stored = session.exec(
            select(Version).filter_by(digest=snapshot.digest_of_generation(generation))
        ).first()
        loaded = recipe_of(stored).loaded if stored else ()
        if not (stored and stored.recipe.get(_SUPERSEDED)) and not any(map(has_changed, loaded)):
            break
    return replace(snapshot, generation=generation, loaded=loaded)


def record_loaded(store: Store, version: Version, found: Sequence[Dependency]) -> Sequence[Dependency]:
    """Adds what a host has loaded to the version, under all its labels. Returns all that is known of it.

    If the host loaded another copy of something, nothing is added, and later runs get a new generation.
    """
    query = select(Version).filter_by(digest=version.digest).order_by(col(Version.id)).with_for_update()
    with store.write() as session:
        rows = session.exec(query).all()
        snapshot = recipe_of(rows[0])
        new = [one for one in found if not one.is_among(snapshot.dependencies)]
        rivals = [(one, known) for one in new if (known := one.namesake_in(snapshot.dependencies))]
        # Each operator may have a libkernel.so of its own. In a later run, one could be a replacement.
        are_siblings = all(
            one.kind is Kind.SHARED_LIBRARY and one.path != known.path for one, known in rivals
        )
        if not rivals or (are_siblings and _run_count(session, rows) <= 1):
            snapshot = replace(snapshot, loaded=(*snapshot.loaded, *new))
            news = _SNAPSHOTS.dump_python(snapshot, mode="json", include={"loaded"})
        else:
            news = {_SUPERSEDED: True}
        for row in rows:
            row.recipe = row.recipe | news
    return snapshot.dependencies


def add_archive(store: Store, session: Session, digest: str, content: Callable[[], bytes]) -> None:
    if not session.exec(select(Archive.digest).where(Archive.digest == digest)).first():
        _add_unless_present(store, session, Archive(digest=digest, content=content()))


def _run_count(session: Session, versions: Sequence[Version]) -> int:
    query = select(Run.id, Run.serves_id).where(col(Run.version_id).in_([one.id for one in versions]))
    return len({served or own for own, served in session.exec(query)})


def _add_unless_present(store: Store, session: Session, row: SQLModel) -> None:
    """Another process may be registering the same version at this moment."""
    insert = import_module(f"sqlalchemy.dialects.{store.engine.dialect.name}").insert(type(row))
    session.exec(insert.values(row.model_dump(exclude={"id"})).on_conflict_do_nothing())


def get(store: Store, version_id: int) -> Version:
    with store.read() as session:
        return session.get_one(Version, version_id)


def have_same_content(store: Store, one: Run, other: Run) -> bool:
    return get(store, one.version_id).digest == get(store, other.version_id).digest


def is_same_code(store: Store, earlier_id: int | None, version_id: int | None) -> bool:
    """Whatever their labels. A version stored before schema 0003 is known by its own files alone."""
    if earlier_id is None or version_id is None or earlier_id == version_id:
        return earlier_id == version_id
    version = get(store, version_id)
    return get(store, earlier_id).digest in (version.digest, content_digest_of(version))


def recipe_of(version: Version) -> Snapshot:
    """Its snapshot without the files."""
    return _SNAPSHOTS.validate_python(version.recipe | {"library": version.library, "label": version.label})


def content_digest_of(version: Version) -> str:
    return str(version.recipe.get(_CONTENT_DIGEST, version.digest))


def snapshot_of(store: Store, version: Version) -> Snapshot:
    with store.read() as session:
        content = session.get_one(Archive, content_digest_of(version)).content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    snapshot = replace(recipe_of(version), files=files)
    if snapshot.digest != version.digest:
        raise StoreError(f"the stored files of {version.library} {version.title} do not match their digest")
    return snapshot


def shared_code_problem(store: Store, new: Version, old: Version) -> str | None:
    """Why comparing these says nothing, if both load the code under test from a copy that is neither's."""
    sides = [get(store, one.id) for one in (new, old)]  # Their runs have added what they loaded.
    return shared_code.problem_of(
        recipe_of(sides[0]), recipe_of(sides[1]), lambda: [snapshot_of(store, one) for one in sides]
    )


def _number(text: str) -> Number | None:
    try:
        return Number(text)
    except InvalidVersion:
        return None


def in_version_order(versions: Iterable[Version]) -> list[Version]:
    """One library's versions, oldest first, whatever order they were run in."""
    versions = list(versions)

    def label_number(version: Version) -> Number | None:
        # A commit id can be all digits.
        return None if version.recipe["commit"].startswith(version.label) else _number(version.label)

    by_label = all(map(label_number, versions))

    def place(version: Version) -> tuple[Any, ...]:
        recipe = version.recipe
        number = (label_number(version) if by_label else _number(recipe["number"])) or Number("0")
        return number, *_age(version), version.id

    return sorted(versions, key=place)


def history(store: Store, library: str) -> list[Version]:
    with store.read() as session:
        return in_version_order(session.exec(select(Version).where(Version.library == library)))
