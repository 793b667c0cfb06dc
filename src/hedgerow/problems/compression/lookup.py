"""The model's constant tables. They are built from integers alone, so all processors agree."""

import numpy as np

CERTAIN = 1 << 16  # The coder's probability 1.
NAT = 256  # A logit of 1.
MAX_LOGIT = 11 * NAT
BELIEF_BITS = 22  # The precision of an expert's learned probability,
COARSE_BITS = 12  # and how much of it decides its logit.

_MAX_COUNTS = (48, 28, 14, 8, 6, 5)  # A count's cap, by the count of the other bit.

History = tuple[int, int, int]  # Recent zeros, recent ones, and the last bit.


def _probabilities() -> np.ndarray:
    """CERTAIN / (1 + e ** -x), rounded, for each logit x from -MAX_LOGIT to MAX_LOGIT."""
    one = 1 << 64
    step = term = one
    for n in range(1, 9):
        term //= n * NAT
        step += term
    odds, upper = one, []
    for _ in range(MAX_LOGIT + 1):
        upper.append((2 * CERTAIN * odds // (odds + one) + 1) // 2)
        odds = odds * step // one
    return np.array([CERTAIN - p for p in upper[:0:-1]] + upper, np.uint16)


def _logits() -> np.ndarray:
    """The least logit whose probability reaches the middle of each coarse interval."""
    width = CERTAIN >> COARSE_BITS
    middles = np.arange(width // 2, CERTAIN, width)
    return (np.searchsorted(PROBABILITY, middles) - MAX_LOGIT).astype(np.int16)


def _after(history: History, bit: int) -> History:
    """Count `bit`, and forget some of the evidence against it."""
    same, other = history[bit], history[1 - bit]
    if other > 2:
        other = min((other + 3) // 2, len(_MAX_COUNTS) - 1)
    same = min(same + 1, _MAX_COUNTS[other])
    return (other, same, 1) if bit else (same, other, 0)


def _histories() -> list[History]:
    """Every reachable history, from the least evidence to the most. The first is empty."""
    found = [(0, 0, 0)]
    for history in found:
        found += [new for bit in (0, 1) if (new := _after(history, bit)) not in found]
    return sorted(found, key=lambda history: (history[0] + history[1], history))


PROBABILITY = _probabilities()
LOGIT = _logits()

_HISTORIES = _histories()
_NUMBERS = {history: number for number, history in enumerate(_HISTORIES)}
NEXT_HISTORY = np.array(
    [[_NUMBERS[_after(h, bit)] for h in _HISTORIES] for bit in (0, 1)], np.uint8
)
FIRST_BELIEF = np.array(
    [((4 * ones + 1) << BELIEF_BITS) // (4 * (zeros + ones) + 2) for zeros, ones, _ in _HISTORIES],
    np.int32,
)
