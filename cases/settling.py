"""Storing verdicts, and finding the one that stands for a case by `measuring.settling`'s rule."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

from msgspec.structs import replace
from sqlalchemy import Connection, select

from upstander.cases import tables
from upstander.cases.columns import label
from upstander.cases.statements import among, insert_rows
from upstander.cases.stored import VERDICT, StoredCase, StoredVerdict, load, plain_id
from upstander.measuring.incidents.records import digest
from upstander.measuring.joining import standing_verdict
from upstander.measuring.settling import PostHistory, Version
from upstander.streamer.monitor.messages import ReceivedVerdict

_Naming: TypeAlias = Mapping[str, Sequence[StoredVerdict]]


def add_verdicts(
    connection: Connection, verdicts: Sequence[ReceivedVerdict]
) -> tuple[set[str], set[str]]:
    """Return the ids of the cases that they name, and the digests of the posts."""
    named: dict[str, set[str]] = {"case": set(), "post": set()}
    rows = []
    for message, record in verdicts:
        kind = "case" if message.id else "post"
        key = plain_id(message.id) if message.id else digest(message.post_id or "")
        named[kind].add(key)
        record = record._replace(source=label(record.source))
        stored = VERDICT.dump_json(StoredVerdict(record, message.reviewer, bool(message.id)))
        place = {"time": record.time, "partition": record.partition, "offset": record.offset}
        rows.append(place | {"kind": kind, "names": key, "verdict": stored.decode()})
    insert_rows(connection, tables.verdicts, rows)
    return named["case"], named["post"]


def verdicts_naming(
    connection: Connection, kind: Literal["case", "post"], keys: Iterable[str]
) -> _Naming:
    """The verdicts on those of these cases or posts that have any."""
    columns, found = tables.verdicts.c, defaultdict(list)
    query = select(columns.names, columns.verdict).where(columns.kind == kind)
    for key, verdict in connection.execute(query.where(among(connection, columns.names, keys))):
        found[key].append(VERDICT.validate_json(verdict))
    return dict(found)


def settled(cases: Collection[StoredCase], by_id: _Naming, by_post: _Naming) -> list[StoredCase]:
    """Each case with the verdict that stands. All versions of a named post must be among them."""
    histories = _histories(cases, by_id, by_post)

    def with_verdict(case: StoredCase) -> StoredCase:
        given = histories.get(case.id)
        latest = given[-1] if given and standing_verdict(one.record for one in given) else None
        return case if latest == case.verdict else replace(case, verdict=latest)

    return list(map(with_verdict, cases))


def verdicts_on(connection: Connection, case: StoredCase) -> list[StoredVerdict]:
    """All that a case has had, withdrawals included, oldest first."""
    by_post = verdicts_naming(connection, "post", [case.post])
    versions = load(connection, tables.cases.c.post == case.post) if by_post else [case]
    by_id = verdicts_naming(connection, "case", [case.id])
    return _histories(versions, by_id, by_post).get(case.id, [])


def _histories(
    cases: Collection[StoredCase], by_id: _Naming, by_post: _Naming
) -> dict[str, list[StoredVerdict]]:
    posts: dict[str, PostHistory] = defaultdict(PostHistory)
    for case in cases:
        if case.post in by_post:
            version = Version(case.record.time, case.id, case.source)
            posts[case.post] = posts[case.post].with_version(version)
    given = defaultdict(list, {name: list(own) for name, own in by_id.items()})
    for post, history in posts.items():
        stored = {one.record: one for one in by_post[post]}
        for record in stored:
            history = history.with_verdict(record)
        for record, meant in history.outcomes().items():
            if isinstance(meant, Version):
                given[meant.id].append(stored[record])
    return {name: sorted(own, key=lambda one: one.record) for name, own in given.items()}
