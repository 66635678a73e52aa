"""Remembers the answers to dense stretches, which overlapping windows ask for again and again.

One table of fixed size serves the whole process. An answer is filed under a hash of everything it depends on,
so nothing ever has to be invalidated, and a newer answer simply overwrites whatever is in its way. It is
stored with a checksum of its key and itself. That makes a half-overwritten answer a miss, so threads need
no lock.
"""

import numpy as np

from pfse.arrays import Floats, Ints
from pfse.jit import inner, wide

#: The longest answer that is kept.
LONGEST = 127

_SLOTS, _SLOT = 1 << 16, 16
_MASK = 2**63 - 1

MEMO = np.zeros(_SLOTS * _SLOT + LONGEST + 1, np.int64)


@inner
def stir(key: int, value: int) -> int:
    """A 63-bit hash of both."""
    key = ((key ^ value) * 0x2545F4914F6CDD1D) & _MASK
    return key ^ (key >> 32)


@inner
def recall(memo: Ints, key: int, answer: Floats) -> bool:
    """Whether the answer under `key` is known. Writes to `answer` either way."""
    slot = key % _SLOTS * _SLOT
    for place in range(len(answer)):
        bits = np.int64(memo[slot + 1 + place])
        answer[place] = bits.view(np.float64)
        key = stir(key, wide(bits))
    return bool(memo[slot] == key)


@inner
def remember(memo: Ints, key: int, answer: Floats) -> None:
    slot = key % _SLOTS * _SLOT
    for place in range(len(answer)):
        bits = np.float64(answer[place]).view(np.int64)
        memo[slot + 1 + place] = bits
        key = stir(key, wide(bits))
    memo[slot] = key
