"""A large erasure goes in steps, and the rewrite that follows it has a deadline."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "cases_to_erase",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(
            ["number"], ["cases.number"], name="cases_to_erase_to_cases", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name="cases_to_erase_key"),
    )
    op.add_column("store", sa.Column("rewrite_by", sa.BigInteger(), nullable=True))
    op.execute("UPDATE store SET rewrite_by = 0 WHERE needs_vacuum")
    op.drop_column("store", "needs_vacuum")
