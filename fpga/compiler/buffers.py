"""Room in the on-chip buffers, and how long its next tenant has to wait."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np


@dataclass(eq=False)
class Lease:
    """Some `words` of a buffer.

    They may be written once `free` descriptors of the buffer's reader are finished, and read once
    `filled` of its writer are.
    """

    words: range
    free: int
    filled: int = 0


class Buffer:
    """Hands out a buffer's words in turn, and remembers what they hold and who last reads them."""

    def __init__(self, words: int) -> None:
        self._last_reader = np.zeros(words, int)
        self._tenant: list[Lease | None] = [None] * words
        self._next = 0
        self._held: dict[Hashable, Lease] = {}

    def holding(self, content: Hashable) -> Lease | None:
        """The words that hold `content`, if nothing has replaced it."""
        lease = self._held.get(content)
        return (
            lease
            if lease and self._tenant[lease.words.start : lease.words.stop].count(lease) == len(lease.words)
            else None
        )

    def take(self, content: Hashable, size: int) -> Lease:
        """`size` words for `content`."""
        end = len(self._last_reader)
        starts = [self._next if self._next + size <= end else 0]
        if 4 * size > end:
            # Large tenants alternate between the two ends, so that two fit whenever they can.
            starts = [0, end - size]
        return self._lease(content, size, starts)

    def take_beside(self, other: Lease, content: Hashable, size: int) -> Lease | None:
        """`size` words at an end of the buffer that `other` leaves free, if there is one."""
        last = len(self._last_reader) - size
        starts = [0] * (size <= other.words.start) + [last] * (other.words.stop <= last)
        return self._lease(content, size, starts) if starts else None

    def _lease(self, content: Hashable, size: int, starts: list[int]) -> Lease:
        free, start = min((int(self._last_reader[start : start + size].max()), start) for start in starts)
        self._next = stop = start + size
        self._held[content] = lease = Lease(range(start, stop), free)
        self._tenant[start:stop] = [lease] * size
        return lease

    def read(self, lease: Lease, count: int) -> None:
        """Note that `lease` is needed until `count` descriptors of the reader are finished."""
        self._last_reader[lease.words.start : lease.words.stop] = count
