"""When posts make an incident."""

from pydantic import BaseModel, Field

from upstander.schemas.feed import CommaList

HOUR, DAY = 3_600, 86_400


class IncidentSettings(BaseModel):
    repeated_posts: int = Field(
        3, ge=2, le=50, description="Repeated harassment: this many flags from one author."
    )
    repeated_seconds: float = Field(
        7 * DAY, ge=1, le=14 * DAY, description="The time window for repeated harassment."
    )
    pile_on_authors: int = Field(
        4, ge=2, le=60, description="A pile-on: flags from this many authors."
    )
    pile_on_seconds: float = Field(
        12 * HOUR, ge=1, le=DAY, description="The time window for a pile-on."
    )
    anonymous_posts: int = Field(
        3, ge=2, le=60, description="An anonymous burst: this many flags with no author."
    )
    anonymous_seconds: float = Field(
        DAY, ge=1, le=DAY, description="The time window for an anonymous burst."
    )
    flooding_posts: int = Field(
        10, ge=2, le=25, description="Flooding: this many posts of any kind from one author."
    )
    flooding_seconds: float = Field(120, ge=1, le=HOUR, description="The time window for flooding.")
    anonymous_authors: CommaList = Field(
        ("none", "null", "anonymous", "[deleted]"),
        description="What a platform writes for no author, in any letter case.",
    )
