"""Format version 1's model and coder in Python's unbounded integers, with tables from floats."""

import bisect
import math
from collections import defaultdict
from typing import NamedTuple

PROBABILITY = [round(65536 / (1 + math.exp(-x / 256))) for x in range(-2816, 2817)]
LOGIT = [bisect.bisect_left(PROBABILITY, 16 * n + 8) - 2816 for n in range(4096)]
EMPTY = (0, 0, 0)


class Round(NamedTuple):
    weight_set: tuple
    weights: list
    logits: list
    step: int
    probability: int
    bit: int


def scramble(value):
    return value * 0x9E3779B97F4A7C15 % 2**64 // 2**32


def after(history, bit):
    counts = list(history[:2])
    if counts[1 - bit] > 2:
        counts[1 - bit] = min((counts[1 - bit] + 3) // 2, 5)
    counts[bit] = min(counts[bit] + 1, (48, 28, 14, 8, 6, 5)[counts[1 - bit]])
    return (*counts, bit)


def find_slot(table, bits, key):
    code = scramble(key)
    first, check = code >> (32 - bits), code % 256
    for index in (first, first ^ 1):
        if table[index][0] == check:
            return table[index]
    index = min(first, first ^ 1, key=lambda i: (sum(table[i][1][:2]), table[i][1]))
    table[index] = [check] + [EMPTY] * 15
    return table[index]


def first_belief(expert, situation):
    if expert < 5:
        zeros, ones, _ = situation
        return (4 * ones + 1) * 2**22 // (4 * (zeros + ones) + 2)
    if expert == 6 or situation < 2:
        return 2**21
    doubt = 2**22 // (3 + situation // 8)
    return 2**22 - doubt if situation % 2 else doubt


def matches(data):
    """Before each byte: the byte that the match expects, its length, and its count of misses."""
    bits = min(len(data).bit_length() + 1, 22)
    seen, latest, source, length, misses = b"\0", {}, 0, 0, []
    for byte in data:
        yield seen[source], length, sum(misses[-16:])
        misses.append(seen[source] != byte)
        length = 0 if misses[-1] else min(length + 1, 31)
        seen, source = seen + bytes([byte]), source + 1
        long = sum(scramble(b) * 8**age for age, b in enumerate(seen[:-17:-1])) % 2**48
        for kind, key in enumerate([long, int.from_bytes(seen[-5:], "big")]):
            index = (scramble(key) >> (33 - bits), kind)
            candidate, latest[index] = latest.get(index, 0), len(seen)
            agreed = 0
            while agreed < min(candidate, 31) and seen[candidate - 1 - agreed] == seen[-1 - agreed]:
                agreed += 1
            if candidate != source and agreed > max(length, 4):
                source, length, misses = candidate, agreed, []


def rounds(data):
    """What the mixer saw and said at each bit."""
    slot_bits = min(max((4 * len(data)).bit_length(), 12), 22)
    table = defaultdict(lambda: [0] + [EMPTY] * 15)
    weights, beliefs = defaultdict(lambda: [5 * 2**20] * 7), {}
    step, pull, word, last_word = 44 * 2**16, 200 * 2**16, 0, 0
    for position, (expected, length, misses) in enumerate(matches(data)):
        byte, recent = data[position], int.from_bytes(data[:position][-6:], "big")
        keys = [recent % 256**order for order in (1, 2, 4, 6)] + [last_word * 256 + recent % 256]
        strength = 4 * length + sum(misses > n for n in (0, 1, 3))
        for done in range(8):
            partial, bit = (256 + byte) >> (8 - done), (byte >> (7 - done)) % 2
            if done % 4 == 0:
                codes = [256 * key + 32 * k + partial for k, key in enumerate(keys)]
                places = [find_slot(table, slot_bits, code) for code in codes]
                node = 1
            histories = [slot[node] for slot in places]
            agrees = (256 + expected) >> (8 - done) == partial
            guess = 2 * strength + (expected >> (7 - done)) % 2 if agrees else 0
            situations = list(enumerate([*histories, guess, partial]))
            logits = [LOGIT[beliefs.setdefault(s, first_belief(*s)) // 1024] for s in situations]
            grade = sum(length >= n for n in (0, 6, 16, 31)) if agrees else 0
            chosen = (sum(history != EMPTY for history in histories[1:]), grade)
            pairs = list(zip(weights[chosen], logits, strict=True))
            blend = sum(w * x for w, x in pairs) // 2**24
            probability = PROBABILITY[min(max(blend, -2816), 2816) + 2816]
            yield Round(chosen, weights[chosen], logits, step >> 16, probability, bit)

            error = (65536 * bit - probability) * (step >> 16)
            weights[chosen] = [w + error * x // 4096 for w, x in pairs]
            for s in situations:
                beliefs[s] += (bit * (2**22 - 1) - beliefs[s]) * (pull >> 16) // 4096
            for slot, history in zip(places, histories, strict=True):
                slot[node] = after(history, bit)
            node = 2 * node + bit
        is_letter = byte >= 128 or byte == ord("_") or chr(byte).isalpha()
        word = scramble(256 * word + (byte | 32)) if is_letter else 0
        last_word = word or last_word
        step -= (step - 8 * 2**16) // 2**15
        pull -= (pull - 24 * 2**16) // 2**12


def encode(data):
    """The code as one long number, which needs no carries."""
    low, width, length = 0, 2**32, 1
    for *_, probability, bit in rounds(data):
        split = width * probability // 65536
        low, width = (low, split) if bit else (low + split, width - split)
        while width < 2**24:
            low, width, length = 256 * low, 256 * width, length + 1
    return (-(-low // 2**24)).to_bytes(length, "big")
