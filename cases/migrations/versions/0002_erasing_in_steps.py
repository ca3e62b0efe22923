"""A large erasure goes in steps, and the rewrite that follows it has a deadline."""

from alembic import op
from sqlalchemy import BigInteger, Column

from upstander.cases import tables

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    tables.cases_to_erase.create(op.get_bind())
    op.add_column("store", Column("rewrite_by", BigInteger))
    op.execute("UPDATE store SET rewrite_by = 0 WHERE needs_vacuum")
    op.drop_column("store", "needs_vacuum")
