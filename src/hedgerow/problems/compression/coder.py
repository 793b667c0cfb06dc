"""A binary arithmetic coder. Both directions have the same methods, so one loop drives either.

`code(probability, bit)` takes the probability of a 1, strictly between 0 and `CERTAIN`, and returns
the bit: the encoder the one that it is given, the decoder the one that it reads.
"""

from typing import NamedTuple

import numpy as np

from hedgerow._engine import inline

_FULL = 1 << 32
_NARROW = 1 << 24  # An interval below this width is widened by a byte.
_OFFSET, _WIDTH, _BYTES = range(3)

# The decoder holds four bytes at a time, of which the encoder's last needs to fix only one.
_READ_AHEAD = 3
# A bit costs at most two bytes, and `exhausted` is asked once in eight bits.
_SLACK = 32


class Encoder(NamedTuple):
    original: np.ndarray
    code_bytes: np.ndarray
    registers: np.ndarray  # The interval's low end and width, and the bytes written.

    def given(self, position: int) -> int:
        return np.int64(self.original[np.uint64(position)])  # type: ignore[return-value]

    def code(self, probability: int, bit: int) -> int:
        low, width = self.registers[_OFFSET], self.registers[_WIDTH]
        split = (width * probability) >> 16
        low += split & (bit - 1)
        width = _part(width, split, bit)
        while width < _NARROW:
            low = self.emit(low)
            width <<= 8
        self.registers[_OFFSET], self.registers[_WIDTH] = low, width
        return bit

    def emit(self, low: int) -> int:
        """Write the top byte of `low`, carry into those before it, and return the rest."""
        place = self.registers[_BYTES]
        self.registers[_BYTES] = place + 1
        self.code_bytes[place] = (low >> 24) & 255
        carry = low >= _FULL
        while carry:
            place -= 1
            carry = self.code_bytes[place] == 255
            self.code_bytes[place] = (self.code_bytes[place] + 1) & 255
        return (low & (_NARROW - 1)) << 8

    def exhausted(self) -> bool:
        return self.registers[_BYTES] > len(self.code_bytes) - _SLACK

    def finish(self) -> int:
        """End the code, and return its length."""
        self.emit(self.registers[_OFFSET] + _NARROW - 1)
        return self.registers[_BYTES]


class Decoder(NamedTuple):
    code_bytes: np.ndarray
    registers: np.ndarray  # The code's place in the interval, the width, and the bytes read.

    def given(self, position: int) -> int:
        return 0

    def code(self, probability: int, unknown: int) -> int:
        offset, width = self.registers[_OFFSET], self.registers[_WIDTH]
        split = (width * probability) >> 16
        bit = 1 if offset < split else 0
        offset -= split & (bit - 1)
        width = _part(width, split, bit)
        while width < _NARROW:
            offset = (offset << 8) | self.code_bytes[self.registers[_BYTES]]
            self.registers[_BYTES] += 1
            width <<= 8
        self.registers[_OFFSET], self.registers[_WIDTH] = offset, width
        return bit

    def exhausted(self) -> bool:
        return self.registers[_BYTES] - _READ_AHEAD > len(self.code_bytes) - _SLACK

    def finish(self) -> int:
        """The length of the code that the bits so far account for."""
        return self.registers[_BYTES] - _READ_AHEAD


@inline
def _part(width: int, split: int, bit: int) -> int:
    """`split` for a 1 and the rest of `width` for a 0, without a branch to mispredict."""
    return split + ((width - 2 * split) & (bit - 1))


def encoder(original: bytes, room: int) -> Encoder:
    """An encoder that is exhausted once it has written more than `room` bytes."""
    registers = np.array([0, _FULL, 0], np.int64)
    return Encoder(np.frombuffer(original, np.uint8), np.empty(room + _SLACK, np.uint8), registers)


def decoder(code: bytes) -> Decoder:
    """A decoder that is exhausted once it needs more bytes than `code` has."""
    padded = code + bytes(_SLACK)
    registers = np.array([int.from_bytes(padded[:4], "big"), _FULL, 4], np.int64)
    return Decoder(np.frombuffer(padded, np.uint8), registers)
