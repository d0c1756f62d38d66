import io
import json
import os
import signal
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner
from rich.console import Console

from sapwood import Scheduler
from sapwood._cli import main
from sapwood._demo import screens
from sapwood._demo.match import Match
from sapwood._demo.play import Demo

COMMAND = [sys.executable, "-c", "from sapwood._cli import main; main()", "demo"]
HISTORY = ("checksum", "deeds", "doing", "seconds")


def demo(*arguments):
    return CliRunner().invoke(main, ["demo", *map(str, arguments)], catch_exceptions=False)


def history(*arguments):
    result = demo("--json", *arguments)
    assert result.exit_code == 0
    summary = json.loads(result.stdout)
    return {key: summary[key] for key in HISTORY}


def terminal(width=80, height=24):
    file, environment = io.StringIO(), {"TERM": "xterm"}
    return Console(file=file, force_terminal=True, width=width, height=height, _environ=environment)


def test_real_time_plays_the_history_that_fast_plays():
    arguments = ("--agents", 1000, "--seconds", 3.1, "--seed", 5)
    fast = history(*arguments, "--fast")
    assert fast["deeds"]["blows"] > 0
    assert history(*arguments) == fast


def test_the_checksum_depends_on_the_seed_and_not_on_the_process():
    arguments = ["--fast", "--agents", "300", "--seconds", "40"]
    other_process = subprocess.run([*COMMAND, "--json", *arguments], capture_output=True, check=True)
    checksum = history(*arguments)["checksum"]
    assert json.loads(other_process.stdout)["checksum"] == checksum
    assert history(*arguments, "--seed", 2)["checksum"] != checksum


@pytest.mark.parametrize(("agents", "opening"), [(1, "1 agent played 30 s"), (12, "12 agents played 30 s")])
def test_a_pipe_gets_a_plain_summary(agents, opening):
    output = demo("--fast", "--agents", agents, "--seconds", 30).output
    assert opening in output
    assert "checksum" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--agents 0", "--agents"),
        ("--agents 1000000000", "200000"),
        ("--seconds -1", "above 0"),
        ("--seconds nan", "above 0"),
        ("--seconds inf", "finite"),
        ("--fast --inspect", "leave out --fast"),
    ],
)
def test_bad_options_are_refused(arguments, complaint):
    result = demo(*arguments.split())
    assert result.exit_code == 2
    assert complaint in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("mode", [[], ["--fast"]], ids=["real time", "fast"])
def test_ctrl_c_ends_with_a_summary(mode):
    command = [*COMMAND, "--agents", "200", "--seconds", "1e6", "--json", *mode]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "wake-ups/s" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            output, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert json.loads(output)["completed"] is False


def test_a_trace_holds_twenty_monsters_and_changes_nothing(tmp_path):
    arguments = ("--fast", "--agents", 500, "--seconds", 20)
    assert history(*arguments, "--trace", tmp_path / "trace.json") == history(*arguments)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len({event["pid"] for event in events}) == 20
    assert {"patrol", "attack"} <= {event.get("name") for event in events}


def test_a_trace_that_cannot_be_written_is_refused(tmp_path):
    result = demo("--trace", tmp_path / "missing" / "trace.json")
    assert result.exit_code == 1
    assert "trace.json" in result.stderr


def test_inspect_serves_the_inspector_while_the_match_runs():
    command = [*COMMAND, "--agents", "20", "--inspect"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().removeprefix("Inspector: ").strip()
            assert url.startswith("http://127.0.0.1:")
            assert "sapwood" in httpx.get(url, trust_env=False, timeout=60).text
        finally:
            process.kill()


def test_inspect_without_the_web_extra_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "sapwood.inspector._server", raising=False)
    for name in ["hypercorn", *(name for name in sys.modules if name.startswith("hypercorn."))]:
        monkeypatch.setitem(sys.modules, name, None)
    result = demo("--inspect", "--agents", 1, "--seconds", 0.1)
    assert result.exit_code == 1
    assert "sapwood[web]" in result.stderr


def test_a_terminal_gets_the_live_view_and_is_restored():
    console = terminal()
    Demo(agents=200, seconds=0.3, seed=1, console=console).play_in_real_time()
    shown = console.file.getvalue()
    for part in ("200 agents", "wake-ups/s", "lag", "patrol", "close-up", "goblins"):
        assert part in shown
    assert "\x1b[?1049l" in shown[-30:]


def test_a_terminal_gets_a_progress_bar_when_fast():
    console = terminal()
    Demo(agents=50, seconds=5, seed=1, console=console).play_fast()
    assert "5 of 5 s" in console.file.getvalue()


@pytest.mark.parametrize("size", [(1, 1), (20, 3), (50, 4), (50, 5), (49, 30), (80, 21), (300, 90)], ids=str)
def test_the_view_fits_any_terminal(size):
    console = terminal(*size)
    with Scheduler(seed=1) as world:
        match = Match(world, 200, seconds=10)
        match.start()
        world.step(5)
        with screens.live_view(match, console, "") as update, console.capture() as capture:
            update()
    assert capture.get().count("\n") == size[1] - 1


def test_the_live_view_survives_a_narrow_encoding():
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252", "FORCE_COLOR": "1", "TERM": "xterm"}
    command = [*COMMAND, "--agents", "20", "--seconds", "0.3"]
    assert "━" in subprocess.check_output(command, env=environment, encoding="utf-8")
