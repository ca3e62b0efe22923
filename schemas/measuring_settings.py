"""The settings of audits and of the live estimates."""

from pydantic import BaseModel, Field, field_validator

DAY = 86_400
LOWEST_AUDIT_RATE = 0.00001


class MeasuringSettings(BaseModel):
    audit_rate: float = Field(
        0.001,
        ge=0,
        le=1,
        description="The mean share of unflagged posts sent for audit: 0 is none, 1 is every post.",
    )
    unreadable_audit_multiple: float = Field(
        50,
        ge=0,
        le=100_000,
        description="An unflagged post that can't be read is audited at this times the rate.",
    )
    settle_seconds: float = Field(
        3_600,
        ge=0,
        le=30 * DAY,
        description="How long verdicts get to arrive before a decision counts in the estimates.",
    )
    window_seconds: float = Field(
        7 * DAY, ge=1, le=90 * DAY, description="How much settled history the estimates cover."
    )
    false_alarm_target: float = Field(
        0.01, gt=0, le=1, description="An alert fires when the false-alarm rate is surely above it."
    )

    @field_validator("audit_rate")
    @classmethod
    def _off_or_usable(cls, rate: float) -> float:
        if 0 < rate < LOWEST_AUDIT_RATE:
            raise ValueError(f"must be 0 (off) or at least {LOWEST_AUDIT_RATE:.5f}")
        return rate
