"""Where a source belongs: the partition that Java's default partitioner gives its name as a key.

Only the partitions that the input had at first are homes, so no source ever moves.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pfse.arrays import Ints
from stream_app.kafka.client.writer import partition_of


@lru_cache(maxsize=2**17)
def home(source: str, partitions: int) -> int:
    return partition_of(source.encode(), partitions)


def homes(sources: Sequence[str], partitions: int) -> Ints:
    return np.array([home(source, partitions) for source in sources], np.int64)
