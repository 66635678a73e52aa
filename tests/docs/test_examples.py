"""Runs the manual's `python` and `console` blocks, and checks its links."""

import re
import shutil
import subprocess

import pytest

from tests.support.manual import ROOT, blocks, commands, first_lacking, shell_environment
from tools.generate import files

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

#: The tutorial needs a broker, and has a test of its own.
EXAMPLES = {page.name: blocks(page.read_text(encoding="utf-8")) for page in PAGES if page.stem != "tutorial"}


def check_session(session):
    for command, shown in commands(session):
        done = subprocess.run(
            ["bash", "-c", command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=shell_environment(),
            check=False,
        )
        assert (done.returncode != 0) == ("Error:" in shown), f"{command}\n{done.stdout}"
        assert not first_lacking(shown, done.stdout), f"{command}\n{done.stdout[:3000]}"


@pytest.mark.parametrize("page", [page for page, examples in EXAMPLES.items() if examples])
def test_examples_do_what_the_page_shows(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in EXAMPLES[page]:
        if language == "python":
            exec(compile(text, page, "exec"), names)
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
