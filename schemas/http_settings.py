"""The settings of `upstander serve`."""

from typing import Any

from pydantic import BaseModel, Field, SecretStr, field_validator


class HttpSettings(BaseModel):
    api_keys: SecretStr | None = Field(
        None, description="The keys of `serve`'s callers, separated by commas."
    )

    @field_validator("api_keys", mode="before")
    @classmethod
    def _as_one_secret(cls, keys: Any) -> Any:
        if isinstance(keys, str):
            keys = keys.split(",")
        if not isinstance(keys, list | tuple):
            return keys
        if not all(isinstance(key, str) and "," not in key for key in keys):
            raise ValueError("each key must be a string with no comma")
        if not (joined := ",".join(filter(None, map(str.strip, keys)))):
            raise ValueError("it holds no key")
        return joined
