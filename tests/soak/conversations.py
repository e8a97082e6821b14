"""Many short conversations with random faults. Memory must level off, and nothing may leak."""

import asyncio
import collections
import random
import sys
import time

from rig import Client, proxy_of, read_head, request_head
from wire import PATHS, SECRET, body, message

LIMIT = 2_000
CLIENTS = 64
SAMPLES = 10
# Small enough that both fill early in the run.
STATE_BYTES, MEMO_BYTES = 8 << 20, 4 << 20
CONFIG = f"""
log.level = 'trace'
state.max_bytes = '{STATE_BYTES}B'
limits.max_memo = '{MEMO_BYTES}B'
compaction.timeout = '1s'
timeouts.idle = '2s'
breaker.cooldown = '100ms'
"""
# What the second half of the run may add to resident memory: the allocator's own slack.
MOST_GROWTH_MB = 10
IDLE_GAUGES = ("buffered_bytes", "buffer_waiters", "attempts_running", "client_connections", "tasks")
# An abandoned attempt runs on for 10 s, and an unused upstream connection is kept for longer.
SETTLING = 120
CHAT_FAULTS = {"none": 940, "error": 10, "overflow": 10, "reset": 13, "garbage": 13, "cut": 13, "stall": 1}
SUMMARY_FAULTS = {"none": 60, "error": 10, "blank": 7, "reset": 7, "garbage": 7, "cut": 7, "stall": 2}
DISCONNECTS = {"none": 94, "uploading": 2, "waiting": 2, "reading": 2}


def pick(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


async def exchange(client, rng, api, items, headers):
    fault, leaves = pick(rng, CHAT_FAULTS), pick(rng, DISCONNECTS)
    payload = body(api, items)
    request = request_head(PATHS[api], len(payload), (*headers, ("x-chat", fault))) + payload
    try:
        await client.write(request[:-20] if leaves == "uploading" else request)
        if leaves == "none":
            response = await client.read()
            assert response.status != 200 or fault == "none", f"a {fault} looked like a whole answer"
            return response.outcome
        await (read_head(client.reader) if leaves == "reading" else asyncio.sleep(rng.random() / 100))
        outcome = f"left while {leaves}"
    except (ConnectionError, asyncio.IncompleteReadError):
        assert fault == "cut", f"the connection broke, with the fault {fault}"
        outcome = "broken off"
    client.drop()
    return outcome


async def converse(client, number, outcomes):
    rng = random.Random(number)
    api = rng.choice(list(PATHS))
    headers = (
        ("authorization", f"Bearer {SECRET}-{number % 5000}"),
        ("x-summary", pick(rng, SUMMARY_FAULTS)),
    )
    items = [message(api, "user", f"Task {number}: {SECRET}")]
    # One in five outgrows its window, and goes on for long enough to open a breaker.
    turns, words = (rng.randint(3, 7), 700) if rng.random() < 0.2 else (rng.randint(1, 2), 10)
    for turn in range(turns):
        outcomes[await exchange(client, rng, api, items, headers)] += 1
        items += [
            message(api, "assistant", f"{SECRET} {turn}" + " word" * words),
            message(api, "user", "Go on."),
        ]


async def leaks(proxy, descriptors):
    metrics = await proxy.metrics()
    held = {name: metrics[name] for name in IDLE_GAUGES if metrics[name]}
    # The admin connection may not have closed yet.
    return held | ({"descriptors": proxy.descriptors()} if proxy.descriptors() > descriptors + 1 else {})


async def main(binary, count="100000"):
    count, outcomes, resident, started = int(count), collections.Counter(), [], time.monotonic()
    numbers = iter(range(1, count + 1))
    async with proxy_of(binary, LIMIT, CONFIG) as proxy:
        descriptors = proxy.descriptors()

        async def keep_talking():
            client = Client(proxy.port)
            for number in numbers:
                await converse(client, number, outcomes)
                if number % (count // SAMPLES) == 0:
                    metrics = await proxy.metrics()
                    state, memo = metrics["state_bytes"], metrics["memo_bytes"]
                    resident.append(proxy.megabytes("VmRSS"))
                    print(
                        f"{number:>7} conversations: {resident[-1]:.0f} MB resident, state {state / 1e6:.1f} MB, memo {memo / 1e6:.1f} MB",
                        flush=True,
                    )
                    # Writes go on while one thread evicts.
                    assert state <= STATE_BYTES * 1.05 and memo <= MEMO_BYTES
            client.drop()

        await asyncio.gather(*(keep_talking() for _ in range(CLIENTS)))
        print(
            f"{outcomes.total()} requests in {time.monotonic() - started:.0f} s, and {proxy.cpu_seconds():.0f} s of the proxy's CPU"
        )
        print(*(f"{times:>7} {outcome}" for outcome, times in outcomes.most_common()), sep="\n", flush=True)

        deadline = time.monotonic() + SETTLING
        while held := await leaks(proxy, descriptors):
            assert time.monotonic() < deadline, f"still held: {held}"
            await asyncio.sleep(1)
        metrics = await proxy.metrics()
        attempts = {
            name: int(value) for name, value in metrics.items() if name.startswith("attempts_total") and value
        }
        print(*(f"{times:>7} {name}" for name, times in attempts.items()), sep="\n")
        assert len(attempts) >= 5 and metrics["state_evictions_total"] > 0, (
            "the run was too mild to show anything"
        )
        assert metrics['compaction_steps_total{step="mechanical"}'] > 0, "no summary was mechanical"
        assert not metrics['refusals_total{reason="breaker_open"}'], "an open breaker stopped the work"

        log = proxy.log.read_text()
        assert "DEBUG" in log and "panicked" not in log
        for name, text in {
            "log": log,
            "metrics": await proxy.admin("/metrics"),
            "list": await proxy.admin("/conversations"),
        }.items():
            assert SECRET not in text, f"a key or a message's text is in the {name}"
        growth = max(resident[SAMPLES // 2 :]) - max(resident[: SAMPLES // 2])
        assert growth <= MOST_GROWTH_MB, f"memory grew by {growth:.0f} MB in the second half"
        print(
            f"Nothing is held, and {len(log.splitlines())} lines of log have no secret. Peak: {proxy.megabytes('VmHWM'):.0f} MB."
        )


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
