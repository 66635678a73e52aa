"""Remembers the answers to dense segments, which overlapping windows ask for again and again.

One table of fixed size serves the whole process. An answer is filed under a hash of everything it depends on,
so nothing ever has to be invalidated, and a newer answer simply overwrites one of its two places. It is
stored with a checksum of its key and itself. That makes a half-overwritten answer a miss, so threads need
no lock.
"""

import numpy as np

from pfse.arrays import Floats, Ints, lazy_zeros
from pfse.jit import as_int64, inner, short_loops, tiny

#: The longest answer that is kept.
LONGEST = 127

_SLOTS, _SLOT = 1 << 18, 16
_MASK = 2**63 - 1

MEMO = lazy_zeros(_SLOTS * _SLOT + LONGEST + 1, np.int64)


@tiny
def hash_mix(key: int, value: int) -> int:
    """A 63-bit hash of both."""
    key = ((key ^ value) * 0x2545F4914F6CDD1D) & _MASK
    return key ^ (key >> 32)


@inner
def recall(memo: Ints, key: int, answer: Floats) -> bool:
    """Whether the answer under `key` is known. Writes to `answer` either way."""
    short_loops()
    for choice in range(2):
        slot, check = ((key ^ choice) % _SLOTS) * _SLOT, key
        for place in range(len(answer)):
            bits = np.int64(memo[slot + 1 + place])
            answer[place] = bits.view(np.float64)
            check = hash_mix(check, as_int64(bits))
        if memo[slot] == check:
            return True
    return False


@inner
def remember(memo: Ints, key: int, answer: Floats, salt: int) -> None:
    """Keep `answer`. Any `salt` that varies lets two answers that want the same place come to share."""
    short_loops()
    slot = ((key ^ (hash_mix(key, salt) & 1)) % _SLOTS) * _SLOT
    for place in range(len(answer)):
        bits = np.float64(answer[place]).view(np.int64)
        memo[slot + 1 + place] = bits
        key = hash_mix(key, as_int64(bits))
    memo[slot] = key
