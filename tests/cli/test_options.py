import subprocess
import sys

import pytest

from stream_app.cli.main import COMMANDS
from stream_app.cli.options import load_settings
from stream_app.errors import BadInput
from stream_app.settings.values import format_duration, parse_duration
from tests.support.cli import pfse


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    config = tmp_path / "pfse.toml"
    config.write_text('min_count = 1\nmax_length = 1\nmax_span = "none"\nlateness = 1.5\n')
    monkeypatch.setenv("PFSE_MIN_COUNT", "2")
    monkeypatch.setenv("PFSE_MAX_LENGTH", "2")
    settings = load_settings({"min_count": "3"}, config, {"lateness": "9s", "every": "9s"})
    assert (settings.min_count, settings.max_length, settings.max_span) == (3, 2, None)
    assert (settings.lateness, settings.every) == (1_500_000_000, 9_000_000_000)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("max_spam = 1", "unknown setting 'max_spam'; did you mean max_span"),
        ("max_span = ", "not valid TOML"),
        ('max_span = "ten"', "max_span: 'ten' is not a duration"),
        ("max_span = -1", "max_span: -1 is not a duration"),
        ("min_count = 0", "min_count: .*greater than 0"),
        ("min_count = true", "min_count: "),
        ("min_probability = 90", "min_probability: "),
        ("window = 0", "window: must be longer than 0"),
        ('window = "99999d"', "longer than the limit of 3650d"),
        ('every = "2h"', r"every \(2h\) is longer than window \(1h\)"),
        ('frequency = "overlapped"', "frequency: .*distinct"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, content, message):
    config = tmp_path / "pfse.toml"
    config.write_text(content)
    with pytest.raises(BadInput, match=message):
        load_settings({}, config, {})


@pytest.mark.parametrize(
    ("text", "nanoseconds", "spelling"),
    [
        ("250ms", 250 * 10**6, "250ms"),
        ("0.1", 10**8, "100ms"),
        (90, 90 * 10**9, "90s"),
        ("1.5h", 5400 * 10**9, "90m"),
        ("7d", 7 * 86400 * 10**9, "7d"),
    ],
)
def test_durations(text, nanoseconds, spelling):
    assert parse_duration(text) == nanoseconds
    assert format_duration(nanoseconds) == spelling


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    result = pfse(command, "--help")
    assert result.exit_code == 0
    assert f" {command} [OPTIONS]" in result.stdout


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from stream_app.cli.main import main; main(['--help'], standalone_mode=False)", {"numba", "faust"}),
        ("import pfse; pfse.mine", {"aiohttp", "aiokafka", "click", "faust", "rich", "stream_app"}),
    ],
)
def test_what_is_not_needed_is_not_loaded(code, unwanted):
    shown = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    loaded = set(shown.splitlines()[-1].split())
    assert "sys" in loaded
    assert not loaded & unwanted
