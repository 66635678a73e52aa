"""What a test needs from the machine."""

import os
from pathlib import Path

import pytest


def missing(reason):
    """Skip for want of a program or of data, except in CI, which must have them all."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def data_folder():
    if not os.environ.get("PFSE_TEST_DATA"):
        missing("PFSE_TEST_DATA does not name the folder of recorded data sets")
    if not (folder := Path(os.environ["PFSE_TEST_DATA"]).resolve()).is_dir():
        missing(f"PFSE_TEST_DATA names {folder}, which is not a folder")
    return folder
