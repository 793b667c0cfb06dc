"""Inputs that are the same on every platform and version."""

import hashlib

PROSE = (
    b"A hedgerow is a line of shrubs and trees that marks the edge of a field. No single shrub "
    b"makes the hedge; each fills the gaps that the others leave. A mixture of experts is much the "
    b"same: no single expert makes the forecast, and each fills the gaps that the others leave.\n"
    b"def mix(weights, advice):\n    return sum(w * a for w, a in zip(weights, advice))\n"
    b"def mix_all(weights, rows):\n    return [mix(weights, advice) for advice in rows]\n"
    b"Na\xc3\xafve caf\xc3\xa9 \x00\xff\xfe\n"
)


def noise(size, seed=0):
    return hashlib.shake_128(bytes([seed])).digest(size)


def babble(size):
    """Scraps of PROSE in random order, with some noise between them."""
    draws = noise(size)
    scraps = zip(draws[::3], draws[1::3], draws[2::3], strict=False)
    return b"".join(PROSE[2 * a : 2 * a + b % 40] + bytes([c]) for a, b, c in scraps)[:size]
