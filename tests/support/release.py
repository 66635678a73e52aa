"""The code of a release, taken from this repository's history, to run beside the present code."""

import io
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

#: For each released format version of the state, the commit that wrote it: releases 0.1.0 and 0.2.0.
RELEASES = {1: "a62d5a4", 2: "22247e4"}

ROOT = Path(__file__).parents[2]


def released_tree(version=1):
    """That commit's files, or None without its history. The folder is kept for its compiled kernels."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pfse")
    folder = cache / f"release-{RELEASES[version]}"
    if not folder.exists():
        try:
            archive = subprocess.run(
                ["git", "archive", RELEASES[version]], cwd=ROOT, capture_output=True, check=True
            )
        except (OSError, subprocess.CalledProcessError):
            return None
        cache.mkdir(parents=True, exist_ok=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            unpacked = tempfile.mkdtemp(dir=cache)
            files.extractall(unpacked)
        Path(unpacked).rename(folder)
    return folder
