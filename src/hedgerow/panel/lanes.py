"""Which learner each forecast belongs to, under `by`, `pool` and quantile levels."""

from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.options import HORIZON, QUANTILE, Settings
from hedgerow.panel.keys import encode, encode_pairs
from hedgerow.panel.sheet import Sheet
from hedgerow.panel.state import Keys, Slots


def assign_slots(
    keys: Keys,
    settings: Settings,
    sheet: Sheet,
    series: np.ndarray,
    ranks: np.ndarray | None,
    quantiles: np.ndarray | None,
    uses_horizons: bool,
) -> tuple[Keys, Slots]:
    """The slots of the sheet's rows, and `keys` with the new ones added."""
    pools, splits, lanes = keys.pools, keys.splits, keys.lanes
    members, horizons = keys.members, keys.horizons
    group = series
    if settings.pool:
        pools, group = encode(pools, sheet.pools)
    lane = group
    if settings.by or quantiles is not None:
        columns = sheet.by.to_dict()
        if HORIZON in settings.by:
            columns.setdefault(HORIZON, pl.Series(ranks))
        if quantiles is not None:
            columns[QUANTILE] = pl.Series(quantiles)
        splits, split = encode(splits, pl.DataFrame(columns))
        lanes, lane = encode_pairs(lanes, group, split)
    member, horizon = lane, np.empty(0, np.int64)
    if settings.pool:
        members, member = encode_pairs(members, lane, series)
    if uses_horizons and ranks is not None:
        horizons, horizon = encode_pairs(horizons, lane, ranks)
    keys = replace(
        keys, pools=pools, splits=splits, lanes=lanes, members=members, horizons=horizons
    )
    return keys, Slots(series, group, lane, member, horizon)


def group_count(keys: Keys) -> int:
    groups = keys.series if keys.pools is None else keys.pools
    return 0 if groups is None else len(groups)


def bank_size(keys: Keys) -> tuple[int, int, int]:
    """How many lanes, series slots and horizon slots `keys` stands for."""
    lanes = len(keys.lanes) or group_count(keys)
    return lanes, len(keys.members) or lanes, len(keys.horizons)


def lane_quantiles(keys: Keys) -> np.ndarray:
    assert keys.splits is not None
    return keys.splits[QUANTILE].to_numpy()[keys.lanes[:, 1]]
