"""More small states in the current format: other layouts, shards, learners and bandits.

    python -m scripts.more_fixtures

Like those of `make_fixture`, the files of a released format are never made again.
"""

import json

import numpy as np
import polars as pl

import hedgerow as hr
from hedgerow.places import FORMAT
from scripts.make_fixture import DAYS, FIXTURES, STORED_DAYS, rounds, table

MODELS = ["a", "b", "c"]
TEXT = b"A hedge between keeps friendship green. " * 40 + bytes(range(256))


def shops():
    """Six series in two regions."""
    return pl.concat(
        table().with_columns(
            pl.col("y", *MODELS) * (copy + 1),
            unique_id=pl.col("unique_id") + str(copy),
            region=pl.col("unique_id"),
        )
        for copy in range(3)
    ).sort("cutoff", maintain_order=True)


def quantiles():
    levels = table().join(pl.DataFrame({"quantile": [0.1, 0.9]}), how="cross")
    shifted = levels.with_columns(pl.col(MODELS) + 2 * pl.col("quantile") - 1)
    return shifted.sort("cutoff", "unique_id", "ds", "quantile")


def bounds():
    return table().with_columns(
        (pl.col("a", "b") - 1).name.suffix("-lo-80"), (pl.col("a", "b") + 1).name.suffix("-hi-80")
    )


# By name: the table, the options, and the number of shards if the state is made with Dask.
JOBS = {
    "quantiles": (quantiles, {"rule": "auto"}, None),
    "bounds": (bounds, {"rule": "boa", "expire": 5}, None),
    "pooling": (shops, {"rule": "mlpoly", "pool": "region", "by": "horizon"}, None),
    "sharded": (shops, {"rule": "auto", "level": 80}, 8),
    "sharded-pools": (shops, {"rule": "ridge", "pool": "region"}, 2),
}
BANDITS = {
    "TsallisINF": lambda: hr.bandits.TsallisINF(3, seed=1),
    "Exp3IX": lambda: hr.bandits.Exp3IX(3, seed=2),
    "Exp4": lambda: hr.bandits.Exp4(3, experts=2, seed=3),
}


def on_dask(rows):
    import dask.dataframe as dd

    return dd.from_pandas(rows.to_pandas(), npartitions=2)


def day_of(rows, day):
    """A day's forecasts and its actuals."""
    keys = [name for name in ("unique_id", "region", "ds", "y") if name in rows]
    actuals = rows.filter(ds=day).select(keys).unique(maintain_order=True)
    return rows.filter(cutoff=day).drop("y"), actuals


def losses():
    advice, outcomes = rounds()
    return np.minimum(np.abs(advice - outcomes[:, None]) / 2, 1)


def pull(bandit, days):
    """The chance of each arm that is drawn. The last one's reward stays pending."""
    chances = []
    for day in days:
        if bandit.pending:
            bandit.update(day * 7 % 5 / 4)
        bandit.choose(*[[day % 3, 1]] * isinstance(bandit, hr.bandits.Exp4))
        chances.append(bandit.probability)
    return chances


def main(folder):
    expected = {}
    for name, (make, options, shards) in JOBS.items():
        rows, combiner = make(), hr.Combiner(**options)
        given = on_dask if shards else lambda frame: frame
        combiner.run(given(rows.filter(pl.col("cutoff") < STORED_DAYS - 1)), shards=shards)
        combiner.save(folder / name)
        combiner.run(*map(given, day_of(rows, STORED_DAYS - 1)))
        combiner.save(folder / name)
        for lock in (folder / name).glob("*.lock"):
            lock.unlink()
        rest = hr.backtest(rows, **options).forecasts.filter(pl.col("cutoff") >= STORED_DAYS)
        expected[name] = rest.select("^Combined.*$").to_dict(as_series=False)

    learner = hr.Learner(3, "adahedge")
    for each in losses()[:STORED_DAYS]:
        learner.update(each)
    learner.save(folder / "learner.npz")
    expected["learner"] = hr.play(losses(), "adahedge").weights[STORED_DAYS:].tolist()

    mixture, (advice, outcomes) = hr.Mixture(3, "auto"), rounds()
    for t in range(STORED_DAYS):
        if t:
            mixture.update(outcomes[t - 1])
        mixture.predict(advice[t])
    mixture.save(folder / "mixture-auto.npz")
    expected["mixture-auto"] = (
        hr.combine(advice, outcomes, "auto").predictions[STORED_DAYS:].tolist()
    )

    for name, start in BANDITS.items():
        pull(bandit := start(), range(STORED_DAYS))
        bandit.save(folder / f"{name}.npz")
        expected[name] = pull(start(), range(DAYS))[STORED_DAYS:]

    (folder / "text.packed").write_bytes(hr.compression.compress(TEXT))
    (folder / "more.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main(FIXTURES / f"format-{FORMAT}")
