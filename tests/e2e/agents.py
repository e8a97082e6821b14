"""The four coding agents, each set up as docs/clients.md says."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from programs import PATIENCE, running

KEY = "not-a-real-key"


@dataclass
class Launch:
    command: list[str]
    # The words that make it go on with its last session.
    resume: list[str]
    env: dict[str, str]
    # Relative to the home directory.
    files: dict[str, str] = field(default_factory=dict)

    def resumed(self) -> "Launch":
        *options, prompt = self.command
        return replace(self, command=[*options, *self.resume, prompt])


# From a prompt and the proxy's URL. With no URL, the client is left for `plimsoll run` to point.
Agent = Callable[[str, str | None], Launch]


def claude(prompt: str, url: str | None) -> Launch:
    env = {"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    command = ["claude", "--allowedTools", "Read", "-p", prompt]
    return Launch(command, ["--continue"], env | ({"ANTHROPIC_BASE_URL": url} if url else {}))


def codex(prompt: str, url: str | None) -> Launch:
    config = 'approval_policy = "never"\nsandbox_mode = "danger-full-access"\nanalytics.enabled = false\n'
    config += f'openai_base_url = "{url}/v1"\n' if url else ""
    command = ["codex", "exec", "--skip-git-repo-check", prompt]
    return Launch(command, ["resume", "--last"], {"CODEX_API_KEY": KEY}, {".codex/config.toml": config})


def opencode(model: str, **provider: object) -> Agent:
    def launch(prompt: str, url: str | None) -> Launch:
        options = {"apiKey": KEY} | ({"baseURL": f"{url}/v1"} if url else {})
        config = {"autoupdate": False, "provider": {model.split("/")[0]: {"options": options, **provider}}}
        env = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}
        files = {".config/opencode/opencode.json": json.dumps(config)}
        return Launch(["opencode", "run", "-m", model, prompt], ["--continue"], env, files)

    return launch


def gemini(prompt: str, url: str | None) -> Launch:
    config = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        # It would stop a loop before the proxy does, and its side request ends with an unanswered call.
        "model": {"disableLoopDetection": True},
    }
    env = {"GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    env |= {"GOOGLE_GEMINI_BASE_URL": url} if url else {}
    return Launch(
        ["gemini", f"--prompt={prompt}"],
        ["--resume=latest"],
        env,
        {".gemini/settings.json": json.dumps(config)},
    )


AGENTS: dict[str, Agent] = {
    "claude": claude,
    "codex": codex,
    "opencode": opencode("anthropic/claude-sonnet-4-5"),
    "gemini": gemini,
}
# Each agent's call to read a file.
READ: dict[str, Callable[[Path], tuple[str, Any]]] = {
    "claude": lambda file: ("Read", {"file_path": str(file)}),
    "codex": lambda file: ("exec", f'text((await tools.exec_command({{cmd:"cat {file}"}})).output)'),
    "opencode": lambda file: ("read", {"filePath": str(file)}),
    "gemini": lambda file: ("read_file", {"file_path": str(file)}),
}
OTHER_BACK_ENDS: dict[str, Agent] = {
    "opencode-responses": opencode("openai/gpt-5"),
    "opencode-chat": opencode("local/coder", npm="@ai-sdk/openai-compatible", models={"coder": {}}),
}


@dataclass
class Ending:
    status: int
    # Standard output and standard error together.
    shown: str


def make_home(folder: Path, launch: Launch) -> dict[str, str]:
    """Fills a home directory of the agent's own, and gives its environment."""
    home = folder / "home"
    home.mkdir(exist_ok=True)
    for name, text in launch.files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    return {"HOME": str(home), "TMPDIR": str(folder), "NO_COLOR": "1", **launch.env}


def run(folder: Path, launch: Launch, wrapper: list[Any] | None = None) -> Ending:
    """Runs it in `folder`/project."""
    log, env = folder / "client.log", make_home(folder, launch)
    with running([*(wrapper or []), *launch.command], log, env, folder / "project") as process:
        return Ending(process.wait(PATIENCE), log.read_text())
