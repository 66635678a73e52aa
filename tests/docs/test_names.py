"""One name means one thing, and the names that the first release's manual shows stay where they were."""

import ast
import importlib
from collections import defaultdict

import pytest

from tests.support.release import ROOT

RELEASED = {
    "pfse": "Events Found IncompleteSearchWarning Query Result mine",
    "pfse.episodes.counts": "count_distribution expected_counts",
    "pfse.episodes.mining": "measure",
    "pfse.episodes.sliding": "SlidingMiner",
    "pfse.episodes.surprise": "LEVEL surprise",
}


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in [*ROOT.glob("pfse/**/*.py"), *ROOT.glob("stream_app/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(str(path.relative_to(ROOT)))
    assert "SlidingMiner" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


@pytest.mark.parametrize("module", RELEASED)
def test_the_released_names_can_be_imported(module):
    loaded = importlib.import_module(module)
    assert [name for name in RELEASED[module].split() if not hasattr(loaded, name)] == []
