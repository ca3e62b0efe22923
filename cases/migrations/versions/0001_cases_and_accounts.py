"""The first tables."""

from sqlalchemy import BigInteger, Boolean, Double, Integer, LargeBinary, Text

from upstander.cases.migrations.ddl import (
    BAND_SUMS,
    CASE,
    NUMBER,
    create_index,
    create_table,
    key,
    optional,
    required,
)

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_cases()
    _create_queue()
    _create_console()


def _create_cases() -> None:
    create_table(
        "store",
        key(Text, "prefix"),
        required(Text, "brokers"),
        optional(BigInteger, "gap_until"),
        required(Boolean, "needs_vacuum"),
        required(Double, "reviewed_case_days"),
    )
    create_table(
        "offsets",
        key(Text, "topic"),
        key(Integer, "partition"),
        required(BigInteger, "next", "last"),
        required(Text, "fingerprint"),
    )
    create_table(
        "cases",
        key(NUMBER, "number"),
        required(Text, "id", "post", "source"),
        required(BigInteger, "time"),
        required(Text, "record"),
        optional(Text, "models"),
        optional(LargeBinary, "message"),
        required(Boolean, "is_flag", "forgotten"),
        optional(Text, "topic"),
        optional(Integer, "partition"),
        optional(BigInteger, "offset"),
        optional(Text, "verdict"),
        optional(BigInteger, "reviewed_at"),
        optional(Text, "passed_by"),
        unique="id",
    )
    create_index("cases", "post")
    create_index("cases", "time", "models", name="audits_by_time", where="models IS NOT NULL")
    reviewed, unreviewed = "reviewed_at IS NOT NULL", "reviewed_at IS NULL"
    create_index("cases", "reviewed_at", "number", name="reviewed_by_time", where=reviewed)
    create_index(
        "cases", "topic", "partition", "offset", name="unreviewed_by_offset", where=unreviewed
    )
    create_table(
        "verdicts",
        key(BigInteger, "time"),
        key(Integer, "partition"),
        key(BigInteger, "offset"),
        key(Text, "names"),
        required(Text, "kind", "verdict"),
        rowid=False,
    )
    create_index("verdicts", "names")
    create_table(
        "edit_checks",
        key(NUMBER, "number"),
        key(BigInteger, "verdict_time"),
        required(Boolean, "meant"),
        parent=CASE,
    )
    create_table(
        "people",
        key(Text, "name", "role"),
        key(BigInteger, "time"),
        key(NUMBER, "number"),
        rowid=False,
    )
    create_table(
        "listings",
        key(BigInteger, "time"),
        key(NUMBER, "number"),
        required(Text, "outcome", "reviewer", "classes", "language", "community", "words"),
        rowid=False,
    )
    create_table(
        "totals",
        key(Text, "grouping", "class_name", "name"),
        key(Integer, "day"),
        key(Text, "model"),
        key(Integer, "band"),
        required(BigInteger, *BAND_SUMS),
        rowid=False,
    )
    create_table(
        "incidents",
        key(Text, "id"),
        required(Text, "subject", "role"),
        optional(Integer, "severity"),
        required(Boolean, "flooding"),
        required(BigInteger, "opened_at", "updated_at"),
        required(Text, "message"),
    )
    create_index("incidents", "updated_at")
    create_index("incidents", "severity", "updated_at", name="incidents_worst_first")
    incident = "incident", "incidents.id"
    create_table(
        "incident_posts", key(Text, "incident", "post", "source"), parent=incident, rowid=False
    )
    create_index("incident_posts", "post")
    create_table("erasures", key(Text, "name"), required(Double, "at"))
    create_table("erased_audits", key(Text, "id"))


def _create_queue() -> None:
    create_table(
        "waiting",
        key(NUMBER, "number"),
        required(Integer, "lane"),
        required(Double, "rank"),
        required(BigInteger, "time"),
        required(Text, "classes", "language", "community"),
    )
    in_order = "lane", "rank", "number", "classes"
    create_index("waiting", *in_order, name="waiting_in_order")
    create_index("waiting", "language", *in_order, name="waiting_by_language")
    create_index("waiting", "community", *in_order, "language", name="waiting_by_community")
    create_index("waiting", "lane", "time", name="waiting_by_age")
    create_table(
        "waiting_counts",
        key(Text, "facet", "name"),
        key(Integer, "lane"),
        required(BigInteger, "count"),
        rowid=False,
    )
    create_table(
        "claims",
        key(NUMBER, "number"),
        required(Text, "holder"),
        required(BigInteger, "until"),
        parent=CASE,
    )
    create_index("claims", "holder")
    create_table(
        "skips",
        key(NUMBER, "number"),
        key(Text, "holder"),
        required(BigInteger, "until"),
        parent=CASE,
    )
    create_table(
        "notes",
        key(NUMBER, "id", numbered=True),
        required(NUMBER, "number"),
        required(Text, "by"),
        required(BigInteger, "at"),
        required(Text, "text"),
        parent=CASE,
    )
    create_index("notes", "number")


def _create_console() -> None:
    create_table(
        "accounts",
        key(Text, "name"),
        required(Text, "role"),
        optional(Text, "password_hash", "oidc_subject"),
        required(BigInteger, "created_at"),
        optional(BigInteger, "signed_in_at"),
    )
    create_table(
        "sessions",
        key(Text, "digest"),
        required(Text, "account"),
        required(BigInteger, "started_at", "seen_at"),
        optional(Text, "notice"),
        parent=("account", "accounts.name"),
    )
    create_index("sessions", "account")
    create_table(
        "sign_in_links",
        key(Text, "digest"),
        required(Text, "purpose"),
        optional(Text, "account"),
        required(BigInteger, "expires_at"),
    )
    create_table(
        "sign_in_attempts",
        key(NUMBER, "id", numbered=True),
        required(Text, "name_digest", "address"),
        required(BigInteger, "at"),
    )
    for column in ("address", "at", "name_digest"):
        create_index("sign_in_attempts", column)
    create_table(
        "changes",
        key(NUMBER, "id", numbered=True),
        required(BigInteger, "at"),
        required(Text, "by", "action", "detail"),
    )
