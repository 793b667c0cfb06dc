"""Forecast against outcome, for one series or for all those that a page can switch between."""

import numpy as np

from hedgerow.errors import InputError
from hedgerow.losses import ClassBrier, ClassLog, Linear
from hedgerow.panel.ordering import Order
from hedgerow.report import drawing
from hedgerow.report.drawing import COMBINED_PEN, INK, ORANGE, Figure, Pen, Spec
from hedgerow.report.study import Study, frame, totals
from hedgerow.report.timeline import thin

MOST_POINTS = 3200
MOST_BANDS = 2
_DOTTED_POINTS, _THICK_POINTS = 120, 400
_PERIODS_OF_CHANCES = 40
_ROWS_PER_CHANCE = 20

Band = tuple[np.ndarray, np.ndarray]


def forecast(
    study: Study,
    chosen: np.ndarray,
    points: int = MOST_POINTS,
    horizon: int | None = None,
    last: int | None = None,
) -> Figure:
    """The series numbered in `chosen`, which rises. The column "series" counts through them."""
    if isinstance(study.view.loss, Linear):
        raise InputError("A run of play has losses only, and no forecasts to draw.")
    places = places_among(study, chosen)
    if has_events(study):
        return _chances(study, places, len(chosen))
    wanted, horizons = places >= 0, study.view.keys["horizon"].to_numpy()
    if horizon is not None:
        wanted &= horizons == horizon
        if not wanted.any():
            raise InputError(f"No forecast has horizon {horizon}; the longest is {horizons.max()}.")
    if last is not None:
        is_used = np.zeros(len(study.timeline), bool)
        is_used[study.timeline.ranks[wanted]] = True
        wanted &= study.timeline.ranks >= np.flatnonzero(is_used)[-last:][0]
    rows, bands, centre = _line_and_bands(study, places, wanted)
    starts = np.flatnonzero(np.diff(places[rows], prepend=-1))
    outcomes, combined = study.outcomes[rows], study.view.combined.to_numpy()[rows]
    widest = bands[0][1] if bands else ()
    kept = thin([outcomes, combined, *widest], points, starts)

    columns = {"outcome": outcomes[kept], "combined": combined[kept]}
    labels = {"outcome": "outcome", "combined": centre}
    for number, (level, (low, high)) in enumerate(bands):
        columns |= {f"low{number}": low[kept], f"high{number}": high[kept]}
        labels |= {f"low{number}": f"{level:g}% from", f"high{number}": f"{level:g}% to"}
    series, times = places[rows[kept]], study.timeline.positions[study.timeline.ranks[rows[kept]]]
    pieces = _pieces(series, times)
    data = frame({"series": series.astype(np.uint16), "time": times, "piece": pieces} | columns)

    notes = []
    if bands:
        levels = " and ".join(f"{level:g}%" for level, _ in reversed(bands))
        notes.append(f"Shaded: the {levels} interval{'s' * (len(bands) > 1)}.")
    if horizon is None and np.count_nonzero(wanted) > len(rows) * _level_count(study):
        notes.append("Each time shows its latest forecast.")
    if len(kept) < len(rows):
        notes.append("Thinned to fit, keeping the highs and lows of every stretch.")
    title = "Forecast and outcome" + (f": the last {last:,} times" if last else "")
    longest = int(np.bincount(series).max(initial=0))
    return Figure(title, " ".join(notes), data, _layers(study, labels, len(bands), longest))


def places_among(study: Study, chosen: np.ndarray) -> np.ndarray:
    """For each row, its series' place in `chosen`, or -1."""
    places = np.full(len(study.series.names), -1)
    places[chosen] = np.arange(len(chosen))
    return places[study.series.of_row]


def has_events(study: Study) -> bool:
    """Whether outcomes are labels or events, which have no scale to be drawn on."""
    return study.has_labels or hasattr(study.view.loss, "accept_advice")


def _level_count(study: Study) -> int:
    return 1 if study.levels is None else study.view.keys["quantile"].n_unique()


def _line_and_bands(
    study: Study, places: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, list[tuple[float, Band]], str]:
    """The rows of the line, the bands around it from the widest, and the line's name."""
    if study.levels is None:
        rows, _ = _latest(study, places, wanted)
        intervals = study.view.intervals
        bounds = {level: intervals[level] for level in _spread(sorted(intervals))}
        around = [(n, (a.to_numpy()[rows], b.to_numpy()[rows])) for n, (a, b) in bounds.items()]
        return rows, around, "Combined"

    levels = sorted(set(study.view.keys["quantile"].filter(wanted).unique()))
    centre = min(levels, key=lambda level: abs(level - 0.5))
    rows, keys = _latest(study, places, wanted & (study.levels == centre))
    combined = study.view.combined.to_numpy()

    def at(level: float) -> np.ndarray:
        others, other_keys = _latest(study, places, wanted & (study.levels == level))
        found = np.minimum(np.searchsorted(other_keys, keys), len(others) - 1)
        return np.where(other_keys[found] == keys, combined[others[found]], np.nan)

    pairs = {
        round(100 * (high - low), 4): (low, high)
        for low in levels
        for high in levels
        if low < high and abs(low + high - 1) < 1e-9
    }
    bands = [
        (width, (at(pairs[width][0]), at(pairs[width][1]))) for width in _spread(sorted(pairs))
    ]
    return rows, bands, "Combined median" if centre == 0.5 else f"Combined {centre:g} quantile"


def _spread(levels: list[float]) -> list[float]:
    """The widest of the rising `levels`, and one from their middle."""
    return levels[::-1] if len(levels) <= MOST_BANDS else [levels[-1], levels[len(levels) // 2 - 1]]


def _latest(study: Study, places: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The wanted row with the latest cutoff for each series and time, and its rising key."""
    rows = np.flatnonzero(wanted)
    keys = places[rows] * len(study.timeline) + study.timeline.ranks[rows]
    if (keys[1:] > keys[:-1]).all():
        return rows, keys
    cutoffs = study.view.keys["cutoff"][rows].to_physical().fill_null(0).to_numpy()
    order = Order(np.zeros(len(rows), np.int64), keys, -cutoffs)
    firsts = order.rows[~order.repeats(keys)]
    return rows[firsts], keys[firsts]


def _pieces(series: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A number that changes at each long pause, so that no line is drawn across it."""
    starts = np.flatnonzero(np.diff(series, prepend=-1))
    lengths = np.diff(starts, append=len(series))
    spans = times[starts + lengths - 1] - times[starts]
    longest = np.maximum(spans / 25, 4 * spans / lengths)
    return np.cumsum(np.diff(times, prepend=0) > np.repeat(longest, lengths), dtype=np.uint8)


def _layers(study: Study, labels: dict[str, str], bands: int, points: int) -> list[Spec]:
    x = drawing.time_axis(study.timeline.is_dated)
    y = drawing.value_axis("value", None, zero=False, nice=False, padding=8)
    piece = {"detail": {"field": "piece", "type": "nominal"}}
    shades = [
        {
            "mark": {"type": "area", "color": INK, "opacity": 0.12},
            "encoding": {"x": x, "y": y | {"field": f"low{n}"}, "y2": {"field": f"high{n}"}}
            | piece,
        }
        for n in range(bands)
    ]
    width = 1.7 if points <= _THICK_POINTS else 1
    pens = {
        "combined": Pen(labels["combined"], INK, width=width),
        "outcome": Pen("outcome", ORANGE, width=width),
    }
    curves = drawing.lines(pens, x, y)
    curves["encoding"] |= piece
    layers = [*shades, curves]
    if points <= _DOTTED_POINTS:
        layers.append(drawing.dots(pens, x, y))
    return [*layers, drawing.readout(labels, x)]


def _chances(study: Study, places: np.ndarray, count: int) -> Figure:
    """How much chance the forecasts gave to what then happened, period by period."""
    rows = np.flatnonzero(places >= 0)
    periods = min(_PERIODS_OF_CHANCES, len(rows) // (count * _ROWS_PER_CHANCE) + 2)
    # Periods hold equally many times, since a share among few rows would only show noise.
    length = len(study.timeline)
    size = min(periods, length)
    period = study.timeline.ranks[rows] * size // length
    outcomes = study.outcomes[rows]

    def given(forecasts: np.ndarray) -> np.ndarray:
        if study.has_labels:
            return np.where(np.isnan(forecasts + outcomes), np.nan, forecasts == outcomes)
        is_class = isinstance(study.view.loss, ClassLog | ClassBrier)
        otherwise = np.nan if is_class else 1 - forecasts + outcomes
        return np.where(outcomes == 1, forecasts, otherwise)

    own, plain = given(study.view.combined.to_numpy()[rows]), given(study.plain[rows])
    tally = totals(own, plain, places[rows] * size + period, count * size)
    cells = np.flatnonzero(tally.rows)
    data = {
        "series": (cells // size).astype(np.uint16),
        "time": study.timeline.positions[((cells % size + 1) * length - 1) // size],
        "combined": tally.total[cells, 0] / tally.rows[cells, 0],
        "plain": tally.baseline[cells, 0] / tally.rows[cells, 0],
    }
    pens = {"combined": COMBINED_PEN, "plain": drawing.plain_pen(study.plain_name)}
    x = drawing.time_axis(study.timeline.is_dated)
    y = drawing.value_axis("value", None, zero=False) | {"axis": {"format": "%", "tickCount": 5}}
    title = "Share of labels right" if study.has_labels else "Probability given to what happened"
    layers = [drawing.lines(pens, x, y), drawing.dots(pens, x, y)]
    return Figure(title, "The mean of each period. Higher is better.", frame(data), layers)
