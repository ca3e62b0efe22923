"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("oidc_subject", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("signed_in_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("name", name="accounts_key"),
    )
    op.create_table(
        "cases",
        sa.Column("number", NUMBER, autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("post", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("models", sa.Text(), nullable=True),
        sa.Column("message", sa.LargeBinary(), nullable=True),
        sa.Column("is_flag", sa.Boolean(), nullable=False),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=True),
        sa.Column("partition", sa.Integer(), nullable=True),
        sa.Column("offset", sa.BigInteger(), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("reviewed_at", sa.BigInteger(), nullable=True),
        sa.Column("passed_by", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("number", name="cases_key"),
        sa.UniqueConstraint("id", name="cases_unique_id"),
    )
    op.create_index(
        "audits_by_time",
        "cases",
        ["time", "models"],
        sqlite_where=sa.text("models IS NOT NULL"),
        postgresql_where=sa.text("models IS NOT NULL"),
    )
    op.create_index("cases_by_post", "cases", ["post"])
    op.create_index(
        "reviewed_by_time",
        "cases",
        ["reviewed_at", "number"],
        sqlite_where=sa.text("reviewed_at IS NOT NULL"),
        postgresql_where=sa.text("reviewed_at IS NOT NULL"),
    )
    op.create_index(
        "unreviewed_by_offset",
        "cases",
        ["topic", "partition", "offset"],
        sqlite_where=sa.text("reviewed_at IS NULL"),
        postgresql_where=sa.text("reviewed_at IS NULL"),
    )
    op.create_table(
        "changes",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="changes_key"),
    )
    op.create_table(
        "erased_audits",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="erased_audits_key"),
    )
    op.create_table(
        "erasures",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="erasures_key"),
    )
    op.create_table(
        "incidents",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("severity", sa.Integer(), nullable=True),
        sa.Column("flooding", sa.Boolean(), nullable=False),
        sa.Column("opened_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="incidents_key"),
    )
    op.create_index("incidents_by_updated_at", "incidents", ["updated_at"])
    op.create_index("incidents_worst_first", "incidents", ["severity", "updated_at"])
    op.create_table(
        "listings",
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("number", NUMBER, autoincrement=False, nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("classes", sa.Text(), nullable=False),
        sa.Column("language", sa.Text(), nullable=False),
        sa.Column("community", sa.Text(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("time", "number", name="listings_key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "offsets",
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("partition", sa.Integer(), nullable=False),
        sa.Column("next", sa.BigInteger(), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("topic", "partition", name="offsets_key"),
    )
    op.create_table(
        "people",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("number", NUMBER, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("name", "role", "time", "number", name="people_key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sign_in_attempts",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("name_digest", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="sign_in_attempts_key"),
    )
    op.create_index("sign_in_attempts_by_address", "sign_in_attempts", ["address"])
    op.create_index("sign_in_attempts_by_at", "sign_in_attempts", ["at"])
    op.create_index("sign_in_attempts_by_name_digest", "sign_in_attempts", ["name_digest"])
    op.create_table(
        "sign_in_links",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="sign_in_links_key"),
    )
    op.create_table(
        "store",
        sa.Column("prefix", sa.Text(), nullable=False),
        sa.Column("brokers", sa.Text(), nullable=False),
        sa.Column("gap_until", sa.BigInteger(), nullable=True),
        sa.Column("needs_vacuum", sa.Boolean(), nullable=False),
        sa.Column("reviewed_case_days", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("prefix", name="store_key"),
    )
    op.create_table(
        "totals",
        sa.Column("grouping", sa.Text(), nullable=False),
        sa.Column("class_name", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("band", sa.Integer(), nullable=False),
        sa.Column("posts", sa.BigInteger(), nullable=False),
        sa.Column("reviewed", sa.BigInteger(), nullable=False),
        sa.Column("abusive", sa.BigInteger(), nullable=False),
        sa.Column("audits", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("size_variance", sa.BigInteger(), nullable=False),
        sa.Column("reviewed_audits", sa.BigInteger(), nullable=False),
        sa.Column("abusive_audits", sa.BigInteger(), nullable=False),
        sa.Column("weight", sa.BigInteger(), nullable=False),
        sa.Column("abusive_weight", sa.BigInteger(), nullable=False),
        sa.Column("squared_weight", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint(
            "grouping", "class_name", "name", "day", "model", "band", name="totals_key"
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "verdicts",
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("partition", sa.Integer(), nullable=False),
        sa.Column("offset", sa.BigInteger(), nullable=False),
        sa.Column("names", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("time", "partition", "offset", "names", name="verdicts_key"),
        sqlite_with_rowid=False,
    )
    op.create_index("verdicts_by_names", "verdicts", ["names"])
    op.create_table(
        "waiting",
        sa.Column("number", NUMBER, autoincrement=False, nullable=False),
        sa.Column("lane", sa.Integer(), nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("classes", sa.Text(), nullable=False),
        sa.Column("language", sa.Text(), nullable=False),
        sa.Column("community", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="waiting_key"),
    )
    op.create_index("waiting_by_age", "waiting", ["lane", "time"])
    op.create_index(
        "waiting_by_community",
        "waiting",
        ["community", "lane", "rank", "number", "classes", "language"],
    )
    op.create_index(
        "waiting_by_language", "waiting", ["language", "lane", "rank", "number", "classes"]
    )
    op.create_index("waiting_in_order", "waiting", ["lane", "rank", "number", "classes"])
    op.create_table(
        "waiting_counts",
        sa.Column("facet", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("lane", sa.Integer(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("facet", "name", "lane", name="waiting_counts_key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "claims",
        sa.Column("number", NUMBER, nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["number"], ["cases.number"], name="claims_to_cases", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name="claims_key"),
    )
    op.create_index("claims_by_holder", "claims", ["holder"])
    op.create_table(
        "edit_checks",
        sa.Column("number", NUMBER, nullable=False),
        sa.Column("verdict_time", sa.BigInteger(), nullable=False),
        sa.Column("meant", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["number"], ["cases.number"], name="edit_checks_to_cases", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", "verdict_time", name="edit_checks_key"),
    )
    op.create_table(
        "incident_posts",
        sa.Column("incident", sa.Text(), nullable=False),
        sa.Column("post", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["incident"], ["incidents.id"], name="incident_posts_to_incidents", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("incident", "post", "source", name="incident_posts_key"),
        sqlite_with_rowid=False,
    )
    op.create_index("incident_posts_by_post", "incident_posts", ["post"])
    op.create_table(
        "notes",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("number", NUMBER, nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["number"], ["cases.number"], name="notes_to_cases", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="notes_key"),
    )
    op.create_index("notes_by_number", "notes", ["number"])
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("notice", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["account"], ["accounts.name"], name="sessions_to_accounts", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("digest", name="sessions_key"),
    )
    op.create_index("sessions_by_account", "sessions", ["account"])
    op.create_table(
        "skips",
        sa.Column("number", NUMBER, nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["number"], ["cases.number"], name="skips_to_cases", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", "holder", name="skips_key"),
    )
