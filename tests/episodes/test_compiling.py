"""The kernels mean the same uncompiled, and their cache never outlives their code."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

CALLER = """
from callee import number
from pfse.jit import kernel

@kernel
def caller():
    return number()

print(caller(), sum(caller.stats.cache_hits.values()))
"""
CALLEE = """
from pfse.jit import inner

@inner
def number():
    return {}
"""


def test_a_changed_callee_in_another_file_is_compiled_again(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_DISABLE_JIT": "0"}

    def run(number):
        (tmp_path / "callee.py").write_text(CALLEE.format(number))
        return subprocess.check_output(
            [sys.executable, "-B", "caller.py"], cwd=tmp_path, env=environment
        ).split()

    assert [run(1), run(1), run(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]


TAKER = """
from collections import namedtuple
from pfse.jit import kernel

Argument = {0} = namedtuple("{0}", "number")

@kernel
def take(argument):
    return argument.number
"""


def test_an_upgrade_may_rename_the_class_of_an_argument(tmp_path):
    for name in ("Old", "Renamed"):
        (tmp_path / "taker.py").write_text(TAKER.format(name))
        command = [sys.executable, "-B", "-c", "from taker import *; print(take(Argument(7)))"]
        environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_DISABLE_JIT": "0"}
        assert subprocess.check_output(command, cwd=tmp_path, env=environment).split() == [b"7"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(7))
    # A file in a folder's place stops even root.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    environment = {"PYTHONPATH": str(ROOT), "HOME": str(blocked)}
    done = subprocess.run(
        [sys.executable, "-B", "caller.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == ["7", "0"], done.stderr
    assert done.stderr.count("set NUMBA_CACHE_DIR") == 1


def test_the_kernels_pass_with_the_compiler_off():
    """Uncompiled, an index out of bounds or an overflow is an error."""
    quick = "mine_equals or numbers_of_any or ABABAB or late_changes or past_the_budget or kind_of_time"
    quick += " or may_return_unsurprising"
    arguments = ["tests/episodes", "-q", "-x", "-k", quick, "-W", "error", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *arguments],
        cwd=ROOT,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
