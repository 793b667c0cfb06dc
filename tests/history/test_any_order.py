"""Runs, repeats, redos, late and revised outcomes, newcomers, saves and rebuilds, in any order.

Every new day must equal the last day of one backtest that is told when each outcome first came,
and its first value, or after a rebuild the corrected one.
"""

import tempfile

import numpy as np
import polars as pl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.reference.days import OPTIONS, combined
from tests.scale.panels import assert_same_rows

# Days are far apart, so that the backtest can be told the order of what came between two.
DAY = 100
KEYS = ["unique_id", "ds"]
SCHEMA = {"unique_id": pl.String, "ds": pl.Int64, "y": pl.Float64, "known": pl.Int64}


class Job(RuleBasedStateMachine):
    """With `lazy`, a twin on shards gets every call too, and must give the same answers."""

    def __init__(self, options, lazy=None):
        super().__init__()
        self.options, self.combiner = options, hr.Combiner(**options)
        self.folder = tempfile.TemporaryDirectory()
        self.lazy, self.twin = lazy, lazy and hr.Combiner(**options)
        self.series, self.models = ["m"], ["b", "c"]
        self.days, self.results = [], []
        self.learned, self.latest, self.arrival = {}, {}, {}  # by series and time
        self.now = self.revisions = 0

    @initialize(seed=st.integers(0, 99))
    def start(self, seed):
        self.rng = np.random.default_rng(seed)
        self.issue(None)

    @rule(share=st.sampled_from([0.4, 1.0]), revise=st.booleans(), resend=st.booleans())
    def next_day(self, share, revise, resend):
        self.now = DAY * len(self.days)
        self.issue(self.send(share, revise, resend))

    @rule(back=st.integers(0, 2), revise=st.booleans())
    def repeat(self, back, revise):
        day = max(len(self.days) - 1 - back, 0)
        self.now += 1
        result = self.run(self.days[day], self.send(0.5, revise, resend=True))
        assert result.forecasts.equals(self.results[day].forecasts)
        assert result.summary.issued == 0

    @rule()
    def outcomes_alone(self):
        self.now += 1
        self.run(None, self.send(0.7, revise=True, resend=False))

    @rule()
    def redo(self):
        self.days.pop()
        self.results.pop()
        for key, arrival in self.arrival.items():
            if arrival >= DAY * len(self.days):
                self.learned[key] = self.latest[key]
        self.issue(None, redo=True)
        self.revisions = self.combiner.status().revised  # Those of the day have merged.

    @precondition(lambda self: len(self.models) < 4)
    @rule()
    def newcomers(self):
        self.models.append("ad"[len(self.models) - 2])
        self.series.append("zk"[len(self.series) - 1])

    @rule()
    def save_and_load(self):
        self.combiner.save(f"{self.folder.name}/one")
        self.combiner = hr.Combiner.load(f"{self.folder.name}/one")

    @rule()
    def rebuild(self):
        summary = self.combiner.rebuild()
        if self.twin:
            assert self.twin.rebuild(self.lazy(self.outcomes({}, []))) == summary
            self.save_twin()
        self.learned = dict(self.latest)

    def teardown(self):
        with self.folder:
            if not self.days:
                return
            self.next_day(1.0, revise=False, resend=True)
            history = self.combiner.history()
            assert combined(history).equals(combined(*self.results))
            keys = history.forecasts.select(KEYS).rows()
            assert history.forecasts["y"].to_list() == [self.latest.get(key) for key in keys]
            assert history.summary.revised == self.revisions
            if self.twin:
                assert_same_rows(self.twin.history().forecasts, history.forecasts)
                assert self.twin.status() == self.combiner.status()

    def run(self, forecasts, actuals, redo=False):
        result = self.combiner.run(forecasts, actuals, redo=redo)
        if self.twin:
            found = self.twin.run(self.lazy(forecasts), self.lazy(actuals), redo=redo, shards=3)
            assert found.summary == result.summary
            if forecasts is not None:
                assert_same_rows(found.forecasts.compute(), result.forecasts)
            self.save_twin()
        return result

    def save_twin(self):
        self.twin.save(f"{self.folder.name}/shards")
        self.twin = hr.Combiner.load(f"{self.folder.name}/shards")

    def send(self, share, revise, resend):
        due = {key for day in self.days for key in day.select(KEYS).rows() if key[1] <= self.now}
        sent = [key for key in sorted(due - set(self.latest)) if self.rng.random() < share]
        if revise and self.latest:
            key = list(self.latest)[self.rng.integers(len(self.latest))]
            sent.append(key)
            self.revisions += 1
        for key in sent:
            self.latest[key] = self.rng.normal(10)
            self.learned.setdefault(key, self.latest[key])
            self.arrival.setdefault(key, self.now)
        return self.outcomes(self.latest, self.latest if resend else sent).drop("known")

    def outcomes(self, values, keys):
        rows = [(*key, values[key], self.arrival[key]) for key in keys]
        return pl.DataFrame(rows, SCHEMA, orient="row")

    def issue(self, actuals, redo=False):
        cutoff, rows = DAY * len(self.days), 2 * len(self.series)
        keys = {"unique_id": self.series * 2, "cutoff": cutoff}
        keys["ds"] = cutoff + DAY * np.repeat([1, 2], len(self.series))
        self.days.append(
            pl.DataFrame(keys | {m: self.rng.normal(10, 1, rows) for m in self.models})
        )
        self.results.append(self.run(self.days[-1], actuals, redo=redo))
        outcomes = self.outcomes(self.learned, self.learned)
        table = pl.concat(self.days, how="diagonal")
        table = table.join(outcomes, on=KEYS, how="left", maintain_order="left")
        backtest = hr.backtest(table, known_col="known", **self.options)
        assert_frame_equal(
            combined(self.results[-1]),
            combined(backtest).tail(rows),
            check_exact=len(self.models) == 2,
            rel_tol=1e-9,
        )


@pytest.mark.parametrize("name", OPTIONS)
def test_any_order_of_events_equals_one_backtest(name):
    quick = settings(max_examples=5, stateful_step_count=20)
    run_state_machine_as_test(lambda: Job(OPTIONS[name]), settings=quick)


def test_shards_give_the_same_as_one_process(lazy):
    quick = settings(max_examples=4, stateful_step_count=20)
    run_state_machine_as_test(lambda: Job({"rule": "mlpoly"}, lazy), settings=quick)
