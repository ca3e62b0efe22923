"""The console's tables: who may sign in, and who changed what."""

from sqlalchemy import Column, ForeignKey, Table

from upstander.cases.columns import AnyText, Moment, Number, metadata

accounts = Table(
    "accounts",
    metadata,
    Column("name", AnyText, primary_key=True),
    Column("role", AnyText, nullable=False),
    Column("password_hash", AnyText),
    Column("oidc_subject", AnyText),
    Column("created_at", Moment, nullable=False),
    Column("signed_in_at", Moment),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", AnyText, primary_key=True),
    Column("account", ForeignKey(accounts.c.name, ondelete="CASCADE"), nullable=False, index=True),
    Column("started_at", Moment, nullable=False),
    Column("seen_at", Moment, nullable=False),
    Column("notice", AnyText),
)

sign_in_links = Table(
    "sign_in_links",
    metadata,
    Column("digest", AnyText, primary_key=True),
    Column("purpose", AnyText, nullable=False),
    Column("account", AnyText),
    Column("expires_at", Moment, nullable=False),
)

sign_in_attempts = Table(
    "sign_in_attempts",
    metadata,
    Column("id", Number, primary_key=True),
    Column("name_digest", AnyText, nullable=False, index=True),
    Column("address", AnyText, nullable=False, index=True),
    Column("at", Moment, nullable=False, index=True),
)

changes = Table(
    "changes",
    metadata,
    Column("id", Number, primary_key=True),
    Column("at", Moment, nullable=False),
    Column("by", AnyText, nullable=False),
    Column("action", AnyText, nullable=False),
    Column("detail", AnyText, nullable=False),
)
