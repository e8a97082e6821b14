"""Runs the cases against the contenders, and prints Markdown tables. `benches/run` starts it."""

import argparse
import contextlib
import functools
import gc
import itertools
import json
import random
import re
import resource
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import cases
from cases import BODY, HOME, Case, Request, corpus
from client import KEY, Connection, Response, wire
from servers import BUILDS, PEERS, PLIMSOLL, Server, certify, start
from shapes import APIS

CONNECTIONS = 16
STREAMS = 2000
# Long enough for a proxy to finish with a request and sleep, which brings its CPU clock up to date.
SETTLE_SECONDS = 0.002


@dataclass
class Tally:
    cpu: float = 0
    latencies: list[float] = field(default_factory=list)

    def micros(self) -> float:
        return self.cpu / len(self.latencies) * 1e6

    def percentile(self, which: int) -> float:
        return statistics.quantiles(self.latencies, n=100, method="inclusive")[which - 1] * 1e6


def check(server: Server, request: Request, response: Response) -> None:
    """A proxy that skipped the counting would be fast too."""
    if server.name in BUILDS:
        action, tokens = response.header("x-plimsoll-action"), response.header("x-plimsoll-input-tokens")
        least = request.tokens / (4 if action == "forwarded" else 20)
        if action != request.action or not least < int(tokens) < request.tokens * 4:
            raise RuntimeError(f"expected {request.action}, ~{request.tokens} tokens: {response.head!r}")


def measure(case: Case, servers: list[Server], key: str = KEY) -> dict[str, Tally]:
    """Every contender gets each batch in turn, in a new order, so that drift hits them alike."""
    tallies, text = {server.name: Tally() for server in servers}, corpus()
    for number in range(-1, case.batches):
        setup, requests = case.batch(text)
        wires = [wire(request, key) for request in requests]
        for server in random.sample(servers, len(servers)):
            # The first batch only warms up.
            tally = tallies[server.name] if number >= 0 else Tally()
            connection, responses = Connection(server.port), []
            for request in setup:
                check(server, request, connection.exchange(wire(request, key)))
            time.sleep(SETTLE_SECONDS)
            tally.cpu -= server.cpu_seconds()
            for data in wires:
                began = time.perf_counter()
                responses.append(connection.exchange(data))
                tally.latencies.append(time.perf_counter() - began)
            time.sleep(SETTLE_SECONDS)
            tally.cpu += server.cpu_seconds()
            for request, response in zip(requests, responses, strict=True):
                check(server, request, response)
            connection.socket.close()
    return tallies


def throughput(case: Case, servers: list[Server]) -> dict[str, float]:
    """Requests a second, with a batch in flight on each of many connections."""
    text = corpus()
    batches = [case.batch(text) for _ in range(CONNECTIONS)]
    rounds = list(zip(*([wire(request) for request in requests] for _, requests in batches), strict=True))
    rates = {}
    for server in servers:
        connections = [Connection(server.port) for _ in batches]
        for connection, (setup, _) in zip(connections, batches, strict=True):
            for request in setup:
                connection.exchange(wire(request))
        began = time.perf_counter()
        for number, wires in enumerate(rounds):
            for connection, data in zip(connections, wires, strict=True):
                if number:
                    connection.receive()
                connection.socket.sendall(data)
        for connection in connections:
            connection.receive()
        rates[server.name] = len(rounds) * CONNECTIONS / (time.perf_counter() - began)
    return rates


def row(*cells: str | float) -> None:
    print("|", " | ".join(c if isinstance(c, str) else f"{c:,.0f}" for c in cells), "|", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def headline(chosen: list[Case], servers: list[Server]) -> None:
    table("Work", "Proxy", "CPU µs", "× nginx", "Added median µs", "Added p99 µs", "Requests/s", "MB")
    for case in chosen:
        tallies = measure(case, servers)
        rates = throughput(case, servers)
        direct = tallies["direct"]
        row(case.name, "none", "", "", "", "", rates["direct"], "")
        for server in servers[1:]:
            tally = tallies[server.name]
            added = (tally.percentile(which) - direct.percentile(which) for which in (50, 99))
            ratio = f"{tally.cpu / tallies['nginx'].cpu:,.2f}"
            row(case.name, server.name, tally.micros(), ratio, *added, rates[server.name], server.megabytes())


def further(chosen: list[Case], servers: list[Server]) -> None:
    ours = [server.name for server in servers[1:]]
    table("Work", "nginx CPU µs", *(f"{name}, × nginx" for name in ours))
    for case in chosen:
        # As a new tenant, for which Plimsoll has counted nothing.
        tallies = measure(case, servers, key=f"sk-{random.getrandbits(128):x}")
        nginx = tallies["nginx"]
        row(case.name, nginx.micros(), *(f"{tallies[name].cpu / nginx.cpu:.2f}" for name in ours))


def start_up() -> None:
    ready, answered = [], []
    for request in (cases.small(corpus()) for _ in range(9)):
        began = time.perf_counter()
        with start("Plimsoll") as server:
            ready.append(time.perf_counter() - began)
            check(server, request, Connection(server.port).exchange(wire(request)))
            answered.append(time.perf_counter() - began)
    row("start-up: listening", f"{statistics.median(ready) * 1e3:.0f} ms")
    row("start-up: first request counted and answered", f"{statistics.median(answered) * 1e3:.0f} ms")


def scaling() -> None:
    for name, size in [("100k", BODY), ("1M", 10 * BODY), ("10M", 100 * BODY)]:
        (setup,), (request,) = cases.cold(corpus(), size=size, count=1)
        with start("Plimsoll") as server:
            connection = Connection(server.port)
            connection.exchange(wire(setup))
            time.sleep(SETTLE_SECONDS)
            before = server.cpu_seconds()
            check(server, request, connection.exchange(wire(request)))
            time.sleep(SETTLE_SECONDS)
            cpu, peak = server.cpu_seconds() - before, server.megabytes("VmHWM")
        row(f"a new process's first {name} tokens", f"{cpu * 1e3:.1f} ms of CPU, at most {peak:.0f} MB")


def ordinary_memory() -> None:
    with start("Plimsoll") as server:
        for api in APIS:
            measure(Case("agents", functools.partial(cases.warm, api=api, answer="stream"), 9), [server])
        row("peak memory over 60 conversations, on all APIs", f"{server.megabytes('VmHWM'):.0f} MB")


def count_command() -> None:
    for name, size in [("100k", BODY), ("1M", 10 * BODY)]:
        file, times = HOME / "request.json", []
        file.write_bytes(cases.Conversation(corpus()).grow(size).request().body)
        for _ in range(5):
            began = time.perf_counter()
            report = subprocess.run(
                [PLIMSOLL, "count", "--json", file], capture_output=True, check=True
            ).stdout
            times.append(time.perf_counter() - began)
            if json.loads(report)["input_tokens"] < size / 16:
                raise RuntimeError(f"too few tokens: {report!r}")
        row(f"`plimsoll count`, {name} tokens", f"{statistics.median(times) * 1e3:.0f} ms")


def open_streams() -> None:
    text = corpus()
    agent = cases.Conversation(text, answer="hold").grow(BODY).request()
    for size, request in [("1 KB", cases.small(text, "hold")), ("430 KB", agent)]:
        used = []
        for name in ("Plimsoll", "nginx"):
            with start(name) as server:
                connections = [Connection(server.port) for _ in range(STREAMS)]
                for connection in connections:
                    connection.socket.sendall(wire(request))
                    check(server, request, connection.receive(to_the_end=False))
                used.append(server.megabytes())
        row(
            f"{STREAMS:,} open streams, from requests of {size}", "{:.0f} MB (nginx: {:.0f} MB)".format(*used)
        )


def behind_a_large_request() -> None:
    text, tally = corpus(), Tally()
    with start("Plimsoll") as server, ThreadPoolExecutor(1) as pool:
        quick, slow = Connection(server.port), Connection(server.port)
        quick.exchange(wire(cases.small(text)))
        smalls = itertools.cycle([wire(cases.small(text)) for _ in range(2000)])
        for _ in range(6):
            large = pool.submit(slow.exchange, wire(cases.cold(text, size=10 * BODY, count=1)[1][0]))
            while not large.done():
                began = time.perf_counter()
                quick.exchange(next(smalls))
                tally.latencies.append(time.perf_counter() - began)
            large.result()
    figures = f"median {tally.percentile(50):,.0f} µs, p99 {tally.percentile(99):,.0f} µs"
    row("small requests beside a cold 1M-token one", f"{figures}, worst {max(tally.latencies) * 1e6:,.0f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run")
    parser.add_argument("--quick", action="store_true", help="only nginx and Plimsoll")
    parser.add_argument("only", nargs="?", default="", help="a regular expression for the cases to run")
    options = parser.parse_args()
    wanted = re.compile(options.only).search
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # A collection would be taken for a proxy's delay.
    gc.disable()
    corpus()
    certify()
    builds = [name for name, binary in BUILDS.items() if binary]

    with contextlib.ExitStack() as stack:
        stack.enter_context(start("secure"))
        servers = [stack.enter_context(start(name)) for name in ("direct", "nginx", *builds)]
        if chosen := [case for case in cases.HEADLINE if wanted(case.name)]:
            with contextlib.ExitStack() as peers:
                headline(
                    chosen, servers + [peers.enter_context(start(n)) for n in PEERS if not options.quick]
                )
        if chosen := [case for case in cases.FURTHER if wanted(case.name)]:
            further(chosen, servers[1:])
        others = [start_up, scaling, count_command, ordinary_memory, open_streams, behind_a_large_request]
        if others := [other for other in others if wanted(other.__name__)]:
            table("Plimsoll", "Result")
            for other in others:
                other()


if __name__ == "__main__":
    main()
