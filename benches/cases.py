"""The work that is measured. Each case makes batches of requests, from text that it never repeats."""

import base64
import functools
import itertools
import json
import os
import random
import struct
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import zstandard

from shapes import APIS, CHAT, Api, Json

HOME = Path(os.environ["TOOLS_DIR"]) / "bench"
# About 100,000 tokens, and a tool result.
BODY = 430_000
PIECE = 3_000
# Larger source files are nearly all generated tables, which are not what an agent reads.
MAX_FILE = 150_000
SHORT_SYSTEM = "You are a careful reviewer. Say what this code does, and name any fault."
# Plimsoll is configured with these limits.
LIMITS = {"gpt-4.1-roomy": 40_000_000, "gpt-4.1-tight": 100_000}
ROOMY, TIGHT = ({"model": model} for model in LIMITS)


@functools.cache
def corpus() -> Iterator[str]:
    """Distinct pieces of Python's library and of our dependencies' sources, file by file.

    It starts again only after far more text than any cache of words holds, and then with new call ids.
    """
    crates = json.loads((HOME / "crates.json").read_text())["packages"]
    roots = [Path(crate["manifest_path"]).parent for crate in crates if crate["source"]]
    files = sorted(
        path
        for root in [Path(sysconfig.get_path("stdlib")), *roots]
        for path in root.rglob("*")
        if path.suffix in {".py", ".rs", ".c", ".md"} and "site-packages" not in path.parts
        if path.is_file() and path.stat().st_size < MAX_FILE
    )
    random.Random(int(os.environ.get("BENCH_SEED", "0"))).shuffle(files)
    texts = (path.read_text(errors="replace") for path in files)
    pieces = (text[at : at + PIECE] for text in texts for at in range(0, len(text) - PIECE, PIECE))
    distinct = dict.fromkeys(pieces)
    print(f"Text: {len(distinct) * PIECE / 1e6:.0f} MB from {len(files):,} files.")
    return itertools.cycle(distinct)


def encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


@dataclass(frozen=True)
class Request:
    path: str
    body: bytes
    # About what a provider would report.
    tokens: int
    headers: dict[str, str]
    # What Plimsoll must say that it did.
    action: str


@dataclass
class Conversation:
    text: Iterator[str]
    api: Api = CHAT
    # The kind of answer to ask the mock for.
    answer: str = "whole"
    fields: Json = field(default_factory=dict)
    items: list[bytes] = field(default_factory=list)
    # The bytes of its images, less those of text that would cost as much.
    free_bytes: int = 0

    def add(self, messages: list[Json]) -> "Conversation":
        self.items += map(encode, messages)
        return self

    def grow(self, size: int = 0) -> "Conversation":
        """Adds one tool round, and more until it is this large."""
        if not self.items:
            self.add(self.api.opening(next(self.text)[:400]))
        size -= sum(map(len, self.items))
        while True:
            number = random.getrandbits(96)
            arguments = {"path": f"src/{number % 10_000}.rs"}
            self.add(self.api.round(f"call_{number:x}", arguments, next(self.text)))
            size -= sum(map(len, self.items[-2:]))
            if size <= 0:
                return self

    def request(self, action: str = "forwarded", zstd: bool = False) -> Request:
        api, stream = self.api, self.answer != "whole"
        fields = {
            name: value for name, value in (api.fields(stream) | self.fields).items() if value is not None
        }
        body = b'%s,"%s":[%s]}' % (encode(fields)[:-1], api.history.encode(), b",".join(self.items))
        tokens = (len(body) - self.free_bytes) // 4
        # The mock sees for itself how large a rewritten request is.
        headers = {"x-mock": self.answer} | ({"x-mock-tokens": str(tokens)} if action == "forwarded" else {})
        if zstd:
            body, headers["content-encoding"] = zstandard.compress(body), "zstd"
        return Request(api.stream_path if stream else api.path, body, tokens, headers, action)


# The requests that prepare a proxy, and those that are measured.
Batch = tuple[list[Request], list[Request]]


@dataclass(frozen=True)
class Case:
    name: str
    batch: Callable[[Iterator[str]], Batch]
    batches: int = 8


def small(text: Iterator[str], answer: str = "whole", api: Api = CHAT) -> Request:
    piece = next(text)
    if api is not CHAT:
        return Conversation(text, api, answer).add(api.opening(piece[:900])).request()
    messages = [{"role": "system", "content": SHORT_SYSTEM}, {"role": "user", "content": piece[:800]}]
    return Conversation(text, api, answer, {"tools": None}).add(messages).request()


def smalls(text: Iterator[str], count: int, answer: str = "whole", api: Api = CHAT) -> Batch:
    return [small(text, answer, api)], [small(text, answer, api) for _ in range(count)]


def going_on(conversation: Conversation, count: int = 20, zstd: bool = False) -> Batch:
    return [conversation.request(zstd=zstd)], [conversation.grow().request(zstd=zstd) for _ in range(count)]


def warm(text: Iterator[str], api: Api = CHAT, answer: str = "whole", zstd: bool = False) -> Batch:
    return going_on(Conversation(text, api, answer).grow(BODY - 13 * PIECE), zstd=zstd)


def cold(text: Iterator[str], api: Api = CHAT, size: int = BODY, count: int = 4) -> Batch:
    requests = [
        Conversation(text, api, fields=ROOMY if size > BODY else {}).grow(size).request()
        for _ in range(count)
    ]
    return [small(text)], requests


def huge(text: Iterator[str]) -> Batch:
    return going_on(Conversation(text, fields=ROOMY).grow(10 * BODY), 10)


def compacted(text: Iterator[str], reapplied: bool) -> Batch:
    """A conversation moves to a model that it does not fit, so that the second request is pruned."""
    conversation = Conversation(text, fields=ROOMY).grow(BODY)
    first, conversation.fields = conversation.request(), TIGHT
    pruned = conversation.grow().request("compacted")
    if not reapplied:
        return [first], [pruned]
    return [first, pruned], [conversation.grow().request("reapplied") for _ in range(12)]


def tiny(text: Iterator[str], is_warm: bool) -> Batch:
    lines = (line.strip()[:40] for piece in text for line in piece.splitlines() if line.strip())
    roles = ["user", "assistant"] * 2500
    conversation = Conversation(text).add([{"role": role, "content": next(lines)} for role in roles])
    return going_on(conversation) if is_warm else ([small(text)], [conversation.request()])


def images(text: Iterator[str], is_warm: bool) -> Batch:
    """Ten screenshots of 500 KB: a PNG header, and then noise, as compressed pixels are."""
    conversation = Conversation(text).grow()
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sIIBB", 13, b"IHDR", 1280, 800, 8, 2)
    for _ in range(10):
        url = "data:image/png;base64," + base64.b64encode(header + random.randbytes(500_000)).decode()
        conversation.add([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}])
        conversation.grow().free_bytes += len(url) - 4 * 1105
    return going_on(conversation, 10) if is_warm else ([small(text)], [conversation.request()])


def over_tls(batch: Callable[[Iterator[str]], Batch]) -> Callable[[Iterator[str]], Batch]:
    def secure(text: Iterator[str]) -> Batch:
        setup, requests = ([replace(one, path=f"/secure{one.path}") for one in part] for part in batch(text))
        return setup, requests

    return secure


bind = functools.partial
# What a burst costs depends on how the scheduler cuts it up, so it takes many.
PACES = [("paced", "one by one", 3), ("burst", "in a burst", 60)]
SMALL = Case("small", bind(smalls, count=100), 30)
HEADLINE = [SMALL, Case("warm", warm, 20), Case("cold", cold, 16)]
FURTHER = [
    *(Case(f"warm, {api.name}", bind(warm, api=api)) for api in APIS[1:]),
    *(Case(f"warm, {api.name}, streamed", bind(warm, api=api, answer="stream")) for api in APIS),
    *(Case(f"cold, {api.name}", bind(cold, api=api), 4) for api in APIS[1:]),
    *(Case(f"{case.name}, TLS upstream", over_tls(case.batch)) for case in HEADLINE),
    Case("warm, streamed, TLS upstream", over_tls(bind(warm, answer="stream"))),
    Case("a reapplied checkpoint", bind(compacted, reapplied=True)),
    Case("a prune", bind(compacted, reapplied=False), 20),
    Case("warm, 1M tokens", huge, 3),
    Case("cold, 1M tokens", bind(cold, size=10 * BODY, count=1), 6),
    Case("warm, 10 images", bind(images, is_warm=True), 3),
    Case("cold, 10 images", bind(images, is_warm=False)),
    Case("warm, zstd", bind(warm, zstd=True)),
    Case("warm, 5,000 tiny messages", bind(tiny, is_warm=True)),
    Case("cold, 5,000 tiny messages", bind(tiny, is_warm=False), 20),
    *(
        Case(f"2,000 events {how}, {api.name}", bind(smalls, count=1, answer=answer, api=api), batches)
        for answer, how, batches in PACES
        for api in APIS
    ),
    *(
        Case(f"2,000 events {how}, TLS upstream", over_tls(bind(smalls, count=1, answer=answer)), batches)
        for answer, how, batches in PACES
    ),
]
