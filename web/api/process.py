"""The `serve` process."""

import gc
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from upstander.registry.hot_swap import log_live_model, open_models
from upstander.registry.memory import share_one_heap
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.streamer.endpoint import serve_endpoint
from upstander.web.api.app import build_app
from upstander.web.api.metrics import ApiMetrics
from upstander.web.loopback import is_loopback
from upstander.web.server import run_server

# The first stage gives up the interpreter's lock dozens of times in a call. With the usual 5 ms,
# a busy thread would keep the event loop waiting that long each time.
_SWITCH_SECONDS = 0.0001


def run_api(
    settings: Settings, model: str | None, policy: Path | None, host: str, port: int
) -> None:
    if not settings.api_keys and not is_loopback(host):
        raise UpstanderError(
            f"Anybody who can reach {host} could call this server; set UPSTANDER_API_KEYS, "
            "or leave --host at 127.0.0.1."
        )
    share_one_heap()
    with closing(open_models(settings, model, policy=policy)) as source, ExitStack() as running:
        log_live_model(source.current().live)
        metrics = ApiMetrics(source)
        app = build_app(settings, source, metrics)
        if settings.metrics_port is not None:
            endpoint = serve_endpoint(settings, "serve", metrics.registry, metrics.health)
            running.enter_context(endpoint)
        source.current().live.judge([Post("Warm up the languages.")]).decisions()
        gc.freeze()
        sys.setswitchinterval(_SWITCH_SECONDS)
        run_server(app, host, port)
