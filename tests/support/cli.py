"""Runs the command line."""

import json
import sys

from click.testing import CliRunner

from stream_app.cli.main import main

#: The command, for tests that need a process of its own.
PFSE = [sys.executable, "-m", "stream_app.cli"]


def pfse(*arguments, stdin=None, env=None):
    """Run in this process. A traceback fails the test."""
    return CliRunner().invoke(main, [str(a) for a in arguments], input=stdin, env=env, catch_exceptions=False)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]
