"""Accuracy of the default rule on real forecasts: `python benchmarks/accuracy.py FOLDER`.

A set's score is the geometric mean over its series of the loss relative to a baseline's. Its lead
is that score over the best rival's. Tables for which FOLDER lacks the files are left out.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr
from hedgerow.forecasters.auto import PARTS, Auto

KEYS = ("unique_id", "ds", "cutoff", "quantile", "y", "as_of")
RIVALS = ("median", "inverse", "greedy_series", "greedy_global", "mlpoly", "ridge")
OPERA = ("opera_mlpol", "opera_boa", "opera_ridge")
MOST_BIASED = "temp_innsbruck"
HUBS = ("covid_quantile", "respicast_quantile", "metrocast_quantile", "flusight_quantile")
CLOSE, HELD_WITHIN, NOTICEABLE = 1.01, (0.8, 1.25), 0.001
VARIANTS = {"`auto`": {}, "`convex`": {"rule": "convex"}, "`pool=False`": {"pool": False}}


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def overall(leads):
    """Each lead is first held within limits, so that no one set decides it."""
    return geometric_mean(np.clip(list(leads), *HELD_WITHIN))


def read(folder, name):
    return pl.read_parquet(folder / f"{name}.parquet")


def plain_forecast(table, features=()):
    """The mean of the awake experts, or for quantiles their median at each level."""
    advice = pl.exclude(*KEYS, *features).cast(float).fill_nan(None)
    if "quantile" in table.columns:
        return table.select(pl.concat_list(advice).list.median()).to_series()
    return table.select(pl.mean_horizontal(advice)).to_series()


def score(table, baseline=None, final=None, **options):
    """Squared or pinball loss relative to `baseline`, on the `final` outcomes if there are any."""
    if baseline is None:
        baseline = plain_forecast(table, options.get("features", ()))
    if "as_of" in table.columns:
        options["known_col"] = "as_of"
    forecasts = hr.backtest(table, **options).forecasts.with_columns(baseline=baseline)
    if final is not None:
        forecasts = forecasts.drop("y").join(final, ["unique_id", "ds"])
    if "unique_id" not in table.columns:
        forecasts = forecasts.with_columns(unique_id=0)

    def loss(column):
        error = pl.col(column) - pl.col("y")
        if "quantile" not in table.columns:
            return (error**2).sum()
        return (((error > 0).cast(float) - pl.col("quantile")) * error).sum()

    ratios = forecasts.group_by("unique_id").agg(ratio=loss("Combined") / loss("baseline"))["ratio"]
    return geometric_mean(ratios.filter(ratios.is_finite() & (ratios > 0)))


def scores(folder, names, **options):
    def final(name):
        return (
            read(folder, f"{name}.final") if (folder / f"{name}.final.parquet").exists() else None
        )

    return {name: score(read(folder, name), final=final(name), **options) for name in names}


def rivals(folder, column="best"):
    """One rival's score on each set, by name. "best" is the best of all seven, in hindsight."""
    return dict(pl.read_csv(folder / "rivals.csv").select("dataset", column).rows())


def over(ours, theirs):
    return {name: ours[name] / theirs[name] for name in theirs}


def leads(folder, **options):
    best = rivals(folder)
    return over(scores(folder, best, **options), best)


def quantile_scores(folder, **options):
    """Pinball loss relative to the experts' median, by name."""
    names = sorted(path.stem for path in folder.glob("*_quantile*.parquet") if "." not in path.stem)
    return scores(folder, names, **options)


def published(folder):
    """The best of opera's three rules on each of the first twelve sets, by name."""
    return dict(
        pl.read_csv(folder / "scores.csv").select("dataset", pl.min_horizontal(OPERA)).rows()
    )


def point_scores(folder, rule):
    return scores(folder, published(folder), rule=rule)


def flusight_score(folder, **options):
    """Pinball loss relative to the CDC's own ensemble."""
    table, official = read(folder, "flusight_quantile"), read(folder, "flusight_official")
    joined = table.join(official, ["unique_id", "ds", "quantile"], "left", maintain_order="left")
    return score(table, joined["FluSight-ensemble"], **options)


def show(header, rows):
    if not rows:
        return
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(f"{x:.4f}" if isinstance(x, float) else str(x) for x in row) + " |")
    print(flush=True)


def show_sets(best, points):
    auto, *others = points.values()
    rows = [[n, best[n], auto[n], auto[n] / best[n], *(each[n] for each in others)] for n in best]
    show(["set", "best rival", "`auto`", "lead", *list(points)[1:]], rows)


def standing(label, ours, best):
    found = over(ours, best).values()
    close = f"{sum(lead <= CLOSE for lead in found)} of {len(best)}"
    return [label, float(np.median([ours[n] for n in best])), close, max(found), overall(found)]


def show_standings(folder, best, points):
    rows = [standing(label, ours, best) for label, ours in points.items()]
    for start, half in enumerate(("odd", "even")):
        some = dict(list(best.items())[start::2])
        rows.append(standing(f"`auto`, {half} rows", points["`auto`"], some))
    rows.append(standing("mean", dict.fromkeys(best, 1.0), best))
    rows += [standing(rival, rivals(folder, rival), best) for rival in RIVALS]
    show(["rule", "median score", f"lead at most {CLOSE}", "worst lead", "overall lead"], rows)


def show_against_opera(folder, points):
    opera = published(folder)
    others = [name for name in opera if name != MOST_BIASED]
    rows = [
        [
            label,
            *(geometric_mean(map(ours.get, names)) for names in (opera, others)),
            max(map(ours.get, opera)),
            f"{sum(ours[name] <= opera[name] for name in opera)} of {len(opera)}",
        ]
        for label, ours in {**points, "best of opera": opera}.items()
    ]
    show(["rule", "geometric mean", f"without {MOST_BIASED}", "worst", "at or below opera"], rows)


def show_quantiles(folder, quantiles):
    columns = quantiles.values()
    rows = [[name, *(each[name] for each in columns)] for name in quantiles["`auto`"]]
    if set(HUBS) <= set(quantiles["`auto`"]):
        rows.append(["the four hubs", *(geometric_mean(map(each.get, HUBS)) for each in columns)])
    show(["quantiles", *quantiles], rows)
    if (folder / "flusight_official.parquet").exists():
        variants = VARIANTS | {"`pool=True`": {"pool": True}}
        row = [flusight_score(folder, **options) for options in variants.values()]
        show(["over the CDC's ensemble", *variants], [["flusight_quantile", *row]])


def show_features(folder, auto):
    rows = []
    for name in (name for name in auto if (folder / f"{name}.features.parquet").exists()):
        table, known = read(folder, name), read(folder, f"{name}.features")
        keys = [column for column in known.columns if column in KEYS]
        real = [column for column in known.columns if column not in KEYS]
        noise = pl.DataFrame(np.random.default_rng(0).normal(size=(len(table), 3)))
        with_real = score(table.join(known, keys, "left", maintain_order="left"), features=real)
        with_noise = score(table.hstack(noise), features=noise.columns)
        rows.append([name, ", ".join(real), auto[name], with_real, with_noise])
    show(["set", "features", "without", "with them", "with three of noise"], rows)


def show_ablation(folder, best, auto, quantiles):
    rows = []
    for part in PARTS:
        rule = Auto(without=(part,))
        ours = scores(folder, best, rule=rule)
        changes = np.array(list(over(ours, auto).values())) - 1
        worse, better = (changes > NOTICEABLE).sum(), (changes < -NOTICEABLE).sum()
        most = f"{list(auto)[changes.argmax()]} {changes.max():+.1%}"
        ratios = over(quantile_scores(folder, rule=rule), quantiles).values()
        change = f"{geometric_mean(ratios) - 1:+.1%}" if quantiles else "-"
        rows.append([f"`{part}`", overall(over(ours, best).values()), worse, better, most, change])
    show(["without", "overall lead", "sets worse", "sets better", "most hurt", "quantiles"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the Parquet files and rivals.csv")
    folder = parser.parse_args().folder
    best = rivals(folder)
    points = {label: scores(folder, best, **options) for label, options in VARIANTS.items()}
    show_sets(best, points)
    show_standings(folder, best, points)
    if (folder / "scores.csv").exists():
        show_against_opera(folder, points)
    quantiles = {label: quantile_scores(folder, **options) for label, options in VARIANTS.items()}
    show_quantiles(folder, quantiles)
    show_features(folder, points["`auto`"])
    show_ablation(folder, best, points["`auto`"], quantiles["`auto`"])


if __name__ == "__main__":
    main()
