"""What a lead's page and `upstander users` do to accounts. Each change goes into the log."""

from dataclasses import dataclass

from upstander.cases.changes import record_change
from upstander.cases.database import Database
from upstander.web.console.access import accounts
from upstander.web.console.access.links import Purpose, new_link
from upstander.web.console.access.passwords import hash_password
from upstander.web.console.access.roles import Role


@dataclass(frozen=True)
class Manager:
    """Names are as `account_name` spells them."""

    database: Database
    by: str

    def add(self, name: str, role: Role, password: str | None = None) -> str | None:
        """Gives a link at which to choose a password, unless the person has another way in."""
        hashed = None if password is None else hash_password(password, name)
        needs_link = not (hashed or self.database.settings.oidc_issuer)
        with self.database.writing() as connection:
            accounts.add_account(connection, name, role, hashed)
            link = new_link(connection, Purpose.PASSWORD, name) if needs_link else None
        record_change(self.database, self.by, "Added an account", f"{name}, as a {role}")
        return link

    def reset(self, name: str) -> str:
        """Take every way in from an account, and give a link at which to choose a password."""
        with self.database.writing() as connection:
            accounts.set_password(connection, name, None)
            accounts.change_account(connection, name, oidc_subject=None)
            link = new_link(connection, Purpose.PASSWORD, name)
        record_change(self.database, self.by, "Reset an account", name)
        return link

    def set_role(self, name: str, role: Role) -> None:
        with self.database.writing() as connection:
            accounts.set_role(connection, name, role)
        record_change(self.database, self.by, "Changed a role", f"{name} is now a {role}")

    def remove(self, name: str) -> None:
        with self.database.writing() as connection:
            accounts.remove_account(connection, name)
        record_change(self.database, self.by, "Removed an account", name)
