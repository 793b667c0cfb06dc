"""The table of mistakes on real spam, as the manual prints it."""

from pathlib import Path

import hedgerow as hr
from examples import spam
from tests.reference import classic


def test_the_manual_shows_what_the_example_prints(data_folder):
    printed = spam.table(*spam.read_votes(data_folder))
    assert printed in (Path(__file__).parents[1] / "docs" / "labels.md").read_text(encoding="utf-8")
    for line in printed.splitlines()[2:]:
        _, expected, bound, best = map(float, line.split("|")[2:-1])
        assert best == 134
        assert expected <= bound


def test_the_votes_equal_those_of_exact_arithmetic(data_folder):
    votes, labels = spam.read_votes(data_folder)
    for twin in (classic.iterated_halving, classic.weighted_majority):
        run = hr.combine(votes, labels, twin.__name__, "zero_one")
        assert run.predictions.tolist() == twin(votes, labels)
