"""Record what each version of each rule, wrapper and bandit stores.

    python -m scripts.pin_states

It adds the versions that have no record yet, and never changes one that has.
"""

import json
from pathlib import Path

import numpy as np

import hedgerow as hr
from hedgerow._engine.driver import Outputs, Rounds, Schedule
from hedgerow.forecasters.bank import Bank, Recipe
from hedgerow.forecasters.recipe import rule_names
from scripts.more_fixtures import BANDITS, pull

PINS = Path(__file__).parents[1] / "tests" / "forecasters" / "stored_states.json"
ROUNDS, EXPERTS = 24, 3
VOTING = ("halving", "iterated_halving", "weighted_majority")

# By name: the part to record, and a recipe that has it. A wrapper gets a rule that never learns.
CASES = {
    **{n: ("rule", Recipe(n, "zero_one" if n in VOTING else "square")) for n in rule_names()},
    "hedge with eta": ("rule", Recipe(hr.rules.Hedge(eta=0.5), "square")),
    "mlpoly with a range": ("rule", Recipe(hr.rules.MLPoly((0, 2)), "square")),
    "metagrad with rounds": ("rule", Recipe(hr.rules.MetaGrad(ROUNDS, (0, 2)), "square")),
    "stacked": ("rule", Recipe(hr.rules.Stacked(["ftl", "hedge"]), "square")),
    "experts": ("experts", Recipe("mean", "square")),
    "intervals": ("intervals", Recipe("mean", "square", levels=(80, 50))),
    "judge": ("judge", Recipe("mean", "square", levels=(80,))),
    "pooling of losses": ("pooling", Recipe("mean", "square", pooled=True)),
    "pooling of advice": ("pooling", Recipe("median", "square", pooled=True)),
    "draws": ("draws", Recipe("mean", "zero_one")),
}


def numbers(has_labels=False):
    """Advice and outcomes within [0, 1]. As labels, the first expert is never wrong."""
    rng = np.random.default_rng(0)
    outcomes = rng.uniform(0.3, 0.7, ROUNDS)
    advice = outcomes[:, None] + rng.uniform(-0.1, 0.1, (ROUNDS, EXPERTS)) * [1, 2, 3]
    return (advice.round(), advice[:, 0].round()) if has_labels else (advice, outcomes)


def play(bank, advice, outcomes, **more):
    """Play the rows in lane 0, and return the outputs."""
    rows = len(advice)
    weights, memos = np.zeros(advice.shape), np.zeros((rows, bank.memo_size))
    outputs = Outputs(np.zeros(rows), memos, weights, np.zeros(0))
    schedule = Schedule(np.zeros(1, np.int64), np.array([0, 2 * rows]))
    bank.run(Rounds(advice, outcomes), schedule, outputs, **more)
    return outputs


def describe(arrays):
    """Type, shape, and a sum in which each place counts differently, so that order shows."""
    return {
        name: [
            f"{array.dtype}{list(array.shape)}",
            float(np.arcsinh(np.nan_to_num(array.ravel())) @ np.cos(np.arange(array.size))),
        ]
        for name, array in arrays.items()
    }


def record(name):
    """The key of this case at its present version, and what it stores after a few rounds."""
    if name in BANDITS:
        pull(bandit := BANDITS[name](), range(ROUNDS))
        return f"{name}, version {bandit.state_version}", describe(bandit._stored()[1])
    part, recipe = CASES[name]
    bank = Bank(recipe, np.ones(EXPERTS)).grown(1, 2, 3)  # the first axis tells the scope
    memos = play(bank, *numbers(isinstance(recipe.loss, hr.losses.ZeroOne))).memos
    arrays = {n: array for n, array in bank.arrays().items() if n.startswith(f"{part}.")}
    return f"{name}, version {bank.versions[part]}", describe(arrays | {"memo": memos[-1]})


if __name__ == "__main__":
    pins = json.loads(PINS.read_text()) if PINS.exists() else {}
    pins = dict(map(record, [*CASES, *BANDITS])) | pins
    lines = (f" {json.dumps(key)}: {json.dumps(pin)}" for key, pin in sorted(pins.items()))
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
