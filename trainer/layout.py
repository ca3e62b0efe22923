"""A user's options for reading a file. Those left out are inferred, if that is unambiguous.

They are apart from `reader`, so that a command which is given no file need not import that.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """Column names match in any letter case. Lists may hold `q*` patterns and `q1..q22` ranges."""

    text: str | None = None
    id: str | None = None
    author: str | None = None
    target: str | None = None
    thread: str | None = None
    community: str | None = None
    time: str | None = None
    labels: tuple[str, ...] = ()
    benign: tuple[str, ...] = ()
    label_rule: str | None = None
    weight: str | None = None
    group: str | None = None
    features: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    day_first: bool | None = None

    @property
    def named(self) -> list[str]:
        """The columns that the user named, by which a header row can be recognised."""
        parts = self.text, self.id, self.author, self.target, self.thread, self.community, self.time
        given = [name for name in (*parts, self.group, *self.labels, *self.features) if name]
        return list(
            dict.fromkeys([*given, *(n.strip() for name in given for n in name.split(","))])
        )
