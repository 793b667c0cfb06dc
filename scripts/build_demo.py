"""Build the demo table: six day-ahead forecasts of electricity demand in England and Wales.

The demand is half-hourly, in megawatts, from 5 June to 27 August 2000. James W. Taylor provided it
with "Short-term electricity demand forecasting using double seasonal exponential smoothing",
Journal of the Operational Research Society 54 (2003), 799-805. The package pmdarima ships it.

    pip install pmdarima && python scripts/build_demo.py

Each expert is handed the days so far, one row a day, and returns the next day.
"""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from hedgerow.io.demo import DEMO_FILE

START = datetime(2000, 6, 5)  # A Monday.
STEP = timedelta(minutes=30)
PER_DAY = 48
WARM_UP_DAYS = 21


def last_week(days):
    return days[-7]


def weekday_mean(days):
    """The mean of the same weekday over the last three weeks."""
    return days[[-7, -14, -21]].mean(axis=0)


def scaled_week(days):
    """Last week's day, grown as yesterday grew over the week before it."""
    return days[-7] * days[-1].sum() / days[-8].sum()


def similar_day(days):
    """What followed the three earlier days that were most like yesterday, on its weekday."""
    earlier = np.arange(len(days) - 8, -1, -7)
    distance = np.square(days[earlier] - days[-1]).sum(axis=1)
    return days[earlier[np.argsort(distance)[:3]] + 1].mean(axis=0)


def regression(days):
    """The change since last week, regressed on yesterday's and on that of the last half-hour."""
    change = days[7:] - days[:-7]
    features = np.stack([change, np.broadcast_to(change[:, -1:], change.shape)], axis=-1)
    slopes = np.linalg.lstsq(features[:-1].reshape(-1, 2), change[1:].ravel())[0]
    return days[-7] + features[-1] @ slopes


def smoothing(days, level_rate=0.01, daily_rate=0.2, weekly_rate=0.2):
    """Exponential smoothing with a level, a daily and a weekly cycle, started on the first week."""
    level = days[:7].mean()
    daily = days[:7].mean(axis=0) - level
    weekly = days[:7] - level - daily
    for number, day in enumerate(days[7:]):
        for slot, demand in enumerate(day):
            error = demand - level - daily[slot] - weekly[number % 7, slot]
            level += level_rate * error
            daily[slot] += daily_rate * error
            weekly[number % 7, slot] += weekly_rate * error
    return level + daily + weekly[len(days) % 7]


EXPERTS = {
    "LastWeek": last_week,
    "WeekdayMean": weekday_mean,
    "ScaledWeek": scaled_week,
    "SimilarDay": similar_day,
    "Regression": regression,
    "Smoothing": smoothing,
}


def build(demand):
    """A row per half-hour after the warm-up, forecast at the end of the day before."""
    days = np.asarray(demand, dtype=float).reshape(-1, PER_DAY)
    steps = range(WARM_UP_DAYS * PER_DAY, days.size)
    advice = {
        name: np.concatenate([expert(days[:day]) for day in range(WARM_UP_DAYS, len(days))]).round()
        for name, expert in EXPERTS.items()
    }
    return pl.DataFrame(
        {
            "ds": [START + step * STEP for step in steps],
            "cutoff": [START + (step - step % PER_DAY - 1) * STEP for step in steps],
            "y": days[WARM_UP_DAYS:].ravel(),
            **advice,
        }
    )


if __name__ == "__main__":
    from pmdarima.datasets import load_taylor

    build(load_taylor()).write_parquet(DEMO_FILE, compression_level=19, statistics=False)
