import os
import signal
import subprocess

import pytest

pytest.register_assert_rewrite("programs")


def pytest_configure():
    if "TOOLS_DIR" not in os.environ:
        raise pytest.UsageError(
            "start this suite with tests/e2e/run, which keeps the clients off the network"
        )
    # So that a run that is stopped still ends its servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # An SDK would take a key, a base URL or an outbound proxy from these.
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_")) or name.upper().endswith(
            "_PROXY"
        ):
            del os.environ[name]


@pytest.fixture
def project(tmp_path):
    """The folder that an agent works in."""
    folder = tmp_path / "project"
    # Agents look upwards for a repository, and would find ours.
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


def pytest_terminal_summary(terminalreporter):
    """Prints what the tests measured with `record_property`."""
    terminalreporter.section("figures")
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        if report.user_properties:
            figures = ", ".join(f"{name} {value}" for name, value in report.user_properties)
            terminalreporter.line(f"{report.head_line}: {figures}")
