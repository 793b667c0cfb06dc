"""The expert that finds an earlier copy of the latest bytes, and predicts what came next there."""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import inline
from hedgerow.problems.compression.contexts import scramble

_SHORT, _LONG = 5, 16  # Copies are looked up by this many bytes.
_MAX_LENGTH = 31
_MAX_INDEX_BITS = 22
_SOURCE, _LENGTH, _MISSES, _ROLLING = range(4)

STRENGTHS = (_MAX_LENGTH + 1) * 4


class Matches(NamedTuple):
    latest: np.ndarray  # By hash, the position after the latest bytes with that hash.
    registers: np.ndarray  # Where the copy goes on, its length, its misses as bits, a hash.
    index_bits: int

    def follow(self, data: np.ndarray, position: int, recent: int) -> None:
        """Move on to `position`. A copy outlasts a wrong byte, until a longer one turns up."""
        source, length = self.registers[_SOURCE], self.registers[_LENGTH]
        hit = data[np.uint32(source)] == recent & 255
        length = min(length + 1, _MAX_LENGTH) if hit else 0
        misses = (self.registers[_MISSES] << 1 | (not hit)) & 0xFFFF
        source += 1
        # Each byte is shifted out after _LONG more.
        rolling = (self.registers[_ROLLING] * 8 + scramble(recent & 255)) & ((1 << 3 * _LONG) - 1)
        for kind in range(2):  # Long copies have the even entries, and short ones the odd.
            key = recent & ((1 << 8 * _SHORT) - 1) if kind else rolling
            index = np.uint32(scramble(key) >> (32 - self.index_bits) & -2 | kind)
            candidate = self.latest[index]
            self.latest[index] = position
            if length < _MAX_LENGTH and candidate != source:
                agreed = _agreement(data, candidate, position)
                if agreed > length and agreed >= _SHORT:
                    source, length, misses = candidate, agreed, 0
        self.registers[_SOURCE], self.registers[_LENGTH] = source, length
        self.registers[_MISSES], self.registers[_ROLLING] = misses, rolling

    def expected(self, data: np.ndarray) -> int:
        return data[np.uint32(self.registers[_SOURCE])]

    def strength(self) -> int:
        """Four times the copy's length, plus a grade from 0 to 3 for its last 16 misses."""
        misses = self.registers[_MISSES]
        once = misses & (misses - 1)
        twice = once & (once - 1)
        return self.registers[_LENGTH] * 4 + (misses > 0) + (once > 0) + (twice & (twice - 1) > 0)


@inline
def _agreement(data: np.ndarray, earlier: int, later: int) -> int:
    """How many bytes before the two positions are the same, up to _MAX_LENGTH."""
    count, most = 0, min(earlier, _MAX_LENGTH)
    while count < most:
        if data[np.uint32(earlier - 1 - count)] != data[np.uint32(later - 1 - count)]:
            break
        count += 1
    return count


def matches(size: int) -> Matches:
    """An expert that has seen nothing, with an index in proportion to `size` bytes."""
    index_bits = min(size.bit_length() + 1, _MAX_INDEX_BITS)
    return Matches(np.zeros(1 << index_bits, np.int32), np.zeros(4, np.int64), index_bits)
