"""The report: one HTML file that holds its text, its data and the code that draws them."""

import base64
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import polars as pl
from markupsafe import Markup

from hedgerow import __version__
from hedgerow._engine.threads import in_threads
from hedgerow.options import as_names
from hedgerow.report import accuracy, forecasts, sections, verdict, weights
from hedgerow.report.drawing import VEGA_LITE, Figure
from hedgerow.report.sources import as_view
from hedgerow.report.study import Study
from hedgerow.report.wording import joined, tag
from hedgerow.staging import Destination, local_path, staged

MOST_ORACLE_CELLS = 5_000_000  # beyond this, fitting oracles would take longer than all the rest
SERIES_BYTES = 2_600_000  # for the data of single series, before Base64 adds a third
MOST_SERIES = 1000
_FEWEST_POINTS, _PANEL_PERIODS, _CLOSE_UP = 400, 30, 200


def write_report(
    source: Any, path: Destination, baseline: str | None = None, series: Any = None
) -> Path:
    """Write the page of a result or a view, whole or not at all."""
    written, page = local_path(path), render(source, baseline, series)
    with staged(path) as temporary:
        temporary.write_bytes(page)
    return written


def render(source: Any, baseline: str | None = None, series: Any = None) -> bytes:
    view = as_view(source)
    study = Study(view, oracles=view.advice.height * view.advice.width <= MOST_ORACLE_CELLS)
    if baseline is not None:
        verdict.baseline_forecasts(study, baseline)  # A wrong name is refused before any work.
    wanted = [study.place_of(name) for name in as_names(series)]
    study.prepare()

    jobs = [
        lambda: tag("header", sections.scope(study), verdict.section(study, baseline)),
        lambda: _panel(study, baseline, wanted) if study.is_panel else _single(study),
        lambda: _accuracy(study) if study.is_scored else "",
        lambda: _section("Weights", weights.weights(study), weights.contributions(study)),
        lambda: _section("Gaps in the data", sections.gaps(study)),
        lambda: _section("Method", sections.method(study)),
    ]
    body = joined(in_threads(lambda job: job(), jobs))
    folder = Path(__file__).parent
    template, style, script = (
        Markup((folder / f"page.{kind}").read_text("utf-8")) for kind in ("html", "css", "js")
    )
    before, after = template.split("{libraries}")
    head = before.format(style=style, body=body, version=__version__)
    return head.encode() + _libraries() + after.format(script=script).encode()


def _figure(figure: Figure) -> Markup:
    """The caption, and a place that carries what the page's script needs to draw the chart."""
    columns = {column.name: _packed(column) for column in figure.data}
    drawing = json.dumps({"spec": figure.spec(), "columns": columns}, separators=(",", ":"))
    caption = tag("figcaption", tag("h3", figure.title), tag("p", figure.note, class_="note"))
    return tag("figure", caption, tag("div", class_="chart", data_figure=drawing))


def _packed(column: pl.Series) -> Any:
    """Text as a list. Numbers as the bytes of a JavaScript typed array, whose size is known."""
    if not column.dtype.is_numeric():
        return column.to_list()
    values = column.to_numpy()
    kind = {"f4": "Float32", "u2": "Uint16", "u1": "Uint8"}.get(values.dtype.str[1:], "Float64")
    raw = values.astype(np.dtype(kind.lower()).newbyteorder("<")).tobytes()
    return {"kind": f"{kind}Array", "bytes": base64.b64encode(raw).decode()}


def _section(title: str, *parts: Markup | Figure, **attributes: str) -> Markup:
    shown = (_figure(part) if isinstance(part, Figure) else part for part in parts)
    return tag("section", tag("h2", title), *shown, **attributes)


def _single(study: Study) -> Markup:
    only = np.zeros(1, np.int64)
    figures = [forecasts.forecast(study, only)]
    if len(study.timeline) > 3 * _CLOSE_UP and not forecasts.has_events(study):
        figures.append(forecasts.forecast(study, only, last=_CLOSE_UP))
    return _section("Forecasts", *figures)


def _panel(study: Study, baseline: str | None, wanted: list[int]) -> Markup:
    chosen, points, periods = _choose_series(study, wanted)
    figures = forecasts.forecast(study, chosen, points), weights.weights(study, chosen, periods)
    one = _section("One series", sections.picker(study, chosen), *figures, id="one")
    if not study.is_scored:
        return one
    summary, worst = sections.panel_summary(study, baseline), sections.worst_series(study, chosen)
    return _section("Across series", summary, accuracy.spread(study), worst) + one


def _choose_series(study: Study, wanted: Iterable[int]) -> tuple[np.ndarray, int, int]:
    """The series that fit in the page, and the points and periods that each may have."""
    total, ranking = len(study.series.names), study.ranking
    has_bands = bool(study.view.intervals) or study.levels is not None
    point_bytes = 27 + 16 * forecasts.MOST_BANDS * has_bands
    period_bytes = 18 + 4 * (len(study.majors) + 1)
    periods = weights.PERIODS if total <= 100 else _PANEL_PERIODS
    fixed = period_bytes * min(periods, len(study.timeline))
    longest = min(len(study.timeline), int(np.bincount(study.series.of_row).max()))
    room = min(SERIES_BYTES // (fixed + point_bytes * min(longest, _FEWEST_POINTS)), MOST_SERIES)
    chosen = np.arange(total)
    if total > room:
        pool = ranking if len(ranking) else chosen
        musts = {*wanted, *pool[: sections.WORST], *pool[-sections.WORST :], pool[len(pool) // 2]}
        spread = np.linspace(0, len(pool) - 1, max(room - len(musts), 0)).astype(np.int64)
        chosen = np.array(sorted({*musts, *pool[spread]}))
    points = (SERIES_BYTES // len(chosen) - fixed) // point_bytes
    return chosen, min(max(points, _FEWEST_POINTS), forecasts.MOST_POINTS), periods


def _accuracy(study: Study) -> Markup:
    figures = [accuracy.regret(study)]
    if len(accuracy.common(np.bincount(study.view.keys["horizon"].to_numpy()))) > 1:
        figures.append(accuracy.horizons(study))
    if study.view.intervals or study.levels is not None:
        figures.append(accuracy.coverage(study))
    return _section("Accuracy", accuracy.losses(study), sections.scores(study), *figures)


def _libraries() -> bytes:
    """Vega, Vega-Lite and Vega-Embed as one script, cached because bundling takes a second."""
    cached = platformdirs.user_cache_path("hedgerow") / f"vega-lite-{VEGA_LITE}.js"
    with suppress(OSError):
        return cached.read_bytes()
    import vl_convert

    script = vl_convert.javascript_bundle(vl_version=VEGA_LITE).encode()  # type: ignore[call-arg]
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with staged(cached) as temporary:
            temporary.write_bytes(script)
    return script
