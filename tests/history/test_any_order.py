"""Runs, repeats, redos, late and revised outcomes, newcomers, saves, rebuilds, edits and undos.

Every new day must equal the last day of one backtest that is told when each outcome first came,
and its first value, or after a rebuild the corrected one. That backtest knows nothing of edits: it
has the first names, no forecast where a model was banned, and no outcome that was withdrawn or that
came for a dropped series. An undo puts back a copy of all that the test itself keeps.
"""

import copy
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
KEPT = ("series", "models", "days", "seen", "results", "learned", "latest", "arrival", "now")
KEPT += ("revisions", "banned", "pinned", "names", "dropped", "unheard", "gone", "is_rebuilt")
TOTALS = {"rule": "mlpoly", "hierarchy": {"m": "z"}, "bounds": (9, 11), "weight_col": "w"}


class Job(RuleBasedStateMachine):
    """With `lazy`, a twin on shards gets every call too, and must give the same answers."""

    def __init__(self, options, lazy=None):
        super().__init__()
        self.options, self.combiner = options, hr.Combiner(**options)
        self.has_totals = "hierarchy" in options  # Its part starts later, which must be accepted.
        self.folder = tempfile.TemporaryDirectory()
        self.lazy, self.twin = lazy, lazy and hr.Combiner(**options)
        self.series, self.models = ["m"], ["b", "c"]
        self.days, self.results = [], []
        self.learned, self.latest, self.arrival = {}, {}, {}  # by series and time
        self.now = self.revisions = 0
        self.seen, self.past = [], []  # the days without what was banned; a copy before each run
        self.banned, self.pinned, self.names, self.dropped = set(), None, {}, set()
        self.unheard, self.gone, self.is_rebuilt = set(), set(), False

    @initialize(seed=st.integers(0, 99))
    def start(self, seed):
        self.rng = np.random.default_rng(seed)
        self.issue(None)

    @rule(share=st.sampled_from([0.4, 1.0]), revise=st.booleans(), resend=st.booleans())
    def next_day(self, share, revise, resend):
        self.remember()
        self.now, self.is_rebuilt = DAY * len(self.days), False
        self.issue(self.send(share, revise, resend))

    @rule(back=st.integers(0, 2), revise=st.booleans())
    def repeat(self, back, revise):
        day = max(len(self.days) - 1 - back, 0)
        result = self.run(self.days[day], self.between_days(0.5, revise, resend=True))
        assert combined(result).equals(combined(self.results[day]))
        assert result.summary.issued == 0

    @rule()
    def outcomes_alone(self):
        self.run(None, self.between_days(0.7, revise=True, resend=False))

    @rule()
    def redo(self):
        self.remember()
        self.days.pop()
        self.seen.pop()
        self.results.pop()
        for key, arrival in self.arrival.items():
            if arrival >= DAY * len(self.days) and key not in self.gone:
                self.learned[key] = self.latest[key]
        self.issue(None, redo=True)
        self.revisions = self.combiner.status().revised  # Those of the day have merged.
        if self.is_rebuilt:
            self.relearn()

    @precondition(lambda self: len(self.models) < 4)
    @rule()
    def newcomers(self):
        self.models.append("ad"[len(self.models) - 2])
        self.series.append("zk"[len(self.models) - 3])

    @rule()
    def save_and_load(self):
        self.combiner.save(f"{self.folder.name}/one")
        self.combiner = hr.Combiner.load(f"{self.folder.name}/one")

    @rule(withdraw=st.booleans())
    def rebuild(self, withdraw):
        self.remember()
        keys = [self.any_of(self.latest)] if withdraw and self.latest else []
        table = self.named(self.outcomes(self.latest, keys))
        summary = self.combiner.rebuild(withdraw=table)
        if self.twin:
            assert self.twin.rebuild(self.lazy(self.outcomes({}, [])), withdraw=table) == summary
            self.save_twin()
        self.gone, self.is_rebuilt = self.gone.union(keys), True
        self.relearn()

    @rule(pin=st.booleans())
    def ban_or_pin_or_lift(self, pin):
        self.remember()
        model = self.any_of(self.days[-1].columns[3:])
        name = self.names.get(model, model)
        if model in self.banned:
            self.banned.remove(model)
            self.both("edit", unban=name)
        elif model == self.pinned:
            self.pinned = None
            self.both("edit", unpin=True)
        elif pin or self.banned:
            self.pinned = model
            self.both("edit", pin=name)
        else:
            self.banned.add(model)
            self.both("edit", ban=name)

    @rule(of_series=st.booleans())
    def rename(self, of_series):
        self.remember()
        day = self.days[-1]
        first = self.any_of(day["unique_id"] if of_series else day.columns[3:])
        old, new = self.names.get(first, first), f"{self.any_of('AZaz')}{self.rng.integers(10**6)}"
        self.names[first] = new = first if old != first and self.rng.random() < 0.3 else new
        self.both("edit", **{"rename_series" if of_series else "rename_models": {old: new}})

    @precondition(lambda self: len(set(self.series) & set(self.days[-1]["unique_id"])) > 1)
    @rule()
    def drop(self):
        self.remember()
        series = self.any_of(set(self.days[-1]["unique_id"]) & set(self.series) - {"m"})
        self.series.remove(series)
        self.dropped.add(series)
        self.both("edit", drop_series=self.names.get(series, series))

    @precondition(lambda self: self.past)
    @rule(times=st.integers(1, 3))
    def undo(self, times):
        for _ in self.past[-times:]:
            kept, status = self.past.pop()
            vars(self).update(kept)
            self.both("undo")
            assert self.combiner.status() == status

    def remember(self):
        kept = {name: copy.copy(getattr(self, name)) for name in KEPT}
        self.past.append((kept, self.combiner.status()))

    def both(self, method, **arguments):
        getattr(self.combiner, method)(**arguments)
        if self.twin:
            getattr(self.twin, method)(**arguments)
            self.save_twin()

    def relearn(self):
        self.learned = {key: y for key, y in self.latest.items() if key not in self.gone}

    def any_of(self, values):
        return sorted(values)[self.rng.integers(len(values))]

    def named(self, table):
        if table is None:
            return None
        table = table.with_columns(pl.col("unique_id").replace(self.names or {"": ""}))
        return table.rename(self.names, strict=False)

    def between_days(self, share, revise, resend):
        self.remember()
        self.now += 1
        actuals = self.send(share, revise, resend)
        if self.latest == self.past[-1][0]["latest"]:  # A run without news leaves nothing to undo.
            self.past.pop()
        return actuals

    def teardown(self):
        with self.folder:
            if not self.days:
                return
            self.next_day(1.0, revise=False, resend=True)
            history = self.combiner.history()
            assert combined(history).equals(combined(*self.results))
            issued = pl.concat(self.days, how="diagonal")
            assert_frame_equal(
                history.forecasts.select(self.named(issued).columns),
                self.named(issued),
                check_dtypes=False,
            )
            values = {key: y for key, y in self.latest.items() if key not in self.gone}
            assert history.forecasts["y"].to_list() == list(map(values.get, issued[KEYS].rows()))
            assert history.summary.revised == self.revisions
            if self.twin:
                assert_same_rows(self.twin.history().forecasts, history.forecasts)
                assert self.twin.status() == self.combiner.status()

    def run(self, forecasts, actuals, redo=False):
        # Each table comes under the first names, or the latest.
        tables = (forecasts, actuals)
        forecasts, actuals = (self.named(t) if self.rng.random() < 0.7 else t for t in tables)
        forecasts, how = self.weighed(forecasts), {"redo": redo, "accept": self.has_totals}
        result = self.combiner.run(forecasts, actuals, **how)
        if self.twin:
            found = self.twin.run(self.lazy(forecasts), self.lazy(actuals), shards=3, **how)
            assert found.summary == result.summary
            if forecasts is not None:
                assert_same_rows(found.forecasts.compute(), result.forecasts)
            self.save_twin()
        return result

    def weighed(self, table):
        if table is None or "weight_col" not in self.options:
            return table
        return table.with_columns(w=pl.col("ds") % 7 / 2)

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
            self.gone.discard(key)
            if key not in self.arrival:
                self.learned[key], self.arrival[key] = self.latest[key], self.now
                self.unheard |= {key} if key[0] in self.dropped else set()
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
        self.seen.append(self.days[-1].with_columns(**dict.fromkeys(self.banned, float("nan"))))
        outcomes = self.outcomes(self.learned, sorted(self.learned.keys() - self.unheard))
        table = pl.concat(self.seen, how="diagonal")
        table = table.join(outcomes, on=KEYS, how="left", maintain_order="left")
        backtest = hr.backtest(
            self.weighed(table), known_col="known", accept=self.has_totals, **self.options
        )
        expected = combined(backtest).tail(rows)
        if self.pinned:
            pin = self.days[-1][self.pinned].clip(*self.options.get("bounds", ()))
            if self.has_totals and "z" in self.series:  # The two meet between their pins.
                is_total, is_part = (self.days[-1]["unique_id"] == name for name in "mz")
                found = combined(self.results[-1])["Combined"]
                total, part = found.filter(is_total), found.filter(is_part)
                assert total.equals(part)
                assert (
                    (total - pin.filter(is_total)) * (total - pin.filter(is_part)) <= 1e-12
                ).all()
                pin = found.zip_with(is_total | is_part, pin)
            ends = {n: np.minimum if "-lo-" in n else np.maximum for n in expected.columns}
            expected = pl.DataFrame({n: end(expected[n], pin) for n, end in ends.items()})
            expected = expected.with_columns(Combined=pin)
        assert self.results[-1].summary.absent_series == ()
        assert_frame_equal(
            combined(self.results[-1]),
            expected,
            check_exact=len(self.models) == 2,
            rel_tol=1e-9,
        )


@pytest.mark.parametrize("options", [*OPTIONS.values(), TOTALS], ids=[*OPTIONS, "totals"])
def test_any_order_of_events_equals_one_backtest(options):
    quick = settings(max_examples=6, stateful_step_count=30)
    run_state_machine_as_test(lambda: Job(options), settings=quick)


def test_shards_give_the_same_as_one_process(lazy):
    quick = settings(max_examples=3, stateful_step_count=20)
    run_state_machine_as_test(lambda: Job({"rule": "mlpoly"}, lazy), settings=quick)
