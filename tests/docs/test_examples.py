"""Runs the manual's examples.

A `python` block is executed. In a `console` block, each `$` line is run, and the lines after it must appear
in its output in that order, with white space folded and `...` for any text.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tools.generate import files

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def run(command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        env=os.environ | {"PATH": path, "COLUMNS": "110"},
        check=False,
    )
    return done.returncode, " ".join(done.stdout.split())


def check_session(session):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", session, re.M):
        status, output = run(command)
        assert (status != 0) == ("Error:" in shown), f"{command}\n{output}"
        position = 0
        for piece in re.split(r"\n|\.\.\.", shown):
            piece = " ".join(piece.split())
            assert piece in output[position:], f"{command}\nlacks: {piece}\n{output[:3000]}"
            position = output.index(piece, position) + len(piece)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_do_what_the_page_shows(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            check_session(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert heading in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_generated_files_are_current():
    for path, text in files().items():
        assert path.read_text(encoding="utf-8") == text, "run make generated"
