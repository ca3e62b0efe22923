import pytest
from pydantic import ValidationError

from harness.console import words
from harness.oidc import CLIENT_SECRET, new_key, running_provider
from upstander.schemas.settings import Settings
from upstander.web.console.access.accounts import AccountManager, Role

ANA = {"sub": "1", "email": "Ana@example.org", "email_verified": True}


@pytest.fixture
def provider():
    with running_provider() as provider:
        provider.claims = ANA
        yield provider


@pytest.fixture
def console_settings(console_settings, provider):
    return Settings(database=console_settings.database, **provider.settings)


@pytest.fixture
def manager(console):
    manager = AccountManager(console.store, "test")
    assert manager.add("ana@example.org", Role.MODERATOR) is None  # so no link, and no password
    return manager


def gets_in(console):
    client = console.client()
    client.get("/sign-in/oidc")
    return client.is_signed_in


def test_single_sign_on_lets_in_a_person_who_has_an_account(manager, stranger):
    assert "Use single sign-on" in words(stranger.get("/"))
    assert stranger.get("/sign-in/oidc").url.path == "/review"
    assert "ana@example.org , a moderator" in words(stranger.get("/account"))


def test_a_token_that_is_wrong_in_any_way_lets_nobody_in(console, provider, manager, caplog):
    for wrong in (
        {"email": "eve@example.org"},
        {"email": "\uff41na@example.org"},
        {"email_verified": False},
        {"email_verified": "false"},
        {"iss": "http://127.0.0.1/another"},
        {"aud": "another-client"},
        {"aud": "another-client", "azp": "another-client"},
        {"nonce": "another"},
        {"exp": 1},
    ):
        provider.claims = ANA | wrong
        assert not gets_in(console), wrong
    provider.claims, provider.signing_key = ANA, new_key()
    assert not gets_in(console)
    provider.signing_key = provider.key
    assert gets_in(console)
    assert CLIENT_SECRET not in caplog.text


def test_a_name_that_the_token_lacks_is_asked_for(console, provider, manager):
    provider.claims, provider.userinfo = {"sub": "1"}, ANA | {"sub": "2"}
    assert not gets_in(console)
    provider.userinfo = ANA
    assert gets_in(console)


def test_a_newcomer_with_an_old_address_needs_a_reset(console, provider, manager):
    assert gets_in(console)
    provider.claims = ANA | {"sub": "2"}
    assert not gets_in(console)
    manager.reset("ana@example.org")
    assert gets_in(console)


def test_a_sign_in_ends_only_in_the_browser_that_began_it(console, manager):
    began, bystander = (console.client(follow_redirects=False) for _ in range(2))
    callback = began.get(began.get("/sign-in/oidc").headers["location"]).headers["location"]
    bystander.get("/sign-in/oidc")
    assert bystander.get(callback).status_code == 403
    began.get(callback)
    assert (began.is_signed_in, bystander.is_signed_in) == (True, False)


def test_a_provider_that_fails_is_named_as_the_cause(provider, stranger):
    provider.discovery = dict
    assert "Single sign-on failed. Try again" in words(stranger.get("/sign-in/oidc"))


def test_a_provider_needs_tls_and_all_three_settings(provider):
    with pytest.raises(ValidationError, match="must start with https"):
        Settings(**provider.settings | {"oidc_issuer": "http://login.example.org"})
    with pytest.raises(ValidationError, match="need each other"):
        Settings(oidc_issuer=provider.issuer)
