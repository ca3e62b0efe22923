"""The cases' tables. A change here needs a new revision in `migrations/versions`.

Times are milliseconds since 1970. Ids and names that come from outside are stored as digests or
as labels, so none is too long for an index. `saving.py` derives `people`, `listings`, `waiting`,
`waiting_counts` and `totals` from `cases`.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    text,
)
from sqlalchemy.types import TypeEngine

from upstander.cases.columns import AnyText, Moment, Number, metadata
from upstander.measuring.bands import BandSums

_Type = type[TypeEngine[Any]] | TypeEngine[Any]


def _key(name: str, kind: _Type) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: _Type, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _case() -> Column[Any]:
    return Column(
        "number", Number, ForeignKey("cases.number", ondelete="CASCADE"), primary_key=True
    )


def _partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


# One row.
store = Table(
    "store",
    metadata,
    _key("prefix", Text),
    _required("brokers", Text),  # those that were last read from
    Column("gap_until", BigInteger),  # Kafka dropped earlier decisions before we had read them
    _required("reviewed_case_days", Double),
    Column("rewrite_by", BigInteger),  # see `rewriting.py`
)

offsets = Table(
    "offsets",
    metadata,
    _key("topic", Text),
    _key("partition", Integer),
    _required("next", BigInteger),
    # The last message read. If another is ever found in its place, the topic was made again.
    _required("last", BigInteger),
    _required("fingerprint", Text),
)

cases = Table(
    "cases",
    metadata,
    _key("number", Number),
    _required("id", Text, unique=True),
    _required("post", Text, index=True),
    _required("source", Text),
    _required("time", BigInteger),
    _required("record", Text),  # a `DecisionRecord`, which holds no text and no person
    Column("models", Text),  # of an audit: the live model's version and any shadow's
    Column("message", LargeBinary),  # as Kafka had it, until it is forgotten or expires
    _required("is_flag", Boolean),
    _required("forgotten", Boolean),
    Column("topic", Text),
    Column("partition", Integer),
    Column("offset", BigInteger),
    Column("verdict", Text),  # the `StoredVerdict` that stands
    Column("reviewed_at", BigInteger),
    Column("passed_by", AnyText),
    _partial_index("audits_by_time", "time", "models", where="models IS NOT NULL"),
    _partial_index("reviewed_by_time", "reviewed_at", "number", where="reviewed_at IS NOT NULL"),
    _partial_index(
        "unreviewed_by_offset", "topic", "partition", "offset", where="reviewed_at IS NULL"
    ),
)

verdicts = Table(
    "verdicts",
    metadata,
    _key("time", BigInteger),
    _key("partition", Integer),
    _key("offset", BigInteger),
    _key("names", Text),  # a case's id, or a post's digest
    _required("kind", Text),  # case or post
    _required("verdict", Text),
    Index(None, "names"),
    sqlite_with_rowid=False,
)

people = Table(
    "people",
    metadata,
    _key("name", Text),
    _key("role", Text),  # author, target or thread
    _key("time", BigInteger),
    _key("number", Number),
    sqlite_with_rowid=False,
)

# The cases that any list may show. An audit has no row here until it has a verdict.
listings = Table(
    "listings",
    metadata,
    _key("time", BigInteger),
    _key("number", Number),
    _required("outcome", Text),
    _required("reviewer", Text),
    _required("classes", Text),
    _required("language", Text),
    _required("community", Text),
    _required("words", Text),
    sqlite_with_rowid=False,
)

waiting = Table(
    "waiting",
    metadata,
    _key("number", Number),
    _required("lane", Integer),
    _required("rank", Double),
    _required("time", BigInteger),
    _required("classes", Text),
    _required("language", Text),
    _required("community", Text),
    # Each of these holds all that a filter reads, so that no search for a post leaves the index.
    Index("waiting_in_order", "lane", "rank", "number", "classes"),
    Index("waiting_by_language", "language", "lane", "rank", "number", "classes"),
    Index("waiting_by_community", "community", "lane", "rank", "number", "classes", "language"),
    Index("waiting_by_age", "lane", "time"),
)

waiting_counts = Table(
    "waiting_counts",
    metadata,
    _key("facet", Text),  # class, language, community, or "" for a whole lane
    _key("name", Text),
    _key("lane", Integer),
    _required("count", BigInteger),
    sqlite_with_rowid=False,
)

claims = Table(
    "claims",
    metadata,
    _case(),
    _required("holder", Text, index=True),
    _required("until", BigInteger),
)

skips = Table("skips", metadata, _case(), _key("holder", Text), _required("until", BigInteger))

# Whether a verdict that names a post was about this case's text, and not about an edit.
edit_checks = Table(
    "edit_checks", metadata, _case(), _key("verdict_time", BigInteger), _required("meant", Boolean)
)

notes = Table(
    "notes",
    metadata,
    Column("id", Number, primary_key=True),
    Column("number", ForeignKey(cases.c.number, ondelete="CASCADE"), nullable=False, index=True),
    _required("by", AnyText),
    _required("at", Moment),
    _required("text", AnyText),
)

incidents = Table(
    "incidents",
    metadata,
    _key("id", Text),
    _required("subject", Text),  # the target or the thread, as in `people`
    _required("role", Text),
    Column("severity", Integer),  # 0 is low; null unless it is open
    _required("flooding", Boolean),
    _required("opened_at", BigInteger),
    _required("updated_at", BigInteger, index=True),
    _required("message", Text),
    Index("incidents_worst_first", "severity", "updated_at"),
)

incident_posts = Table(
    "incident_posts",
    metadata,
    Column("incident", ForeignKey(incidents.c.id, ondelete="CASCADE"), primary_key=True),
    _key("post", Text),
    _key("source", Text),
    Index(None, "post"),
    sqlite_with_rowid=False,
)

erasures = Table("erasures", metadata, _key("name", Text), _required("at", Double))
erased_audits = Table("erased_audits", metadata, _key("id", Text))
cases_to_erase = Table("cases_to_erase", metadata, _case())  # if an erasure covers them

totals = Table(
    "totals",
    metadata,
    _key("grouping", Text),  # language, community, or "" for all posts
    _key("class_name", Text),
    _key("name", Text),
    _key("day", Integer),
    _key("model", Text),
    _key("band", Integer),
    *(_required(name, BigInteger) for name in BandSums._fields),
    sqlite_with_rowid=False,
)
