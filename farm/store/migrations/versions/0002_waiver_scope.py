"""A waiver keeps the scope of the finding that it was given for."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Each waiver with the sightings of its finding. The last is the newest one from before the waiver.
_SIGHTINGS = """
SELECT w.library, w.finding, r.version_id, f.condition, f.symptoms, f.kind, f.example
FROM waiver w
JOIN finding f ON f.id = w.finding
JOIN run r ON r.id = f.run_id
JOIN version v ON v.id = r.version_id AND v.library = w.library
WHERE r.created_at <= w.created_at AND (f.change IS NULL OR f.change <> 'fixed')
ORDER BY r.serves_id IS NULL, r.id
"""
_UPDATE = "UPDATE waiver SET scope = :scope WHERE library = :library AND finding = :finding"


def upgrade() -> None:
    op.add_column("waiver", sa.Column("scope", sa.Text(), nullable=False, server_default="{}"))
    connection = op.get_bind()
    for row in connection.execute(sa.text(_SIGHTINGS)).all():
        scope = {
            "version": row.version_id,
            "baseline": None,
            "growth": 1,
            "condition": row.condition,
            "symptoms": json.loads(row.symptoms),
            "steady": row.kind != "flaky" and "before" not in json.loads(row.example),
        }
        connection.execute(
            sa.text(_UPDATE), {"scope": json.dumps(scope), "library": row.library, "finding": row.finding}
        )
