"""Three passes: deal the rows to shards on disk, combine each, and restore the rows' order."""

import math
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.io.frames import pick, require
from hedgerow.options import Settings
from hedgerow.panel.run import Progress
from hedgerow.panel.summary import Summary
from hedgerow.scale.parquet.budget import Budget, budget_for, rows_at_a_time
from hedgerow.scale.parquet.source import Source
from hedgerow.scale.parquet.spill import ROW, Piles, check_streamable, write_frames
from hedgerow.scale.sharding import totals
from hedgerow.scale.sharding.hashing import key_hashes, shard_columns
from hedgerow.scale.sharding.job import Job, Shard
from hedgerow.scale.sharding.pools import refuse_split_series
from hedgerow.staging import staged

_NAMED_SERIES = 12


def backtest_files(
    settings: Settings,
    source: str,
    actuals: str | None,
    cutoff: Any,
    outputs: Mapping[str, str],
    memory: int,
    wrap: Callable[..., Any],
    progress: Progress,
) -> tuple[Summary, pl.DataFrame]:
    """The summary and the scores. `outputs` names a file for "forecasts" and one for "weights"."""
    for name in outputs.values():
        check_streamable(name)
    table = Source(source, settings)
    outcomes = None if actuals is None else Source(actuals, settings)
    if not table.rows:
        raise InputError(f"{source} has a header but no rows.")
    require(table.header, settings.time_col, "time_col")
    require((outcomes or table).header, settings.target_col, "target_col")
    budget = budget_for(memory, table)
    # Beside the output, since the system's temporary folder may itself be in memory.
    folders = [Path(name).expanduser().parent for name in outputs.values() if name != "-"]
    with tempfile.TemporaryDirectory(prefix=".hedgerow-", dir=next(iter(folders), None)) as name:
        scratch, size = Path(name), rows_at_a_time(budget)
        shards = _Shards(settings, table, outcomes, budget, scratch, progress)
        job = Job(settings, table.header, wrap, cutoff).with_experts(shards.collect)
        refuse_split_series(job, shards.collect)
        piles = {kind: Piles(scratch / kind) for kind in outputs}
        reports, sums, done = [], [], table.rows
        for shard in shards.each(job):
            with _rows_of_the_input(shard):
                before, run = job.play(_bare(shard))
                assert run is not None
                result = wrap(shard.forecasts.drop(ROW), run)
            for kind, pile in piles.items():
                frame, rows = getattr(result, kind), shard.forecasts[ROW].to_numpy()
                rows = rows.repeat(len(frame) // len(rows))  # Bounds alone have weights by level.
                pile.deal(frame.with_columns(pl.Series(ROW, rows)), rows // size)
            reports.append(totals.Report(_shortened(run.summary), before.seen))
            sums.append(totals.score_sums(result.view))
            progress(done := done + len(shard.forecasts), 2 * table.rows)
            del shard, run, result  # before the next is read
        with ExitStack() as pending:
            for kind, file in outputs.items():
                path = None if file == "-" else pending.enter_context(staged(file))
                write_frames(piles[kind].in_order(math.ceil(table.rows / size)), path, scratch)
    series = _Names([each.summary.new_series for each in reports])
    summary = totals.total_summary(reports)
    return replace(summary, new_series=series), totals.total_scores(sums)  # type: ignore[arg-type]


class _Shards:
    """The input on disk by shard, with each row's number."""

    def __init__(
        self,
        settings: Settings,
        table: Source,
        actuals: Source | None,
        budget: Budget,
        scratch: Path,
        progress: Progress,
    ) -> None:
        sources = [table] if actuals is None else [table, actuals]
        self._keys = shard_columns(settings, table.header, actuals.header if actuals else None)
        self._budget, size = budget, rows_at_a_time(budget)
        self._count = math.ceil(sum(source.rows for source in sources) / size)
        self._most_bytes = 2 * budget.rows * (table.row_bytes + 8)
        self._piles = []
        for number, source in enumerate(sources):
            piles, done = Piles(scratch / str(number)), 0
            for batch in source.batches(max(1, int(size * table.row_bytes / source.row_bytes))):
                rows = pl.Series(ROW, np.arange(done, done := done + len(batch)))
                piles.deal(batch.with_columns(rows), self._hashes(batch) % self._count)
                if source is table:
                    progress(done, 2 * table.rows)
            self._piles.append((piles, source.header.hstack([pl.Series(ROW, [], pl.Int64)])))

    def collect(self, task: Callable[[Shard], Any]) -> list[Any]:
        return [task(_bare(self._read(number))) for number in range(self._count)]

    def each(self, job: Job) -> Iterator[Shard]:
        """The shards that have forecasts, cut further if need be. They leave the disk."""
        for number in range(self._count):
            shard = self._read(number)
            for piles, _ in self._piles:
                piles.drop(number)
            if len(shard.forecasts):
                runs = self._budget.runs_for_state(job, shard.forecasts)
                yield from self._cut(shard, runs) if runs > 1 else [shard]
            del shard

    def _cut(self, shard: Shard, runs: int) -> Iterator[Shard]:
        tables = [table for table in shard[1:] if table is not None]
        places = [self._hashes(table) // self._count % runs for table in tables]
        for run in np.unique(places[0]):
            parts = [each.filter(at == run) for each, at in zip(tables, places, strict=True)]
            yield Shard(shard.number, *parts)

    def _read(self, number: int) -> Shard:
        if sum(piles.size(number) for piles, _ in self._piles) <= self._most_bytes:
            shard = Shard(number, *(piles.read(number, header) for piles, header in self._piles))
            if len(shard.forecasts) <= self._budget.rows:
                return shard
        raise InputError(
            f"--memory has room for {self._budget.rows:,} rows at a time, and the rows with one "
            f"value of {', '.join(map(repr, self._keys))} are too large a part of that. Allow more."
        )

    def _hashes(self, frame: pl.DataFrame) -> np.ndarray:
        return key_hashes(pick(frame, self._keys))


class _Names(Sequence[Any]):
    """The first few of what may be millions of series. Its length counts them all."""

    def __init__(self, parts: Sequence[Sequence[Any]]) -> None:
        self._count = sum(map(len, parts))
        self._first = sorted(n for part in parts for n in part[:_NAMED_SERIES])[:_NAMED_SERIES]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return self._first[place]


def _shortened(summary: Summary) -> Summary:
    return replace(summary, new_series=_Names([summary.new_series]))  # type: ignore[arg-type]


def _bare(shard: Shard) -> Shard:
    return Shard(shard.number, *(each.drop(ROW) for each in shard[1:] if each is not None))


@contextmanager
def _rows_of_the_input(shard: Shard) -> Iterator[None]:
    """Turn a message's row numbers, which are the shard's, into the input's."""
    try:
        yield
    except InputError as error:

        def renumbered(match: re.Match[str]) -> str:
            table = shard.actuals if match["actuals"] else shard.forecasts
            if match["row"] is None or table is None or int(match["row"]) >= len(table):
                return match[0]  # Quoted text is the user's own.
            return f"{match['word']} {table[int(match['row']), ROW]}{match['actuals'] or ''}"

        row = r"(?P<word>\b[Rr]ow) (?P<row>\d+)(?P<actuals> of the (table of )?actuals)?"
        raise InputError(re.sub(rf"(?<!\w)'[^']*'|{row}", renumbered, str(error))) from None
