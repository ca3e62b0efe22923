"""A large erasure goes in steps, and the rewrite that follows it has a deadline."""

import sqlalchemy as sa
from alembic import op

from upstander.cases.migrations.ddl import CASE, NUMBER, create_table, key

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    create_table("cases_to_erase", key(NUMBER, "number"), parent=CASE)
    op.add_column("store", sa.Column("rewrite_by", sa.BigInteger(), nullable=True))
    op.execute("UPDATE store SET rewrite_by = 0 WHERE needs_vacuum")
    op.drop_column("store", "needs_vacuum")
