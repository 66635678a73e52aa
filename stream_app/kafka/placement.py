"""Where a source belongs: the partition that Java's default partitioner gives its name as a key."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from aiokafka.partitioner import murmur2

from pfse.arrays import Ints

#: The header on what `send` writes. Those records are read as plain events, whatever the field mapping.
PLAIN = ("pfse_format", b"plain")


@lru_cache(maxsize=2**17)
def home(source: str, partitions: int) -> int:
    return int(murmur2(source.encode()) & 0x7FFFFFFF) % partitions


def homes(sources: Sequence[str], partitions: int) -> Ints:
    return np.array([home(source, partitions) for source in sources], np.int64)
