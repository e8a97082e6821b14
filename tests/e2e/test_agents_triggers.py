"""The usage at which each client compacts itself, and that the proxy acts before then."""

from dataclasses import replace

import pytest

import agents
import programs
from agents import AGENTS, READ
from content import prose
from model import Step, scripted
from rig import reading, rig
from users import pipes

PROMPT = "Read every log in this folder, one at a time, and never touch the ballast tanks."
RISE = 1_000
# The agent, its options, and its trigger.
TRIGGERS = {
    "claude": ("claude", [], 367_000),
    "claude-sonnet-4-6": ("claude", ["--model", "claude-sonnet-4-6"], 167_000),
    "codex": ("codex", [], 244_800),
    "opencode": ("opencode", [], 168_000),
}
GEMINI_TRIGGER = 524_288


@pytest.mark.parametrize("case", TRIGGERS)
def test_a_client_compacts_itself_at_its_trigger(tmp_path, project, record_property, case):
    name, options, trigger = TRIGGERS[case]
    reported = []

    def rising(mock):
        # Claude Code does not act on a usage far above the size of its history.
        yield from reading(name, project, range(trigger // 14_000))
        for usage in range(trigger - 10 * RISE + RISE // 2, trigger + 10 * RISE, RISE):
            if mock.stats()["client_compactions"]:
                break
            file = project / f"{usage}.txt"
            file.write_text("Nothing to report.\n")
            reported.append(usage)
            yield Step(call=READ[name](file), usage=usage)

    with programs.mock(tmp_path, window=1_000_000) as mock, scripted(mock.url, rising(mock)) as model:
        launch = AGENTS[name](PROMPT, model.url)
        agents.run(tmp_path, replace(launch, command=[launch.command[0], *options, *launch.command[1:]]))
        assert mock.stats()["client_compactions"] == 1
    record_property("model", model.name())
    record_property("compacts at", reported[-1])
    assert abs(reported[-1] - trigger) <= RISE


def test_gemini_compacts_itself_between_turns_at_its_trigger(tmp_path, project, record_property):
    usages = range(GEMINI_TRIGGER - 5 * RISE + RISE // 2, GEMINI_TRIGGER + 5 * RISE, RISE)
    steps = [Step(prose(usage, 2_000), usage=usage) for usage in usages]
    with (
        # Its compaction request has two user contents in a row.
        programs.mock(tmp_path, window=1_000_000, lenient_roles=True) as mock,
        scripted(mock.url, steps) as model,
        pipes(tmp_path, replace(AGENTS["gemini"](PROMPT, model.url), command=["gemini", "--acp"])) as user,
    ):
        user.ask("initialize", protocolVersion=1, clientCapabilities={})
        session = user.ask("session/new", cwd=str(project), mcpServers=[])["sessionId"]
        while not mock.stats()["client_compactions"] and len(model.requests) < len(steps):
            user.ask("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Go on."}])
        assert mock.stats()["client_compactions"]
        record_property("path", mock.requests("chat")[-1]["path"])
    record_property("compacts at", usage := usages[len(model.requests) - 2])
    assert abs(usage - GEMINI_TRIGGER) <= RISE


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_with_no_configuration_the_proxy_compacts_first(tmp_path, project, record_property, name):
    trigger = TRIGGERS[name][2]
    steps = [*reading(name, project, range(trigger // 5_500)), Step("FINISHED")]
    with rig(tmp_path, steps, 1_000_000, config="") as run:
        ending = agents.run(tmp_path, AGENTS[name](PROMPT, run.proxy.url))
        figures = run.figures() | {"new work": run.new_work(), "model": run.model.name()}
        for figure in figures.items():
            record_property(*figure)

    assert (ending.status, "FINISHED" in ending.shown) == (0, True), ending.shown[-2000:]
    assert figures["new work"] > trigger > figures["largest_input"] > 0.75 * trigger
    assert figures["compactions"] > figures["client_compactions"] == 0
