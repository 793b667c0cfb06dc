"""`hedgerow rebuild`: relearn from corrected outcomes."""

from contextlib import nullcontext
from typing import Annotated

from hedgerow.cli.console import say, say_json, working
from hedgerow.cli.options import FileOptions, option, with_option_groups
from hedgerow.cli.stored import (
    WAIT_SECONDS,
    DryRun,
    Json,
    StateFolder,
    Wait,
)
from hedgerow.errors import InputError


@with_option_groups
def command(
    state: StateFolder,
    *,
    actuals: Annotated[str | None, option("FILE", "Corrections that no run has seen.")] = None,
    dry_run: DryRun = False,
    json: Json = False,
    wait: Wait = WAIT_SECONDS,
    files: FileOptions,
) -> None:
    """Relearn from the log, with the latest value of each outcome.

    The forecasts that were issued stand. This also restores a damaged learned state.
    """
    from hedgerow import store
    from hedgerow.combiner import Combiner

    folder = store.existing(state)
    with nullcontext() if dry_run else store.locked(folder, wait):
        try:
            combiner = Combiner.load(folder)
        except InputError:  # If the log is at fault too, this says so.
            combiner = Combiner.from_ledgers(store.load(folder, learned=False))
        outcomes = None if actuals is None else files.read_actuals(actuals, combiner.settings)
        with working("Relearning") as progress:
            summary = combiner.rebuild(outcomes, progress)
        if not dry_run:
            combiner.save(folder)

    counts = {name: getattr(summary, name) for name in ("learned", "pending", "expired", "revised")}
    if json:
        say_json({**counts, "alerts": summary.to_dict()["alerts"], "saved": not dry_run})
        return
    say(f"Forecasts: {summary.learned:,} relearned from, {summary.pending:,} pending")
    say(f"Revised outcomes since the last rebuild: {summary.revised:,}")
    for alert in summary.alerts:
        say(f"Alert ({alert.kind}): {alert}")
    if dry_run:
        say(f"Dry run: {state} is as it was.")
