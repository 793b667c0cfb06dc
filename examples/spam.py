"""Spam detection: mistakes of the rules that combine 23 filters, beside their proven bounds.

    python examples/spam.py FOLDER

FOLDER holds spam_assassin.parquet: a row per message of the Apache SpamAssassin public corpus in
order of time (`ds`, `cutoff`), its label `y`, and a column of 0/1 votes per filter.
"""

import argparse
from pathlib import Path

import polars as pl

import hedgerow as hr

RULES = {
    "Iterated Halving": "iterated_halving",
    "Weighted Majority": "weighted_majority",
    "Randomized Weighted Majority, epsilon = 1/2": hr.rules.RandomizedWeightedMajority(epsilon=0.5),
    "Randomized Weighted Majority, guess and double": "rwm",
    "Follow the Leader": "ftl",
    "LLR": "llr",
}


def read_votes(folder):
    messages = pl.read_parquet(Path(folder) / "spam_assassin.parquet")
    messages = messages.sort("ds", maintain_order=True)
    return messages.drop("ds", "cutoff", "y").to_numpy(), messages["y"].to_numpy()


def table(votes, labels):
    """Markdown. A bound on the regret plus the best filter's mistakes bounds the rule's."""
    best = (votes != labels[:, None]).sum(axis=0).min()
    lines = ["| rule | mistakes | expected | bound | best filter |", "|---|--:|--:|--:|--:|"]
    for name, rule in RULES.items():
        run = hr.combine(votes, labels, rule, loss="zero_one")
        made, expected, bound = run.mistakes[-1], run.expected_mistakes[-1], best + run.bound[-1]
        lines.append(f"| {name} | {made} | {expected:.1f} | {bound:.1f} | {best} |")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    print(table(*read_votes(parser.parse_args().folder)))
