import pytest

from tests.support.kafka import require_java
from tests.support.kafka_cluster import ThreeBrokers


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require_java()
    with ThreeBrokers(tmp_path_factory.mktemp("cluster")) as brokers:
        yield brokers
