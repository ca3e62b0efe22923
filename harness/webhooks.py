"""A webhook's receiver on loopback, and events to send it."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from harness.messages import decision, prediction
from upstander.schemas.connection_settings import Webhook
from upstander.streamer.processes import LOOPBACK
from upstander.streamer.webhooks.events import EventFilter

TOKEN = "token-in-the-url"
SECRET = "whsec_" + "c2lnbmluZy1zZWNyZXQt" * 2


class Inbox:
    """`answer` takes a request, and gives a status, or a status and headers."""

    def __init__(self, url, answer):
        self.url, self.answer, self.requests = url, answer, []

    def accepted(self):
        return [request.json for request in self.requests if request.status == 200]

    def events(self):
        """The accepted JSON events, with those of digests."""
        return [
            event
            for message in self.accepted()
            for event in (message["data"]["events"] if message["type"] == "digest" else [message])
        ]

    def post_ids(self):
        return {event["data"].get("post_id") for event in self.events()}


@contextmanager
def receiving(answer=lambda request: 200, tls=None):
    """`tls` is a server's SSL context."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            request = SimpleNamespace(
                path=self.path, headers=dict(self.headers), body=body, json=json.loads(body)
            )
            request.status = None
            inbox.requests.append(request)
            given = inbox.answer(request)
            request.status, headers = given if isinstance(given, tuple) else (given, {})
            self.send_response(request.status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.handle_error = lambda *_: None  # a sender that was killed
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        scheme = "https" if tls else "http"
        inbox = Inbox(f"{scheme}://{LOOPBACK}:{server.server_port}/{TOKEN}", answer)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield inbox
        finally:
            server.shutdown()


def threat(name, **more):
    return decision(name, **prediction(0.1, threat=0.9) | more)


def incident(name, *, age=0, **more):
    """The message that opens an incident, whose last post is `age` seconds old."""
    now = time.time()
    return {
        "id": name,
        "kind": "pile_on",
        "severity": "high",
        "target": "victim",
        "thread": None,
        "authors": ["a", "b", "c", "d"],
        "post_ids": ["1", "2", "3", "4"],
        "posts": 4,
        "first_at": now - age - 60,
        "last_at": now - age,
        "opened_at": now,
        "updated_at": now,
        **more,
    }


def event_of(topic, message, offset=0, **options):
    """What a webhook with these options is sent for a message in "flags" or another topic."""
    value = json.dumps(message).encode()
    record = SimpleNamespace(
        topic=f"upstander.{topic}", partition=0, offset=offset, timestamp=10**12, value=value
    )
    return EventFilter("test", Webhook(url=f"http://{LOOPBACK}", **options)).event_of(record)
