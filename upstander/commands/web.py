"""The commands for HTTP: `serve`, `console` with its `users`, and `webhooks`."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.parameters import CONSOLE_PORT, Commands, ModelOption, PolicyOption
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, new_table, out

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.schemas.webhook_settings import Webhook
    from upstander.web.console.access.accounts import AccountManager

webhooks = Commands(name="webhooks", help="Check the webhooks, which `upstander monitor` sends.")
users = Commands(name="users", help="Manage the console's accounts.")

_Name = Annotated[str, typer.Argument(help="With single sign-on, the person's email address.")]


def serve(
    settings: "Settings",
    model: ModelOption = None,
    policy: PolicyOption = None,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs UPSTANDER_API_KEYS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Score posts over HTTP, until stopped. It also speaks Perspective's and OpenAI's APIs.

    It needs no services. With Redis, it follows the live model and policy as a worker does.
    """
    from upstander.web.api.app import run_api

    run_api(settings, model, policy, host, port)


def console(
    settings: "Settings",
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs UPSTANDER_CONSOLE_URL.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="0 takes any free port.")
    ] = CONSOLE_PORT,
) -> None:
    """Serve the moderators' web pages, until stopped.

    While there is no lead, it prints a one-time link that makes the first one.
    """
    from upstander.web.console.app import run_console

    run_console(settings, host, port, on_ready=_print_first_link)


def _print_first_link(link: str) -> None:
    out.print(f"To become the first lead, open this link. It works once.\n\n  {link}\n")


@users.command()
def add(
    settings: "Settings",
    name: _Name,
    role: Annotated[str, typer.Option(help="`moderator` or `lead`.")] = "moderator",
    password_stdin: Annotated[
        bool, typer.Option("--password-stdin", help="Read a password, and print no link.")
    ] = False,
) -> None:
    """Add an account, and print a one-time link at which its owner chooses a password."""
    from upstander.web.console.access.accounts import account_name, role_named

    name, chosen = account_name(name), role_named(role)
    password = sys.stdin.readline().rstrip("\r\n") if password_stdin else None
    with _manager(settings) as manager:
        link = manager.add(name, chosen, password)
        err.print(f"Added {name} as a {chosen}, in {manager.database.place}.")
    if link:
        _print_link(settings, link)


@users.command("list")
def list_accounts(settings: "Settings") -> None:
    """List the accounts."""
    from upstander.web.console.access.accounts import all_accounts

    with _manager(settings) as manager:
        accounts = all_accounts(manager.database)
    if not accounts:
        err.print(f"{manager.database.place} has no accounts; run `upstander users add NAME`.")
        return
    table = new_table("name", "role", "last signed in (UTC)", ruled=False)
    for account in accounts:
        last = f"{account.signed_in_at:%Y-%m-%d %H:%M}" if account.signed_in_at else "never"
        table.add_row(account.name, account.role.value, last)
    out.print(table)


@users.command()
def reset(settings: "Settings", name: _Name) -> None:
    """End an account's password and sessions, and print a link at which to choose another."""
    from upstander.web.console.access.accounts import account_name

    with _manager(settings) as manager:
        _print_link(settings, manager.reset(account_name(name)))


@users.command()
def remove(settings: "Settings", name: _Name) -> None:
    """Remove an account, and end its sessions. Its verdicts stay."""
    from upstander.web.console.access.accounts import account_name

    with _manager(settings) as manager:
        manager.remove(name := account_name(name))
    err.print(f"Removed {name}.")


@contextmanager
def _manager(settings: "Settings") -> Iterator["AccountManager"]:
    from upstander.cases.store import open_database
    from upstander.web.console.access.accounts import AccountManager

    with open_database(settings) as database:
        yield AccountManager(database, by="(command line)")


def _print_link(settings: "Settings", link: str) -> None:
    from upstander.web.console.access.credentials import LINK_DAYS

    err.print(f"Send them this link. It works once, within {LINK_DAYS} days.")
    if not settings.console_url:
        err.print(f"If the console's port is not {CONSOLE_PORT}, change it in the link.")
    out.print((settings.console_url or f"http://127.0.0.1:{CONSOLE_PORT}") + link)


@webhooks.command("test")
def send_test(
    settings: "Settings",
    name: Annotated[str | None, typer.Argument(help="One webhook. Defaults to all.")] = None,
) -> None:
    """Send a test message. It needs neither Kafka nor Redis."""
    from upstander.streamer.webhooks.events import trial_event
    from upstander.streamer.webhooks.receiver import Receiver

    failed = False
    for webhook_name, webhook in _chosen_webhooks(settings, name).items():
        with closing(Receiver(webhook)) as receiver:
            answer = receiver.send([trial_event()])
        out.print(f"{webhook_name}: {'delivered' if answer.accepted else 'failed'}, {answer}.")
        failed |= not answer.accepted
    raise typer.Exit(int(failed))


@webhooks.command("list")
def list_webhooks(settings: "Settings") -> None:
    """Show what each webhook is sent, and whether a monitor is sending it."""
    from upstander.streamer.webhooks.sender import has_sender

    for name, webhook in _chosen_webhooks(settings).items():
        state = "a monitor is sending it"
        if not has_sender(settings, name):
            state = "nothing is sending it; run `upstander monitor` with these settings"
        out.print(f"{name}: {webhook.summary}; {state}.")


def _chosen_webhooks(settings: "Settings", name: str | None = None) -> dict[str, "Webhook"]:
    known = settings.all_webhooks
    if not known:
        raise UpstanderError("No webhook is set; put a URL in UPSTANDER_WEBHOOK_URL.")
    if name and name not in known:
        raise UpstanderError(f"No webhook has that name; choose among {', '.join(known)}.")
    return {name: known[name]} if name else known
