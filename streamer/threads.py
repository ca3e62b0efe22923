"""Running jobs again and again on threads, which wait out any failure."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from upstander.schemas.errors import UpstanderError, where_raised

log = logging.getLogger(__name__)

_NEW_FAILURE_SECONDS = 60  # a job that ran this long had recovered from its last failure


class Threads:
    """Its jobs stop when the block ends, which waits up to `stop_seconds` for them."""

    def __init__(self, stop_seconds: float = 0) -> None:
        self.stopping, self._stop_seconds = threading.Event(), stop_seconds
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        deadline = time.monotonic() + self._stop_seconds
        for thread in self._threads:
            thread.join(deadline - time.monotonic())

    def repeat(
        self,
        name: str,
        job: Callable[[], object],
        seconds: float,
        retry_seconds: float,
        on_error: Callable[[Exception], None] = lambda _: None,
    ) -> None:
        """Run a job with a pause of `seconds`, or `retry_seconds` after a failure.

        A lasting failure is logged once, in a sentence that starts with `name`.
        """

        def run() -> None:
            logged, pause = None, 0.0
            while not self.stopping.wait(pause):
                started = time.monotonic()
                try:
                    job()
                except Exception as error:
                    if self.stopping.is_set():
                        return
                    why = error if isinstance(error, UpstanderError) else where_raised(error)
                    if str(why) != logged or time.monotonic() - started > _NEW_FAILURE_SECONDS:
                        log.warning("%s failed, and will be tried again: %s", name, why)
                    on_error(error)
                    logged, pause = str(why), retry_seconds
                else:
                    logged, pause = None, seconds

        self._threads.append(threading.Thread(target=run, name=name, daemon=True))
        self._threads[-1].start()
