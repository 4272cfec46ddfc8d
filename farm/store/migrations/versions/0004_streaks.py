"""A shard keeps how its first cases failed, so that later shards can stop early."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("task", sa.Column("streaks", sa.Text(), nullable=False, server_default="{}"))
