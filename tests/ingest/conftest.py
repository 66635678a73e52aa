import pytest

from tests.support.ingest import loader


@pytest.fixture
def load(tmp_path):
    return loader(tmp_path)
