"""An incident: a group of related posts that a moderator should see first."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from upstander.schemas.post import Instant

MAX_LISTED = 500

IncidentKind: TypeAlias = Literal["repeated_harassment", "pile_on", "anonymous_burst", "flooding"]
Severity: TypeAlias = Literal["low", "medium", "high"]


class Incident(BaseModel):
    """Sent when it opens and again as it changes. Alert on a new `id`; keep the latest message."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    format: Literal[1] = 1
    id: str
    kind: IncidentKind
    status: Literal["open", "dismissed", "superseded"] = Field(
        "open",
        description="Dismissed: too few of its flags still stand. Superseded: it joined another.",
    )
    severity: Severity
    mutual: bool = Field(False, description="The target has been insulting the author in return.")
    target: str | None
    thread: str | None = Field(description="Set where the posts name no target.")
    authors: list[str] = Field(description=f"The first {MAX_LISTED}, in order of appearance.")
    post_ids: list[str] = Field(description=f"The first {MAX_LISTED}, in order of time.")
    sources: list[str | None] = Field(
        [], description="The topic of each of `post_ids`. It may be empty."
    )
    posts: int = Field(description="How many posts it holds.")
    first_at: Instant
    last_at: Instant
    supersedes: list[str] = Field([], description="The incidents that it has absorbed.")
    opened_at: Instant = Field(description="When it was first found.")
    updated_at: Instant = Field(description="Of two messages with one id, the later one stands.")
