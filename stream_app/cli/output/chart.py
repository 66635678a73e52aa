"""A distribution of counts as bars of text."""

import math

from pfse.arrays import Floats

_MOST_BARS = 20
_WIDTH = 40
_EIGHTHS = " ▏▎▍▌▋▊▉"

#: Counts with less than this probability in all, at either end, are left out.
_TAIL = 5e-4


def chart(chances: Floats, threshold: int) -> list[str]:
    """`chances[n]` is the probability of count n. No bar holds counts on both sides of `threshold`."""
    below = chances.cumsum()
    low, high = int(below.searchsorted(_TAIL)), min(int(below.searchsorted(1 - _TAIL)), len(chances) - 1)
    size = math.ceil((high - low + 1) / _MOST_BARS)
    firsts = range(low - (low - threshold) % size, high + 1, size)
    bars = [(max(first, 0), first + size) for first in firsts]
    tallest = max(chances[first:stop].sum() for first, stop in bars)
    lines = [f"{'count':>15}  probability  at least"]
    for first, stop in bars:
        label = f"{first:,}" if stop - first == 1 else f"{first:,}-{stop - 1:,}"
        chance = chances[first:stop].sum()
        whole, rest = divmod(round(8 * _WIDTH * chance / tallest), 8)
        bar = ("█" * whole + _EIGHTHS[rest]).rstrip() + ("  ← min_count" if first == threshold else "")
        lines.append(f"{label:>15}  {chance:>11.3f}  {chances[first:].sum():>8.3f}  {bar}".rstrip())
    return lines
