import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.needs import data_folder

pytest_plugins = ["tests.support.kafka"]

# As the command does. A test process holds so many objects that the default would slow every test.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("PFSE_") and not name.startswith("PFSE_TEST_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def data():
    """The folder of recorded data sets."""
    return data_folder()
