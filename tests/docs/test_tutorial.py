"""Types the tutorial into a terminal, with a real broker. Only the ports and the service's name differ."""

import shutil
import subprocess
from contextlib import ExitStack

from deploy.kafka import free_port
from tests.support.kafka_site import wait_for
from tests.support.manual import ROOT, blocks, commands, first_lacking, shell_environment


def test_the_tutorial_leads_from_a_file_to_a_notification(site, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    web_port, terminal = str(free_port()), tmp_path / "terminal.log"
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    text = text.replace("8099", str(free_port())).replace("6066", web_port)
    own = {"PFSE_BROKER": site.broker, "PFSE_NAME": site.name, "PFSE_WEB_PORT": web_port}

    def output(start=0):
        return terminal.read_bytes()[start:].decode(errors="replace")

    def enter(command, shown):
        start, background = terminal.stat().st_size, command.endswith(" &")
        # With exec, the process that is killed is the command itself and not a shell around it.
        line = f"exec {command.removesuffix(' &')}" if background else command
        process = subprocess.Popen(
            ["bash", "-c", line], cwd=tmp_path, stdout=log, stderr=log, env=shell_environment() | own
        )
        jobs.callback(process.wait)
        jobs.callback(process.kill)
        if background:
            wait_for(lambda: process.poll() or not first_lacking(shown, output(start)), shown)
            assert process.poll() is None, output(start)
        else:
            assert process.wait() == 0, output(start)
            if "RECEIVED" in shown:
                wait_for(lambda: not first_lacking(shown, output(start)), shown)
            assert not first_lacking(shown, output(start)), output(start)

    with terminal.open("ab") as log, ExitStack() as jobs:
        for _, session in blocks(text):
            for command, shown in commands(session):
                enter(command, shown)

    received = [line for line in output().splitlines() if line.startswith("RECEIVED")]
    assert sum("problem.opened" in line for line in received) == 1
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "101 (Pump started) → 102 (Flow reached)" in report.partition('id="routines"')[2]
    assert "205 (Filter pressure high) → 415 (Flow low)" in report.partition('id="quality"')[0]
