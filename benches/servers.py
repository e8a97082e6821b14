"""Starts each contender in front of the mock, with one worker, and reads what it has used."""

import contextlib
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from cases import HOME, LIMITS
from client import KEY

PLIMSOLL = os.environ["BENCH_BINARY"]
# The second is what `scripts/optimise` builds.
BUILDS = {"Plimsoll": PLIMSOLL, "Plimsoll, optimised": os.environ.get("OPTIMISED", "")}
# The namespace is the benchmark's own, so every port is free.
MOCK_PORT = 9000
# Another nginx stands before the mock there, and offers TLS and HTTP/2 as a provider does.
SECURE_PORT = 9001
FIXED_PORTS = {"direct": MOCK_PORT, "secure": SECURE_PORT}
PORTS = itertools.count(SECURE_PORT + 1)
UPSTREAM = f"http://127.0.0.1:{MOCK_PORT}"
PEERS = ["vllm-router", "CliffCompaction", "LiteLLM"]

NGINX = """
daemon off; master_process off; pid nginx.pid;
events { worker_connections 8192; }
http {
  access_log off; keepalive_requests 1000000; keepalive_timeout 600;
  client_max_body_size 64m; client_body_buffer_size 8m;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  ssl_certificate certificate.pem; ssl_certificate_key key.pem;
  ssl_protocols TLSv1.3; proxy_ssl_protocols TLSv1.3;
  proxy_http_version 1.1; proxy_set_header Connection "";
  upstream mock { server 127.0.0.1:%(mock)d; keepalive 64; keepalive_requests 1000000; }
  upstream secure { server 127.0.0.1:%(secure)d; keepalive 64; keepalive_requests 1000000; }
  server {
    listen 127.0.0.1:%(listen)s;
    location / { proxy_pass http://mock; }
    location /secure/ { proxy_pass https://secure/; }
  }
}
"""
CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout key.pem -out certificate.pem "
    "-subj /CN=mock -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false"
)
LITELLM = {
    "model_list": [
        {
            "model_name": "gpt-4.1",
            "litellm_params": {"model": "openai/gpt-4.1", "api_base": f"{UPSTREAM}/v1", "api_key": KEY},
            "model_info": {"max_input_tokens": 1047576},
        }
    ],
    "router_settings": {"enable_pre_call_checks": True, "num_retries": 0},
    "general_settings": {"master_key": KEY},
}
MODEL = '[[models]]\nmatch = "%s"\nmax_input_tokens = %d\n'
SECURE = f'[upstreams.secure]\nurl = "https://127.0.0.1:{SECURE_PORT}"\nca_file = "{HOME}/certificate.pem"\n'
CONFIG = "workers = 1\n" + SECURE + "".join(MODEL % limit for limit in LIMITS.items())


def certify() -> None:
    subprocess.run(CERTIFY.split(), cwd=HOME, check=True, capture_output=True)


def command(name: str, port: int) -> list[str]:
    def saved(file: str, text: str) -> str:
        (HOME / file).write_text(text)
        return str(HOME / file)

    def peer(program: str, arguments: str) -> list[str]:
        return [
            str(HOME.parent / name / "bin" / program),
            *arguments.split(),
            "--host=127.0.0.1",
            f"--port={port}",
        ]

    match name:
        case "direct":
            return [sys.executable, str(Path(__file__).with_name("mock.py")), str(port)]
        case "nginx" | "secure":
            listen = f"{port} ssl http2" if name == "secure" else port
            text = NGINX % {"mock": MOCK_PORT, "secure": SECURE_PORT, "listen": listen}
            return ["nginx", "-p", str(HOME), "-e", "stderr", "-c", saved(f"{name}.conf", text)]
        case _ if name in BUILDS:
            flags = f"--upstream={UPSTREAM} --listen=127.0.0.1:{port} --admin-listen=127.0.0.1:0"
            return [BUILDS[name], "serve", "--config", saved("plimsoll.toml", CONFIG), *flags.split()]
        case "vllm-router":
            metrics = f"--prometheus-host 127.0.0.1 --prometheus-port {next(PORTS)}"
            return peer(name, f"--worker-urls {UPSTREAM} --policy round_robin --disable-retries {metrics}")
        case "CliffCompaction":
            upstreams = f"--openai-upstream {UPSTREAM} --anthropic-upstream {UPSTREAM}"
            return peer("cliff", f"serve {upstreams} --threshold 785000")
        case _:
            config = saved("litellm.yaml", json.dumps(LITELLM))
            return [*peer("litellm", "--num_workers 1 --telemetry False"), "--config", config]


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    pids: list[int]

    def cpu_seconds(self) -> float:
        """User and kernel time of all threads, also of those that have ended, to the nanosecond."""
        # The id that clock_getcpuclockid(3) gives on Linux. Python has no call for it.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.pids)

    def megabytes(self, kind: str = "VmRSS") -> float:
        statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in self.pids)
        return sum(map(int, re.findall(rf"{kind}:\s+(\d+)", statuses))) * 1024 / 1e6


@contextlib.contextmanager
def start(name: str) -> Iterator[Server]:
    port, log = FIXED_PORTS.get(name) or next(PORTS), HOME / f"{name}.log"
    # No proxy or key of the caller's may reach a contender.
    env = {"PATH": os.environ["PATH"], "HOME": str(HOME)}
    env |= {"TOKIO_WORKER_THREADS": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with (
        log.open("w") as out,
        subprocess.Popen(command(name, port), stdout=out, stderr=out, env=env) as child,
    ):
        try:
            deadline = time.monotonic() + 120
            while not is_listening(port):
                if child.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{name} did not start: see {log}")
                time.sleep(0.001)
            children = psutil.Process(child.pid).children(recursive=True)
            yield Server(name, port, [child.pid, *(process.pid for process in children)])
        finally:
            child.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
