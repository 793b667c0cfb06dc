import math
from collections import defaultdict

import numpy as np
import pytest

from hedgerow.problems.compression import lookup, model
from tests.problems.compression.samples import PROSE, babble, noise
from tests.reference import compression as twin

INPUTS = {
    "prose": PROSE,
    "babble": babble(3000),
    "noise, which crowds the table and carries often": noise(1000),
    "runs": bytes(700) + b"\xff" * 700 + b"ab" * 200,
}


def test_integer_tables_equal_their_formulas():
    assert lookup.PROBABILITY.tolist() == twin.PROBABILITY
    assert lookup.LOGIT.tolist() == twin.LOGIT
    assert (lookup.PROBABILITY.min(), lookup.PROBABILITY.max()) == (1, lookup.CERTAIN - 1)


@pytest.mark.parametrize("data", INPUTS.values(), ids=INPUTS)
def test_code_equals_that_of_unbounded_integers(data):
    code = model.encode(data, 2 * len(data))
    assert code == twin.encode(data)
    assert model.decode(code, len(data)) == data


@pytest.mark.parametrize("data", INPUTS.values(), ids=INPUTS)
def test_code_length_is_the_log_loss(data):
    chances = [r.probability if r.bit else 65536 - r.probability for r in twin.rounds(data)]
    bits = sum(16 - math.log2(chance) for chance in chances)
    assert bits - 1 <= 8 * len(model.encode(data, 2 * len(data))) <= bits + 8 + 0.006 * len(chances)


def test_regret_to_each_expert_is_within_the_bound_of_gradient_descent():
    by_set = defaultdict(list)
    for played in twin.rounds(babble(3000)):
        by_set[played.weight_set].append(played[1:])
    for played in by_set.values():
        weights, logits, steps, probabilities, bits = map(np.array, zip(*played, strict=True))
        w, x, rates, p = weights / 2**24, logits / 256, steps / 4096, probabilities / 65536
        own = -np.log(np.where(bits, p, 1 - p)).sum()
        moves = (rates * (bits - p) ** 2 * (x**2).sum(axis=1)).sum() / 2
        for u in np.eye(7):
            rival = np.logaddexp(0, (1 - 2 * bits) * (x @ u)).sum()
            assert own - rival <= ((w - u) ** 2).sum(axis=1).max() / (2 * rates[-1]) + moves


def test_encoder_gives_up_exactly_when_out_of_room():
    length = len(model.encode(PROSE, len(PROSE)))
    assert model.encode(PROSE, length) is not None
    assert model.encode(PROSE, length - 1) is None
    assert model.encode(noise(5000), 10) is None


def test_decoder_stops_when_the_code_runs_out():
    code = bytes(2)  # Zeros decode to ones, which soon cost the least that a bit can.
    length, block = model._run(model.decoder(code), 1_000_000)
    assert length == -1
    assert np.count_nonzero(block) <= len(code) / -math.log2(1 - 1 / lookup.CERTAIN)


def test_short_blocks_round_trip_though_their_hashes_collide():
    for seed in range(200):
        data = bytes(byte % (2 + seed % 7) for byte in noise(1 + seed, seed))
        assert model.decode(model.encode(data, 2 * len(data) + 8), len(data)) == data
