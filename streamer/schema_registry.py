"""Messages in Schema Registry's framing, read by Confluent's own deserializers."""

from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from io import BytesIO
from typing import Any
from urllib.parse import unquote, urlsplit

from cachetools import TTLCache
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from fastavro.read import LOGICAL_READERS
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import Default, DescriptorPool
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from upstander.schemas.connection_settings import ConnectionSettings
from upstander.schemas.errors import UpstanderError
from upstander.scoring.feeds.documents import load_json
from upstander.scoring.feeds.mapping import NotAPost
from upstander.streamer.cluster import SchemaRegistryUnavailable

_TIMEOUT_SECONDS = 5
_NO_SUCH_SCHEMA = (40401, 40402, 40403)  # any other 404 comes from a wrong URL
_ASK_AGAIN_SECONDS = 10
_BINARY = "serialized"  # the form of a Protobuf schema that needs no compiler
_STANDARD_FILES = ("confluent/", "google/protobuf/", "google/type/")
# The text is judged even if another field breaks the schema.
_ANY_JSON = {"validate": False, "subject.name.strategy": lambda *_: None}


def _converted_or_raw(convert: Callable[..., Any], value: Any, *schemas: Any) -> Any:
    try:
        return convert(value, *schemas)
    except (ValueError, ArithmeticError):
        return value


# Otherwise a time out of range or a malformed UUID, in any field, would lose the whole post.
LOGICAL_READERS.update(
    {name: partial(_converted_or_raw, convert) for name, convert in LOGICAL_READERS.items()}
)


class FramedReader:
    """Schemas are fetched once, so an outage stops only messages with a schema not yet seen."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self._client = _Client(settings)
        # A client caches a schema in the first form that it asked for, and Protobuf needs another.
        self._descriptors = _Client(settings)
        self._unknown: TTLCache[int, bool] = TTLCache(1000, _ASK_AGAIN_SECONDS)
        self._protobuf_of = cache(self._new_protobuf)
        self._by_type: dict[str | None, Callable[[bytes], Any]] = {
            "AVRO": AvroDeserializer(self._client),
            "JSON": JSONDeserializer("{}", conf=_ANY_JSON, json_decode=load_json),
            "PROTOBUF": self._protobuf,
        }

    def document(self, message: bytes) -> Any:
        """The message as dicts and lists. It raises `NotAPost` or `SchemaRegistryUnavailable`."""
        schema_id = int.from_bytes(message[1:5], signed=True)
        if schema_id >= 0 and schema_id not in self._unknown:
            try:
                return self._by_type[self._client.get_schema(schema_id).schema_type](message)
            except SchemaRegistryUnavailable:
                raise
            except SchemaRegistryError:
                self._unknown[schema_id] = True
            except Exception as error:  # each format has errors of its own, which may quote a post
                detail = f"it does not fit schema {schema_id} ({type(error).__name__})"
                raise NotAPost("invalid_encoding", detail) from None
        raise NotAPost("invalid_encoding", f"the Schema Registry has no schema {schema_id}")

    def _protobuf(self, message: bytes) -> Any:
        framing = SchemaId("PROTOBUF")
        framing.from_bytes(BytesIO(message))
        parsed = self._protobuf_of(framing.id, *framing.message_indexes or ())(message)
        return _with_empty_strings(MessageToDict(parsed, preserving_proto_field_name=True), parsed)

    def _new_protobuf(self, schema_id: int, *indexes: int) -> Callable[[bytes], Any]:
        """A deserializer for one message type. Confluent's wants a class, so this builds one."""
        pool = DescriptorPool()
        file = self._add_file(pool, "default", self._descriptors.get_schema(schema_id, fmt=_BINARY))
        names, types = [file.package], file.message_type
        for index in indexes:
            message_type = dict(enumerate(types))[index]  # a negative index is an error too
            names, types = [*names, message_type.name], message_type.nested_type
        descriptor = pool.FindMessageTypeByName(".".join(filter(None, names)))
        return ProtobufDeserializer(GetMessageClass(descriptor))  # type: ignore[no-any-return]

    def _add_file(self, pool: DescriptorPool, name: str, schema: Any = None) -> FileDescriptorProto:
        """Add a schema to the pool, after its imports. With none, `name` is a standard file."""
        encoded = (
            b64decode(schema.schema_str) if schema else Default().FindFileByName(name).serialized_pb
        )
        file = FileDescriptorProto.FromString(encoded)
        file.name = name
        references = {ref.name: ref for ref in (schema and schema.references) or ()}
        for imported in file.dependency:
            ref = None if imported.startswith(_STANDARD_FILES) else references.get(imported)
            found = ref and self._descriptors.get_version(ref.subject, ref.version, True, _BINARY)
            self._add_file(pool, imported, found and found.schema)
        pool.Add(file)
        return file


def _with_empty_strings(document: Any, message: Message) -> Any:
    """Protobuf omits "" and 0. An empty text is still a text, but user 0 is nobody."""
    if isinstance(document, dict):
        for name in message.DESCRIPTOR.fields_by_name:
            value = getattr(message, name)
            if isinstance(value, str):
                document.setdefault(name, value)
            elif isinstance(value, Message):
                _with_empty_strings(document.get(name), value)
    return document


class _Client(SchemaRegistryClient):
    """It tells a missing schema from an outage, also when a deserializer fetches a reference."""

    def __init__(self, settings: ConnectionSettings) -> None:
        options = _options(settings)
        self._url = options["url"]
        try:
            super().__init__(options)
        except OSError:
            raise UpstanderError(
                "Can't load the Schema Registry's TLS files; check that they are readable PEM."
            ) from None

    def get_schema(self, *arguments: Any, **options: Any) -> Any:
        with self._outages():
            return super().get_schema(*arguments, **options)

    def get_version(self, *arguments: Any, **options: Any) -> Any:
        with self._outages():
            return super().get_version(*arguments, **options)

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause, advice = type(error).__name__, "UPSTANDER_SCHEMA_REGISTRY, and that it runs"
            if isinstance(error, SchemaRegistryError):
                if error.error_code in _NO_SUCH_SCHEMA:
                    raise
                cause = f"HTTP {error.http_status_code}"
                if error.http_status_code in (401, 403):
                    advice = "schema_registry_username and schema_registry_password"
            raise SchemaRegistryUnavailable(
                f"Can't read from the Schema Registry at {self._url} ({cause}); check {advice}."
            ) from None


def _options(settings: ConnectionSettings) -> dict[str, Any]:
    """A password is taken out of the URL, which is logged."""
    url = urlsplit(settings.schema_registry.get_secret_value() if settings.schema_registry else "")
    user = settings.schema_registry_username or unquote(url.username or "")
    given = settings.schema_registry_password
    password = given.get_secret_value() if given else unquote(url.password or "")
    optional = {
        "basic.auth.user.info": user and f"{user}:{password}",
        "ssl.ca.location": settings.schema_registry_ca_file,
        "ssl.certificate.location": settings.schema_registry_cert_file,
        "ssl.key.location": settings.schema_registry_key_file,
    }
    return {
        "url": url._replace(netloc=url.netloc.rpartition("@")[2]).geturl(),
        "timeout": _TIMEOUT_SECONDS,
        "max.retries": 0,
        **{name: str(value) for name, value in optional.items() if value},
    }
