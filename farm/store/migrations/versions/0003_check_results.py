"""A failure keeps the result of each check, and the finding that it belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table, column, empty in [
        ("failure", "checks", "[]"),
        ("failure", "finding", ""),
        ("run", "doubts", "{}"),
        ("run", "remarks", "{}"),
    ]:
        op.add_column(table, sa.Column(column, sa.Text(), nullable=False, server_default=empty))
