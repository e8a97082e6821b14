"""With default settings, a long turn finishes whatever the summariser does, and a loop is stopped."""

import itertools

import pytest

import agents
from agents import AGENTS, READ
from content import prose
from model import Step
from programs import settings
from rig import FILE_BYTES, reading, rig

WINDOW = 56_000
FILES = 70
RULE = "never touch the ballast tanks"
PROMPT = f"Read every log in this folder, one at a time, and {RULE}."
TROUBLES = {"none": {}, "summariser-down": {"summariser": "fail"}, "outage": {"outage": 4}}
MOST_LOOP_REQUESTS = 40


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("name", AGENTS)
def test_one_prompt_of_ten_windows_finishes(tmp_path, project, record_property, name, trouble):
    steps = itertools.chain(reading(name, project, range(FILES), remark_bytes=6_000), [Step("FINISHED")])
    with rig(tmp_path, steps, WINDOW, settings(WINDOW), **TROUBLES[trouble]) as run:
        ending = agents.run(tmp_path, AGENTS[name](PROMPT, run.proxy.url))
        figures = run.figures() | {"new work": run.new_work(), "503s": run.model.turned_away}
        written = run.proxy.total("attempts", kind="summary", outcome="success")
        for figure in (figures | {"written": written}).items():
            record_property(*figure)

    assert (ending.status, "FINISHED" in ending.shown) == (0, True), ending.shown[-2000:]
    assert figures["new work"] >= 10 * WINDOW
    assert figures["rejected"] == figures["client_compactions"] == 0
    assert 0 < figures["summaries"] <= 3
    assert (written == 0) == (trouble == "summariser-down")
    assert (figures["503s"] > 0) == (trouble == "outage")
    for number in range(FILES):
        said = run.model.said(number + 1)
        assert RULE in said
        assert prose(number, FILE_BYTES).splitlines()[-1] in said, (
            f"the model never saw the end of log {number}"
        )


@pytest.mark.parametrize("name", AGENTS)
def test_reading_one_file_again_and_again_is_stopped(tmp_path, project, record_property, name):
    file = project / "huge.txt"
    file.write_text(prose(0, 38_000))
    # Claude Code answers a repeated read with a note, unless the file seems to have changed.
    steps = [Step(call=READ[name](file), meanwhile=file.touch)] * (2 * MOST_LOOP_REQUESTS)
    with rig(tmp_path, steps, WINDOW, settings(WINDOW)) as run:
        launch = AGENTS[name](PROMPT, run.proxy.url)
        ending = agents.run(tmp_path, launch)
        figures, stops = run.figures(), run.proxy.total("refusals", reason="turn_limit")
        for figure in (figures | {"turn_limit": stops}).items():
            record_property(*figure)

    assert figures["requests"] <= MOST_LOOP_REQUESTS
    assert stops == 1, ending.shown[-2000:]
    assert "Send a new message" in ending.shown, ending.shown[-2000:]
