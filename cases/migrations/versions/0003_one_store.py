"""Cases gain reasons and events, and the monitor's state moves here from Redis."""

import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_Columns = Mapping[str, Any]  # types, by name
_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_SUMS = (
    "posts reviewed abusive audits size size_variance reviewed_audits abusive_audits weight "
    "abusive_weight squared_weight"
)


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
    bucket = {"width": sa.Integer(), "start": sa.BigInteger()}
    band = {"model": sa.Text(), "class_name": sa.Text(), "band": sa.Integer()}
    sums = dict.fromkeys(_SUMS.split(), sa.BigInteger())
    _create("recent_totals", bucket | band, sums, sqlite_with_rowid=False)


def _add_reasons() -> None:
    op.add_column("cases", sa.Column("reasons", sa.Integer(), nullable=False, server_default="0"))
    op.execute(
        "UPDATE cases SET reasons = CASE WHEN models IS NULL THEN 1 WHEN is_flag THEN 3 ELSE 2 END"
    )
    op.drop_index("audits_by_time", "cases")
    op.drop_column("cases", "models")
    op.drop_column("cases", "is_flag")
    audit = sa.text("(reasons & 2) > 0")
    op.create_index("audits_by_time", "cases", ["time"], sqlite_where=audit, postgresql_where=audit)


def _turn_notes_into_events() -> None:
    texts = dict.fromkeys(("kind", "by", "text"), sa.Text())
    values = {"number": _NUMBER, "at": sa.BigInteger(), **texts}
    _create("events", {"id": _NUMBER}, values, _of_a_case("events"), numbered=True)
    op.create_index("events_by_number", "events", ["number"])
    op.execute(
        'INSERT INTO events (number, kind, "by", at, text) '
        """SELECT number, 'noted', "by", at, text FROM notes ORDER BY id"""
    )
    op.drop_table("notes")


def _add_incident_state() -> None:
    text, detector = sa.Text(), {"detector": sa.Text()}
    for name in ("flag_log", "flooding_log"):
        _create(name, {"id": _NUMBER}, {"subject": text, "change": sa.LargeBinary()})
        op.create_index(f"{name}_by_subject_id", name, ["subject", "id"])
    _create("flag_subjects", {"number": _NUMBER, "subject": text}, {}, _of_a_case("flag_subjects"))
    message = {"message": sa.LargeBinary()}
    _create("outgoing_incidents", detector | {"updated_at": sa.Double(), "id": text}, message)
    _create("delayed_incidents", detector | {"id": text}, {"subject": text, "due": sa.Double()})
    _create("changed_flags", {"id": _NUMBER}, {"number": _NUMBER})
    now = int(time.time() * 1000)
    # A console may have read flags that the monitor had not reached.
    op.execute(
        f"INSERT INTO changed_flags SELECT {now * 1000} + number, number FROM cases "
        f"WHERE (reasons & 1) > 0 AND time > {now - 30 * 86_400_000}"
    )


def _of_a_case(table: str) -> sa.ForeignKeyConstraint:
    name = f"{table}_to_cases"
    return sa.ForeignKeyConstraint(["number"], ["cases.number"], name, ondelete="CASCADE")


def _create(
    table: str, keys: _Columns, values: _Columns, *constraints: sa.Constraint, **options: Any
) -> None:
    numbered, kinds = options.pop("numbered", False), {**keys, **values}
    columns = (
        sa.Column(name, kind, nullable=False, autoincrement=numbered and name in keys)
        for name, kind in kinds.items()
    )
    primary_key = sa.PrimaryKeyConstraint(*keys, name=f"{table}_key")
    op.create_table(table, *columns, primary_key, *constraints, **options)
