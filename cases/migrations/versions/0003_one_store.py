"""Cases gain reasons and events, and the monitor's state moves here from Redis."""

import time

import sqlalchemy as sa
from alembic import op

from upstander.cases.migrations.ddl import (
    BAND_SUMS,
    CASE,
    NUMBER,
    create_index,
    create_table,
    key,
    required,
)

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("store", sa.Column("monitor", sa.Text()))
    op.add_column("store", sa.Column("horizon_seconds", sa.Double()))
    for name in ("monitor_until", "redis_imported_at", "imported_names_until"):
        op.add_column("store", sa.Column(name, sa.BigInteger()))
    op.add_column(
        "erasures", sa.Column("pending", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    _add_reasons()
    _turn_notes_into_events()
    _add_incident_state()
    create_table(
        "recent_totals",
        key(sa.Integer, "width"),
        key(sa.BigInteger, "start"),
        key(sa.Text, "model", "class_name"),
        key(sa.Integer, "band"),
        required(sa.BigInteger, *BAND_SUMS),
        rowid=False,
    )


def _add_reasons() -> None:
    op.add_column("cases", sa.Column("reasons", sa.Integer(), nullable=False, server_default="0"))
    op.execute(
        "UPDATE cases SET reasons = CASE WHEN models IS NULL THEN 1 WHEN is_flag THEN 3 ELSE 2 END"
    )
    op.drop_index("audits_by_time", "cases")
    op.drop_column("cases", "models")
    op.drop_column("cases", "is_flag")
    create_index("cases", "time", name="audits_by_time", where="(reasons & 2) > 0")


def _turn_notes_into_events() -> None:
    create_table(
        "events",
        key(NUMBER, "id", numbered=True),
        required(NUMBER, "number"),
        required(sa.BigInteger, "at"),
        required(sa.Text, "kind", "by", "text"),
        parent=CASE,
    )
    create_index("events", "number")
    op.execute(
        'INSERT INTO events (number, kind, "by", at, text) '
        """SELECT number, 'noted', "by", at, text FROM notes ORDER BY id"""
    )
    op.drop_table("notes")


def _add_incident_state() -> None:
    for name in ("flag_log", "flooding_log"):
        create_table(
            name,
            key(NUMBER, "id"),
            required(sa.Text, "subject"),
            required(sa.LargeBinary, "change"),
        )
        create_index(name, "subject", "id")
    create_table("flag_subjects", key(NUMBER, "number"), key(sa.Text, "subject"), parent=CASE)
    create_table(
        "outgoing_incidents",
        key(sa.Text, "detector"),
        key(sa.Double, "updated_at"),
        key(sa.Text, "id"),
        required(sa.LargeBinary, "message"),
    )
    create_table(
        "delayed_incidents",
        key(sa.Text, "detector", "id"),
        required(sa.Text, "subject"),
        required(sa.Double, "due"),
    )
    create_table("changed_flags", key(NUMBER, "id"), required(NUMBER, "number"))
    now = int(time.time() * 1000)
    # A console may have read flags that the monitor had not reached.
    op.execute(
        f"INSERT INTO changed_flags SELECT {now * 1000} + number, number FROM cases "
        f"WHERE (reasons & 1) > 0 AND time > {now - 30 * 86_400_000}"
    )
