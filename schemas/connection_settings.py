"""How to reach Kafka and Redis."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    FilePath,
    SecretStr,
    field_validator,
    model_validator,
)

from upstander.schemas.feed import CommaList


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


class ConnectionSettings(BaseModel):
    broker: CommaList = Field(("localhost:9092",), description="Kafka's `host:port` list.")
    kafka_tls: bool | None = Field(
        None, description="Use TLS. A CA or certificate file implies it."
    )
    kafka_ca_file: FilePath | None = Field(None, description="Trust this CA, not the system's.")
    kafka_cert_file: FilePath | None = Field(
        None, description="The client certificate, for mutual TLS."
    )
    kafka_key_file: FilePath | None = Field(
        None, description="Its key, if that is a separate file."
    )
    kafka_key_password: SecretStr | None = Field(None, description="The key's password.")
    kafka_sasl: (
        Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(_upper)]
        | None
    ) = Field(None, description="`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`.")
    kafka_username: str | None = Field(None, description="The SASL user name.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")
    kafka_version: str | None = Field(
        None, pattern=r"^\d+\.\d+$", description="Such as `2.1`, if it can't be detected."
    )
    redis: SecretStr | None = Field(None, description="A `redis://` URL, or `rediss://` for TLS.")
    redis_password: SecretStr | None = Field(None, description="The password, if not in the URL.")
    redis_ca_file: FilePath | None = Field(None, description="Trust this CA, not the system's.")

    @property
    def uses_kafka_tls(self) -> bool:
        return bool(self.kafka_tls or self.kafka_ca_file or self.kafka_cert_file)

    @field_validator("broker")
    @classmethod
    def _only_hosts_and_ports(cls, brokers: tuple[str, ...]) -> tuple[str, ...]:
        # Clients drop a scheme such as SSL://, and would then connect in plain text.
        if not all(re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", one) for one in brokers):
            raise ValueError("write each as host:port, with no scheme (kafka_tls turns on TLS)")
        return brokers

    @model_validator(mode="after")
    def _security_is_complete(self) -> Self:
        if self.kafka_tls is False and self.uses_kafka_tls:
            raise ValueError("kafka_tls is off, yet a CA or certificate file is set; drop one")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("kafka_key_file needs kafka_cert_file")
        sasl = (self.kafka_sasl, self.kafka_username, self.kafka_password)
        if any(sasl) and not all(sasl):
            raise ValueError("SASL needs all of kafka_sasl, kafka_username and kafka_password")
        url = self.redis.get_secret_value() if self.redis else ""
        if (self.redis_ca_file or "ssl_" in url.partition("?")[2]) and url[:9] != "rediss://":
            raise ValueError("TLS to Redis needs a URL that starts with rediss://")
        return self
