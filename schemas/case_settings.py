"""The settings of the case store."""

from pydantic import BaseModel, Field, SecretStr


class CaseSettings(BaseModel):
    database: SecretStr | None = Field(
        None,
        description="The SQLAlchemy URL of the cases' SQLite or PostgreSQL database. "
        "Unset: the console's file, `~/.local/share/upstander/PREFIX.sqlite`.",
    )
    reviewed_case_days: float = Field(
        400,
        gt=0,
        le=36_500,
        description="How long a case is kept after its verdict. "
        "The database remembers the last value that was set.",
    )
    claim_seconds: float = Field(
        600, ge=1, le=86_400, description="How long a post stays with a reviewer who has gone."
    )
