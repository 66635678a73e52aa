import tomllib

import pytest

from tests.support.cli import pfse


@pytest.fixture
def suggest(tmp_path):
    """A function that runs the command, saves its output as config.toml, and gives the settings."""

    def suggest(path, *options):
        result = pfse("suggest", path, *options)
        assert result.exit_code == 0, result.stderr
        (tmp_path / "config.toml").write_text(result.stdout, encoding="utf-8")
        return tomllib.loads(result.stdout) | {"comments": result.stdout}

    return suggest
