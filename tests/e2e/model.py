"""A scripted model: a relay in front of the strict mock, which tells it what to answer.

The mock still validates and counts each request, and answers summary calls and a client's side requests.
"""

import http.client
import json
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from programs import PATIENCE

CHAT_PATH = re.compile(r"/(messages|responses|completions)(\?|$)|[gG]enerateContent")
OWN_COMPACTION = ("CRITICAL: Respond with TEXT ONLY", "CONTEXT CHECKPOINT COMPACTION", '"compaction_trigger"')
INPUT_COUNTS = re.compile(rb'("(?:input_tokens|total_tokens|promptTokenCount|totalTokenCount)":)\d+')
CACHED_COUNTS = re.compile(rb'("(?:cache_\w+_input_tokens|cached_tokens|cachedContentTokenCount)":)\d+')
HOP_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding"}

Call = tuple[str, Any]


@dataclass
class Step:
    """One answer. With no call, it ends the turn."""

    text: str = ""
    call: Call | None = None
    # The input tokens to report, in place of the true count.
    usage: int | None = None
    # Runs while the client waits for this answer.
    meanwhile: Callable[[], object] = lambda: None


@dataclass
class Model:
    steps: Iterator[Step]
    # False for an agent that offers no tools, whose every request takes a step.
    has_tools: bool = True
    # The first summary call starts an outage of this many seconds, for every request.
    outage: float = 0
    url: str = ""
    # The body of each request that took a step.
    requests: list[str] = field(default_factory=list)
    turned_away: int = 0
    outage_ends: float | None = None

    def is_down(self, is_summary: bool) -> bool:
        if is_summary and self.outage_ends is None:
            self.outage_ends = time.monotonic() + self.outage
        down = self.outage_ends is not None and time.monotonic() < self.outage_ends
        self.turned_away += down
        return down

    def step(self, body: str) -> Step | None:
        offers_tools = json.loads(body).get("tools") or '"additional_tools"' in body
        if (self.has_tools and not offers_tools) or any(mark in body for mark in OWN_COMPACTION):
            return None
        self.requests.append(body)
        step = next(self.steps, Step("The script has ended."))
        step.meanwhile()
        return step

    def name(self) -> str:
        return str(json.loads(self.requests[-1]).get("model"))

    def said(self, index: int = -1) -> str:
        return "\n".join(strings(json.loads(self.requests[index])))


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


def relay(model: Model, upstream: str) -> type[BaseHTTPRequestHandler]:
    class Relay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name: value for name, value in self.headers.items() if name.lower() not in HOP_HEADERS}
            is_summary = self.headers.get("x-plimsoll-purpose") == "summary"
            if model.is_down(is_summary):
                error = {"code": 503, "type": "api_error", "message": "The service is unavailable."}
                return self.answer(503, "application/json", json.dumps({"error": error}).encode())
            is_chat = self.command == "POST" and CHAT_PATH.search(self.path) and not is_summary
            step = model.step(body.decode()) if is_chat else None
            if step:
                calls = [{"name": step.call[0], "input": step.call[1]}] if step.call else []
                headers["x-mock-say"] = json.dumps({"text": step.text, "calls": calls})
            connection = http.client.HTTPConnection(upstream.removeprefix("http://"), timeout=PATIENCE)
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            content = response.read()
            connection.close()
            if step and step.usage:
                content = CACHED_COUNTS.sub(rb"\g<1>0", INPUT_COUNTS.sub(rb"\g<1>%d" % step.usage, content))
            # Codex takes 426 as the word to use HTTP in place of a WebSocket.
            status = 426 if "upgrade" in self.headers else response.status
            self.answer(status, response.getheader("content-type", ""), content)

        do_GET = do_POST

        def answer(self, status: int, content_type: str, content: bytes) -> None:
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_: Any) -> None:
            pass

    return Relay


@contextmanager
def scripted(upstream: str, steps: Iterable[Step], **options: Any) -> Iterator[Model]:
    model = Model(iter(steps), **options)
    with ThreadingHTTPServer(("127.0.0.1", 0), relay(model, upstream)) as server:
        model.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()
