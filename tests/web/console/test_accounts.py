"""Passwords, one-time links, sessions, and a lead's page for accounts."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from harness.console import words
from upstander.cases.history import recent_changes
from upstander.cases.tables import accounts, sessions, sign_in_attempts, sign_in_links
from upstander.web.console.access import credentials
from upstander.web.console.access.accounts import AccountManager, Role, all_accounts
from upstander.web.console.access.credentials import Purpose, new_link

PASSWORD, NEW_PASSWORD = "seven crème brûlées", "another four words here"


@pytest.fixture
def console_settings(console_settings):
    return console_settings.model_copy(update={"console_proxies": ("127.0.0.1",)})


@pytest.fixture
def ana(console):
    AccountManager(console.store, "test").add("ana", Role.MODERATOR, PASSWORD)


def sign_in(console, name="ana", password=PASSWORD, address="192.0.2.1"):
    """The address is only claimed, in a proxy's header."""
    client = console.client(headers={"X-Forwarded-For": address})
    return client, client.submit("/sign-in", name=name, password=password)


def move_back(console, column, **length):
    with console.store.writing() as connection:
        earlier = datetime.now(UTC) - timedelta(**length)
        connection.execute(update(column.table).values({column: earlier}))


def link_on(page):
    return re.search(r'<input readonly value="([^"]+)"', page.text)[1]


def first_link(console):
    with console.store.writing() as connection:
        return new_link(connection, Purpose.FIRST_LEAD)


@pytest.mark.parametrize(
    ("name", "password"),
    [("ana", PASSWORD), (" ANA ", "seven cre\u0300me bru\u0302le\u0301es")],
)
def test_a_password_signs_in_however_it_is_typed(console, ana, name, password):
    assert sign_in(console, name, password)[0].is_signed_in


def test_a_wrong_password_does_not_tell_whether_the_account_exists(console, ana, moderator):
    tries = [("ana", "wrong"), ("ana", ""), ("nobody", PASSWORD), ("mo", ""), ("\0", "\0")]
    tried = [sign_in(console, *attempt) for attempt in tries]
    assert not any(client.is_signed_in for client, _ in tried)
    assert len({(page.status_code, words(page)) for _, page in tried}) == 1


def test_the_database_holds_no_password_cookie_or_link(console, ana):
    link = first_link(console)
    sign_in(console, name=NEW_PASSWORD)  # typed in the wrong box
    (cookie,) = sign_in(console)[0].cookies.values()
    with console.store.reading() as connection:
        tables = accounts, sessions, sign_in_links, sign_in_attempts
        stored = repr([connection.execute(select(table)).all() for table in tables])
    assert "$argon2id$" in stored
    for secret in PASSWORD, NEW_PASSWORD, cookie, link.partition("#")[2]:
        assert secret not in stored


def test_guesses_sent_together_are_limited_and_keep_no_owner_out(console, ana):
    with ThreadPoolExecutor(8) as threads:
        pages = threads.map(lambda guess: sign_in(console, password=guess)[1], "abcdefgh")
    assert sorted(page.status_code for page in pages) == [403] * 5 + [429] * 3
    assert "Try again in 15 minutes" in words(sign_in(console)[1])
    assert sign_in(console, address="192.0.2.2")[0].is_signed_in
    move_back(console, sign_in_attempts.c.at, minutes=15)
    assert sign_in(console)[0].is_signed_in


@pytest.mark.parametrize(
    ("limit", "varied"), [("FOR_NAME", "address"), ("AT_ADDRESS", "name")], ids=str
)
def test_guesses_are_limited_when_one_part_varies(console, ana, monkeypatch, limit, varied):
    monkeypatch.setattr(credentials, limit, 2)
    for value in "192.0.2.8", "192.0.2.9":
        assert sign_in(console, password="wrong", **{varied: value})[1].status_code == 403
    assert sign_in(console)[1].status_code == 429


def test_signing_in_gives_a_new_cookie_and_signing_out_ends_it(console, ana, stranger):
    stranger.get("/sign-in")
    before = dict(stranger.cookies)
    page = stranger.submit("/sign-in", name="ana", password=PASSWORD)
    assert "HttpOnly; Path=/; SameSite=lax" in page.history[0].headers["set-cookie"]
    assert not console.client(cookies=before).is_signed_in
    copy = console.client(cookies=dict(stranger.cookies))
    assert copy.is_signed_in
    stranger.submit("/sign-out")
    assert not copy.is_signed_in


@pytest.mark.parametrize(
    ("then", "path"),
    [("/incidents", "/incidents"), ("//localhost", "/review"), ("/%5Clocalhost", "/review")],
)
def test_signing_in_leads_only_to_the_consoles_own_pages(console, ana, stranger, then, path):
    form = {"csrf": stranger.csrf, "name": "ana", "password": PASSWORD}
    answer = stranger.post(f"/sign-in?then={then}", data=form, follow_redirects=False)
    assert answer.headers["location"] == path


@pytest.mark.parametrize(("column", "minutes"), [("seen_at", 60), ("started_at", 12 * 60)])
def test_a_session_ends_when_idle_or_old(console, moderator, column, minutes):
    move_back(console, sessions.c[column], minutes=minutes - 2)
    assert moderator.is_signed_in
    move_back(console, sessions.c[column], minutes=minutes)
    assert not moderator.is_signed_in


@pytest.mark.parametrize(
    ("headers", "is_use"), [({}, True), ({"Upstander-Background": "1"}, False)]
)
def test_a_page_that_refreshes_itself_keeps_no_session_going(console, moderator, headers, is_use):
    move_back(console, sessions.c.seen_at, minutes=30)
    moderator.get("/review", headers=headers)
    with console.store.reading() as connection:
        idle = datetime.now(UTC) - connection.scalar(select(sessions.c.seen_at))
    assert (idle < timedelta(minutes=30)) == is_use


def test_the_first_link_makes_one_lead_and_no_more(console, stranger):
    used, spare = first_link(console), first_link(console)
    assert "There is no lead yet" in words(stranger.get("/"))
    for weak in "short", "aaaaaaaaaaaaaaaa", "Lena@example.org":
        page = stranger.submit("/welcome", code=used, name="lena@example.org", password=weak)
        assert page.status_code == 400
    stranger.submit("/welcome", code=used, name="Lena", password=PASSWORD)
    assert stranger.get("/accounts").url.path == "/accounts"
    for code in used, spare, "":
        page = console.client().submit("/welcome", code=code, name="eve", password=PASSWORD)
        assert page.status_code == 403
    assert [user.name for user in all_accounts(console.store)] == ["lena"]


def test_a_link_serves_one_purpose_once_and_not_for_long(console, lead, stranger):
    link = link_on(lead.submit("/accounts", action="add", name="Ana", role="moderator"))
    for path in "/welcome", "/demo":
        assert stranger.submit(path, code=link, name="eve", password=PASSWORD).status_code == 403
    assert "sign in as ana" in words(
        stranger.submit("/choose-password", code=link, password=PASSWORD)
    )
    assert stranger.get("/accounts").status_code == 403
    again = console.client().submit("/choose-password", code=link, password=NEW_PASSWORD)
    assert "has been used" in words(again)

    link = link_on(lead.submit("/accounts", action="reset", name="ana"))
    move_back(console, sign_in_links.c.expires_at, seconds=1)
    assert stranger.submit("/choose-password", code=link, password=PASSWORD).status_code == 403


def test_a_new_password_needs_the_old_one_and_ends_other_sessions(console, ana):
    (here, _), (elsewhere, _) = sign_in(console), sign_in(console)
    assert here.submit("/account", current="wrong", password=NEW_PASSWORD).status_code == 403
    assert elsewhere.is_signed_in
    here.submit("/account", current=PASSWORD, password=NEW_PASSWORD)
    assert (here.is_signed_in, elsewhere.is_signed_in) == (True, False)
    assert not sign_in(console)[0].is_signed_in
    assert sign_in(console, password=NEW_PASSWORD)[0].is_signed_in


@pytest.mark.parametrize("action", ["reset", "remove"])
def test_a_lead_can_end_every_way_into_an_account(console, ana, lead, stranger, action):
    client, _ = sign_in(console)
    with console.store.writing() as connection:
        link = new_link(connection, Purpose.PASSWORD, "ana")
    lead.submit("/accounts", action=action, name="ana")
    lead.submit("/accounts", action="add", name="ana", role="lead")  # a newcomer of that name
    assert not client.is_signed_in
    assert not sign_in(console)[0].is_signed_in
    assert stranger.submit("/choose-password", code=link, password=PASSWORD).status_code == 403


def test_a_new_role_applies_at_once_and_is_logged(console, lead, moderator):
    for role, status in ("lead", 200), ("moderator", 403):
        lead.submit("/accounts", action="role", name="mo", role=role)
        assert moderator.get("/accounts").status_code == status
    last = recent_changes(console.store)[0]
    assert (last.by, last.detail) == ("lena", "mo is now a moderator")


@pytest.mark.parametrize(
    ("action", "name", "role", "said"),
    [
        ("remove", "Lena", "", "Only another lead"),
        ("role", "lena", "moderator", "Only another lead"),
        ("add", "LENA", "lead", "already an account"),
        ("add", "eve", "stranger", "A role is"),
        ("add", "<b>eve</b>", "lead", "A name has"),
        ("add", "=1+1", "lead", "A name has"),
        ("add", "", "lead", "A name has"),
        ("reset", "nobody", "", "no account of that name"),
    ],
)
def test_a_bad_change_to_accounts_says_why(console, lead, action, name, role, said):
    assert said in words(lead.submit("/accounts", action=action, name=name, role=role))
    assert [(user.name, user.role) for user in all_accounts(console.store)] == [("lena", Role.LEAD)]


def test_names_may_be_in_any_script(console, lead):
    names = ["प्रिया", "李明", "ليلى", "d'arcy o’neil", "ana+mod@example.org"]
    for name in names:
        assert lead.submit("/accounts", action="add", name=name, role="moderator").is_success
    assert len(all_accounts(console.store)) == len(names) + 1
