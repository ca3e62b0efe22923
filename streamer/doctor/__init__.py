"""What `upstander doctor` checks. Nothing here writes to Kafka or Redis."""

from upstander.streamer.doctor.checks import run_checks

__all__ = ["run_checks"]
