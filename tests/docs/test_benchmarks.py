"""The benchmarks are not run in CI, so this keeps them from falling behind the code."""

import importlib

from benchmarks.__main__ import NAMES
from tests.support.release import ROOT

HELPERS = {"labelled", "service.peers", "service.support"}


def test_every_benchmark_is_listed_and_can_be_imported():
    folder = ROOT / "benchmarks"
    files = [*folder.glob("[a-z]*.py"), *folder.glob("service/[a-z]*.py")]
    found = {".".join(path.relative_to(folder).with_suffix("").parts) for path in files}
    assert found - HELPERS | {"paper"} == set(NAMES)
    for name in NAMES:
        importlib.import_module(f"benchmarks.{name}")
