"""Agents that offer no tools, and so carry output and files in user messages."""

import itertools
import json

import pytest

from agents import KEY, Launch, make_home
from content import prose
from day import rules
from model import Step
from programs import PATIENCE, TOOLS, running, settings
from rig import rig
from users import terminal

WINDOW = 32_000
TASK = rules("task", 30)
LATER_RULES = ["Never touch the ballast tanks.", "Give every weight in long tons.", "Output: must be JSON."]


def converse(tmp_path, record_property, steps, command, play_user):
    """Runs the agent, and gives what the model saw and the figures."""
    with rig(tmp_path, steps, WINDOW, settings(WINDOW), has_tools=False) as run:
        env = {
            "OPENAI_API_KEY": KEY,
            "OPENAI_API_BASE": f"{run.proxy.url}/v1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "MSWEA_CONFIGURED": "1",
            "MSWEA_COST_TRACKING": "ignore_errors",
        }
        play_user(Launch(command, [], env))
        figures = run.figures() | {"new work": run.new_work()}
    histories = [json.loads(body)["messages"] for body in run.model.requests]
    # Aider ends each request with a reminder that the next one lacks.
    shared = [history[:-1] if history[-1]["role"] == "system" else history for history in histories]
    figures["prefix_breaks"] = sum(
        after[: len(before)] != before for before, after in itertools.pairwise(shared)
    )
    for figure in figures.items():
        record_property(*figure)
    assert (len(histories), figures["rejected"]) == (len(steps), 0)
    assert figures["new work"] >= 5 * WINDOW
    return [run.model.said(index) for index in range(len(steps))], figures


def assert_stays(text, requests):
    """From the first request that has it."""
    has_it = [text in request for request in requests]
    assert any(has_it), text[:80]
    assert all(has_it[has_it.index(True) :]), (text[:80], has_it)


def test_mini_swe_agent_keeps_its_task_and_later_rules(tmp_path, project, record_property):
    def bash(command, remark=""):
        return Step(f"THOUGHT: {remark}\n\n```mswea_bash_command\n{command}\n```")

    steps = []
    for number in range(64):
        (project / f"log-{number}.txt").write_text(prose(number, 9_000))
        steps.append(bash(f"cat log-{number}.txt", prose(-1 - number, 2_000)))
        # It then asks the user for more.
        if number % 16 == 15:
            steps.append(bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"))
    command = [TOOLS / "e2e-mini/bin/mini", "--yolo", "--cost-limit=0", "--config=mini_textbased.yaml"]
    command += ["--model-class=litellm_textbased", "--model=openai/gpt-4o", "--task", "\n".join(TASK)]

    def play_user(launch):
        with terminal(tmp_path, launch) as user:
            for rule in LATER_RULES:
                user.shows("Agent wants to finish")
                user.press(rule, "\r")
            user.shows("Agent wants to finish")

    requests, figures = converse(tmp_path, record_property, steps, command, play_user)

    for text in ["\n".join(TASK), *LATER_RULES]:
        assert_stays(text, requests)
    assert "<user-message>\n<returncode>" not in requests[-1], "output was kept as the user's words"
    assert figures["summaries"] > 0
    assert figures["prefix_breaks"] == figures["compactions"] <= len(steps) / 3


@pytest.mark.parametrize("edits", [False, True], ids=["talk", "edits"])
def test_aider_keeps_its_files_and_the_users_rules(tmp_path, project, record_property, edits):
    contract, tally = "\n".join(rules("contract", 400)) + "\n", project / "tally.txt"
    (project / "contract.txt").write_text(contract)
    tally.write_text("Edits: 0\n")
    typed, steps = [" ".join(TASK)], []
    for number in range(64):
        edit = f"tally.txt\n```\n<<<<<<< SEARCH\nEdits: {number // 8}\n=======\nEdits: {number // 8 + 1}\n"
        edit += ">>>>>>> REPLACE\n```\n"
        steps.append(Step(prose(number, 11_000) + (edit if edits and number % 8 == 7 else "")))
        typed.append(LATER_RULES[number // 20] if number % 20 == 10 else f"Go on with part {number}.")
    command = [TOOLS / "e2e-aider/bin/aider", "--model=gpt-4o", "--no-git", "--no-fancy-input", "--no-pretty"]
    command += ["--no-check-update", "--no-analytics", "--no-show-release-notes", "--yes-always"]
    # By default Aider summarises its own history at a few thousand tokens.
    command += ["--max-chat-history-tokens=10000000", "contract.txt", "tally.txt"]

    def play_user(launch):
        keys, log = tmp_path / "typed.txt", tmp_path / "client.log"
        keys.write_text("".join(f"{line}\n" for line in typed[:-1]))
        with running(launch.command, log, make_home(tmp_path, launch), project, stdin=keys) as process:
            assert process.wait(PATIENCE) == 0, log.read_text()[-2000:]

    requests, figures = converse(tmp_path, record_property, steps, command, play_user)

    for text in [typed[0], contract, *LATER_RULES]:
        assert_stays(text, requests)
    for number, request in enumerate(requests):
        assert f"tally.txt\n```\nEdits: {number // 8 if edits else 0}\n" in request
    # After an edit Aider moves its files to the end of the history, which breaks the cache.
    assert figures["prefix_breaks"] <= figures["compactions"] + (7 if edits else 0)
    assert 0 < figures["compactions"] <= len(steps) / 3
