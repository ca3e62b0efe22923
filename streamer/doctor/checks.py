"""All the checks in order, and those of Redis and the model."""

from collections.abc import Iterator

from upstander.registry.loading import load_model
from upstander.registry.store import Registry
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.streamer.doctor.kafka_checks import kafka_checks
from upstander.streamer.doctor.results import CheckResult, Finding, attempt
from upstander.streamer.registry_backup.status import backup_status
from upstander.streamer.topics import missing_topics
from upstander.text.kernels.compiled import uncompiled


def run_checks(settings: Settings, model: str | None) -> Iterator[CheckResult]:
    """Run each check in turn, skipping those that need a service that is down."""
    kafka_answers = False
    for result in kafka_checks(settings):
        kafka_answers |= result.status == "ok"
        yield result
    yield (redis := attempt("redis", _redis, settings))
    if redis.status == "ok" and kafka_answers:
        yield attempt("backup", _backup, settings)
    if redis.status != "fail" or model:
        yield attempt("model", _model, settings, model)


def _redis(settings: Settings) -> Finding:
    if settings.redis is None:
        return "note", "None is configured, so there is no registry."
    return "ok", f"Reached it. Published models: {len(Registry.open(settings).state().models)}."


def _backup(settings: Settings) -> Finding:
    if missing_topics(settings, [settings.topic("registry"), settings.topic("registry-files")]):
        return "note", "The registry's topics can't be read, so its backup is not checked."
    return backup_status(settings)


def _model(settings: Settings, model: str | None) -> Finding:
    with uncompiled():
        classifier = load_model(settings, model)
        classifier.judge([Post("Esto es una prueba.")])  # not English, so it reaches every stage
    if not (thresholds := classifier.thresholds_in()):
        return "fail", "Every class is off; see `upstander models thresholds`."
    name, classes = classifier.info.name, ", ".join(thresholds)
    return "ok", f"{name} ({classifier.version}) loads, and flags {classes}."
