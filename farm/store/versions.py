"""The versions that the farm has seen, and their order."""

import io
import zipfile
from collections.abc import Iterable
from dataclasses import fields, replace
from importlib import import_module
from typing import Any

from packaging.version import InvalidVersion
from packaging.version import Version as Number
from sqlmodel import Session, SQLModel, select

from farm.errors import StoreError
from farm.libraries.snapshot import Snapshot
from farm.store.database import Store
from farm.store.tables import Archive, Version


def register(store: Store, snapshot: Snapshot) -> Version:
    digest = snapshot.digest
    recipe = {
        field.name: getattr(snapshot, field.name) for field in fields(snapshot) if field.name != "files"
    }
    identity = {"library": recipe.pop("library"), "label": recipe.pop("label"), "digest": digest}
    with store.write() as session:
        if not session.exec(select(Archive.digest).where(Archive.digest == digest)).first():
            _add_unless_present(store, session, Archive(digest=digest, content=snapshot.archive()))
        query = select(Version).filter_by(**identity)
        if not session.exec(query).first():
            _add_unless_present(store, session, Version(**identity, recipe=recipe))
        return session.exec(query).one()


def _add_unless_present(store: Store, session: Session, row: SQLModel) -> None:
    """Another process may be registering the same version at this moment."""
    insert = import_module(f"sqlalchemy.dialects.{store.engine.dialect.name}").insert(type(row))
    session.exec(insert.values(row.model_dump(exclude={"id"})).on_conflict_do_nothing())


def get(store: Store, version_id: int) -> Version:
    with store.read() as session:
        return session.get_one(Version, version_id)


def recipe_of(version: Version) -> Snapshot:
    """Its snapshot without the files."""
    recipe: dict[str, Any] = version.recipe | {"requirements": tuple(version.recipe["requirements"])}
    return Snapshot(library=version.library, label=version.label, **recipe)


def snapshot_of(store: Store, version: Version) -> Snapshot:
    with store.read() as session:
        content = session.get_one(Archive, version.digest).content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    snapshot = replace(recipe_of(version), files=files)
    if snapshot.digest != version.digest:
        raise StoreError(f"the stored files of {version.library} {version.title} do not match their digest")
    return snapshot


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
        return number, recipe["commit_time"] or version.created_at, recipe["commit_depth"], version.id

    return sorted(versions, key=place)


def history(store: Store, library: str) -> list[Version]:
    with store.read() as session:
        return in_version_order(session.exec(select(Version).where(Version.library == library)))
