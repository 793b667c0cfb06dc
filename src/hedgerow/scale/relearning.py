"""An undo or a rebuild in every shard, where the shards may have to add up what they learn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from hedgerow.history.job import Each, Shard
from hedgerow.history.log import Ledger
from hedgerow.history.marks import closed
from hedgerow.history.options import refuse_misfits, with_options
from hedgerow.history.rebuild import is_logged, read_withdrawals, rebuild, refuse_unknown
from hedgerow.history.undo import undo
from hedgerow.options import Settings
from hedgerow.panel.learn.banks import shares_across_shards
from hedgerow.panel.learn.sharing.exchange import Exchange, Parts, agree
from hedgerow.panel.rows import NO_ROWS, Outcomes
from hedgerow.panel.run import Progress
from hedgerow.panel.summary import Summary
from hedgerow.scale.routing import refuse_moves


class Ledgers(NamedTuple):
    """How to reach each shard's ledger. After a run on Dask or Spark, that computes it."""

    each: Each
    ledger: Callable[[Shard], Ledger]


def undone(
    ledgers: Sequence[Ledger], settings: Settings, progress: Progress | None
) -> list[Ledger]:
    each, ledger = _at_hand(ledgers)

    def task(shard: Shard, exchange: Exchange, progress: Progress | None = None) -> Ledger:
        return undo(ledger(shard), settings, exchange, progress)

    totals = _totals(each, task, len(ledgers), settings)
    return list(each(lambda shard: task(shard, Exchange(totals), progress)))


@dataclass(frozen=True, eq=False)
class Rebuild:
    """From the ledgers at its `start`, to these `settings` and without the outcomes `gone`."""

    start: Sequence[Ledger]
    settings: Settings
    details: dict[str, Any]
    gone: Outcomes
    has_actuals: bool = False

    @classmethod
    def checked(
        cls, ledgers: Sequence[Ledger], options: Mapping[str, Any], withdraw: Any, accept: bool
    ) -> Self:
        settings, details = with_options(ledgers, options)
        if settings.hierarchy != ledgers[0].settings.hierarchy:
            refuse_moves(ledgers, settings)
        refuse_misfits(ledgers, settings, accept)
        gone = NO_ROWS if withdraw is None else read_withdrawals(withdraw, ledgers[0])
        return cls(ledgers, settings, details, gone)

    def for_actuals(self) -> Sequence[Ledger]:
        """The ledgers to log corrections in: as they were, but reading the new weights."""
        old, column = self.start[0].settings, self.settings.weight_col
        if column in (None, old.weight_col):
            return self.start
        experts = tuple(name for name in old.experts if name != column)
        settings = replace(old, weight_col=column, experts=experts)
        return [replace(ledger, settings=settings) for ledger in self.start]

    def made(
        self, ledgers: Sequence[Ledger], lazy: Ledgers | None, progress: Progress | None
    ) -> tuple[list[Ledger], Ledgers | None, Summary]:
        """The next `ledgers`, or if those are `lazy` the next of these, and the counts."""
        (each, ledger), gone = lazy or _at_hand(ledgers), self.gone
        if len(gone):
            refuse_unknown(gone, list(each(lambda shard: is_logged(gone, ledger(shard)))))

        def task(shard: Shard, exchange: Exchange, progress: Progress | None = None) -> Any:
            found = replace(ledger(shard), settings=self.settings)
            after, summary = rebuild(found, exchange, self.details, gone, progress)
            is_several = self.has_actuals and after is not found
            return closed(after, self.start[shard.number].log) if is_several else after, summary

        totals = _totals(each, task, len(ledgers), self.settings)
        if lazy is None:
            rebuilt = each(lambda shard: task(shard, Exchange(totals), progress))
            after, summaries = map(list, zip(*rebuilt, strict=True))
        else:
            summaries = list(each(lambda shard: task(shard, Exchange(totals))[1]))
            after = [replace(one, settings=self.settings) for one in ledgers]
            lazy = Ledgers(each, lambda shard: task(shard, Exchange(totals))[0])
        return after, lazy, Summary.plus(*summaries)


def _at_hand(ledgers: Sequence[Ledger]) -> Ledgers:
    shards = [Shard(number, None) for number in range(len(ledgers))]
    return Ledgers(lambda task: list(map(task, shards)), lambda shard: ledgers[shard.number])


def _totals(each: Each, task: Callable[..., Any], count: int, settings: Settings) -> Parts:
    return agree(each, task) if count > 1 and shares_across_shards(settings) else {}
