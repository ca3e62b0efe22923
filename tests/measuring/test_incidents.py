import random
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.decisions import OneClassBatch
from upstander.measuring.incidents.episodes import PostSeries
from upstander.measuring.incidents.records import FLAG_RETENTION, PostRecord, Subject
from upstander.measuring.incidents.rules import flag_rules
from upstander.measuring.incidents.state import SubjectState
from upstander.measuring.incidents.tracker import IncidentFinder, IncidentTracker
from upstander.schemas.post import Post
from upstander.schemas.settings import DAY, HOUR, IncidentSettings

NOW = 1_800_000_000.0
VICTIM = Subject("victim")


def flag(at, author="bully", to=VICTIM, **fields):
    name = f"{author}>{to.target}@{at}"
    return to, PostRecord(at, name, name, author, NOW)._replace(**fields)


class TrackedStream:
    """A tracker that is fed in steps, with the latest message of each incident."""

    def __init__(self):
        self.states, self.latest, self.now = defaultdict(SubjectState), {}, NOW

    def step(self, change):
        rules = flag_rules(IncidentSettings())
        tracker = IncidentTracker(lambda _: self.states, rules, FLAG_RETENTION, self.now)
        change(tracker)
        sent = tracker.changed_incidents()
        self.latest |= {incident.id: incident for incident in sent}
        return sent

    def add(self, *flags):
        new_posts = defaultdict(list)
        for subject, record in flags:
            new_posts[subject].append(record)
        return self.step(lambda tracker: tracker.add(new_posts))

    def overturn(self, flagged, overturned=True):
        subject, record = flagged
        statuses = [(subject.key, record.id, overturned)]
        return self.step(lambda tracker: tracker.set_overturned(statuses))

    def open(self):
        unordered = {"id", "supersedes", "opened_at", "updated_at"}
        found = (incident for incident in self.latest.values() if incident.status == "open")
        return sorted(incident.model_dump_json(exclude=unordered) for incident in found)


@pytest.fixture
def stream():
    return TrackedStream()


def test_it_opens_once_and_keeps_its_id_as_it_grows_either_way(stream):
    assert stream.add(flag(7 * DAY), flag(8 * DAY)) == []
    (opened,) = stream.add(flag(9 * DAY))
    assert (opened.kind, opened.authors, opened.posts) == ("repeated_harassment", ["bully"], 3)
    assert (opened.severity, opened.mutual, opened.target) == ("medium", False, "victim")
    assert stream.add(flag(9 * DAY)) == []

    (grown,) = stream.add(flag(6 * DAY), flag(10 * DAY, threat=True))
    assert (grown.id, grown.opened_at, grown.severity) == (opened.id, opened.opened_at, "high")
    assert (grown.first_at.timestamp(), grown.last_at.timestamp()) == (6 * DAY, 10 * DAY)
    assert grown.updated_at > opened.updated_at


def test_posts_too_far_apart_and_edits_of_one_post_open_nothing(stream):
    assert stream.add(*(flag(n * 4 * DAY) for n in range(5))) == []
    assert stream.add(*(flag(0, "editor", id=f"edit {n}") for n in range(5))) == []


def test_a_pile_on_counts_people(stream):
    assert stream.add(*(flag(n, f"a{n % 3}") for n in range(6))) == []
    (pile_on,) = stream.add(flag(9, "fourth", confident=False))
    assert (pile_on.kind, len(pile_on.authors), pile_on.posts) == ("pile_on", 4, 7)


def test_a_pile_on_in_a_thread_needs_confident_flags_and_three_times_as_many(stream):
    thread = Subject(None, "match")
    assert (
        stream.add(*(flag(n + 0.5, f"borderline {n}", thread, confident=False) for n in range(5)))
        == []
    )
    assert stream.add(*(flag(n, f"a{n}", thread) for n in range(11))) == []
    (pile_on,) = stream.add(flag(11, "a11", thread))
    assert (pile_on.kind, pile_on.thread, pile_on.posts) == ("pile_on", "match", 17)


def test_a_popular_account_needs_more_than_its_usual_crowd(stream):
    stream.add(*(flag(n * HOUR, f"a{n}") for n in range(4 * 24)))
    assert stream.add(*(flag(n * HOUR, f"a{n}") for n in range(4 * 24, 5 * 24))) == []
    (attack,) = stream.add(*(flag(5 * DAY + n, f"b{n}") for n in range(20)))
    assert attack.kind == "pile_on"
    assert attack.first_at.timestamp() > 4.4 * DAY


def test_posts_with_no_author_are_neither_one_person_nor_many(stream):
    (burst,) = stream.add(*(flag(n, None) for n in range(20)))
    assert (burst.kind, burst.authors, burst.posts) == ("anonymous_burst", [], 20)


def test_trading_insults_is_mutual_and_one_retort_is_not(stream):
    stream.add(*(flag(n) for n in range(4)))
    assert stream.add(flag(5, "victim", Subject("bully"))) == []
    (mutual,) = stream.add(retort := flag(6, "victim", Subject("bully")))
    assert (mutual.authors, mutual.mutual, mutual.severity) == (["bully"], True, "low")
    assert [incident.mutual for incident in stream.overturn(retort)] == [False]


def test_an_overturned_flag_leaves_and_a_later_verdict_brings_it_back(stream):
    flags = [flag(n) for n in range(4)]
    (opened,) = stream.add(*flags)
    assert [
        (incident.id, incident.posts, incident.status) for incident in stream.overturn(flags[0])
    ] == [(opened.id, 3, "open")]
    (dismissed,) = stream.overturn(flags[1])
    assert (dismissed.status, dismissed.post_ids) == ("dismissed", opened.post_ids[2:])
    assert stream.overturn(flags[1]) == []
    (again,) = stream.overturn(flags[1], False)
    assert (again.id, again.status, again.posts) == (opened.id, "open", 3)


def test_a_post_edited_after_it_was_cleared_counts_again(stream):
    flags = [flag(n) for n in range(3)]
    stream.add(*flags)
    stream.overturn(flags[0])
    assert [incident.status for incident in stream.add(flag(0, id="edit", seen_at=NOW + 90))] == [
        "open"
    ]


def test_a_late_post_joins_two_incidents_under_the_earlier_id(stream):
    (later,) = stream.add(*(flag(10 * DAY + n) for n in range(3)))
    (earlier,) = stream.add(*(flag(n) for n in range(3)))
    joined, absorbed = stream.add(bridge := flag(5 * DAY))
    assert (joined.id, joined.supersedes, joined.posts) == (earlier.id, [later.id], 7)
    assert (absorbed.id, absorbed.status) == (later.id, "superseded")

    parted = {
        (incident.id, incident.status, incident.posts, *incident.supersedes)
        for incident in stream.overturn(bridge)
    }
    assert parted == {(earlier.id, "open", 3), (later.id, "open", 3)}


def test_old_posts_expire_without_sending_a_message(stream):
    stream.add(*(flag(n) for n in range(3)))
    stream.now += FLAG_RETENTION.seconds + 1
    assert stream.add(flag(40 * DAY, seen_at=stream.now)) == []
    (state,) = (state for state in stream.states.values() if state.posts)
    assert (len(state.posts), state.incidents) == (1, {})


def test_a_busy_subject_s_state_is_bounded_and_is_the_same_in_any_order(monkeypatch):
    monkeypatch.setattr("upstander.measuring.incidents.state.MAX_KEPT", 1_000)
    flags = [flag(n * 7, "loud" if n % 2 else f"a{n}") for n in range(6_000)]
    kept = []
    for order in (flags, flags[::-1], flags[::3] + flags[1::3] + flags[2::3]):
        stream = TrackedStream()
        for start in range(0, len(order), 500):
            stream.add(*order[start : start + 500])
        kept.append(stream.states[VICTIM.key].posts)
    assert 800 <= len(kept[0]) <= 1_000
    assert kept[0] == kept[1] == kept[2]


def test_flags_dated_in_the_future_take_no_room_from_the_present(stream, monkeypatch):
    monkeypatch.setattr("upstander.measuring.incidents.state.MAX_KEPT", 100)
    monkeypatch.setattr("upstander.measuring.incidents.state.MAX_POSTDATED", 300)
    stream.add(*(flag(NOW + 400 * DAY + n * DAY, f"a{n}") for n in range(500)))
    assert len(stream.states[VICTIM.key].posts) == 300
    assert [incident.posts for incident in stream.add(*(flag(NOW - n) for n in range(3)))] == [3]


def test_a_crowd_cannot_fill_the_coming_days_or_set_what_is_usual_in_them(stream):
    coming = [NOW + DAY + n * HOUR for n in range(5 * 24)] + [NOW + 6 * DAY] * 200
    stream.add(*(flag(at, f"a{n}") for n, at in enumerate(coming)))
    stream.now = later = NOW + 6 * DAY + 60
    attack = [flag(later - n, f"b{n}", seen_at=later) for n in range(4)]
    assert any("b0" in incident.post_ids[-1] for incident in stream.add(*attack))


def test_a_cutoff_that_the_released_monitor_left_in_the_future_is_lifted(stream):
    stream.states[VICTIM.key].cutoff = NOW + 400 * DAY
    assert len(stream.add(*(flag(NOW - n) for n in range(3)))) == 1


def test_a_released_flag_and_its_edit_are_one_post(stream):
    edit = flag(0, id="edit", source="chat")
    assert stream.add(flag(0), edit, flag(1, source="chat")) == []


def test_a_file_s_incidents_follow_the_decisions_and_not_the_scores():
    posts = [Post(text="", id=str(n), author="bully", target="victim") for n in range(4)]
    by_score = OneClassBatch.of([0.1, 0.1, 0.1, 0.9], name="threat")
    finder = IncidentFinder(IncidentSettings())
    finder.add(posts, replace(by_score, over=np.logical_not(by_score.over)))
    (incident,) = finder.incidents()
    assert (incident.post_ids, incident.severity) == (["0", "1", "2"], "high")


people = st.sampled_from(["a", "b", "c", "d", "e", "f", None])
times = st.integers(0, 12).map(lambda n: n * HOUR) | st.integers(0, 12).map(lambda n: n * 2 * DAY)
subjects = st.sampled_from([Subject("a"), Subject("b"), Subject(None, "thread")])
flags = st.builds(flag, times, people, subjects, confident=st.booleans()).filter(
    lambda pair: pair[0].target != pair[1].author
)


@given(st.lists(flags, min_size=25, max_size=70), st.data())
def test_order_repeats_and_batching_change_nothing(flags, data):
    overturned = data.draw(st.lists(st.sampled_from(flags), max_size=5))
    at_once, piecemeal = TrackedStream(), TrackedStream()
    at_once.add(*flags)
    for fallen in overturned:
        at_once.overturn(fallen)
    for fallen in data.draw(st.permutations(flags + flags[:5])):
        piecemeal.add(fallen)
        if fallen in overturned:
            piecemeal.overturn(fallen)
    assert piecemeal.open() == at_once.open()


def episodes_by_definition(rule, subject, posts):
    """Every window is counted from nothing."""
    crowd = not rule.about_one_author
    posts = sorted(post for post in posts if post.confident or subject.target or not crowd)

    def count(members):
        return len(set(map(rule.counted, members)))

    runs = []
    for place, last in enumerate(posts):
        window = [post for post in posts[: place + 1] if last.at - post.at <= rule.seconds]
        number = window[0].at // rule.seconds
        before = [
            count(post for post in posts if post.at // rule.seconds == number - back)
            for back in range(1, 13)
        ]
        if count(window) >= rule.limit_for(subject) + 2 * crowd * sorted(before)[-4]:
            if runs and window[0].at - runs[-1][1].at <= rule.seconds:
                runs[-1] = runs[-1][0], last
            else:
                runs.append((window[0], last))
    return runs


@pytest.mark.parametrize("subject", [VICTIM, Subject(None, "thread")])
@pytest.mark.parametrize("rule", flag_rules(IncidentSettings(pile_on_authors=2, anonymous_posts=2)))
def test_a_series_that_is_kept_up_to_date_finds_what_a_count_from_nothing_does(rule, subject):
    draw, series, posts, seen = random.Random(0), PostSeries(rule, subject, None, ()), [], set()
    for step in range(200):
        if posts and draw.random() < 0.25:
            series.remove(posts.pop(draw.choice([0, -1, draw.randrange(len(posts))])))
        else:
            burst = draw.choice([step // 20, step // 20, step // 20, draw.randrange(10)])
            at = (burst * 1.75 + draw.randrange(4) / 4) * rule.seconds
            author, confident = f"a{draw.randrange(12)}", draw.random() < 0.9
            posts.append(flag(at, author, id=str(step), confident=confident)[1])
            series.add(posts[-1])
        if draw.random() < 0.7:
            found = series.episodes()
            assert found == episodes_by_definition(rule, subject, posts)
            seen.update(found)
    assert len(seen) > 1
