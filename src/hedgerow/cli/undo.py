"""`hedgerow undo`: take back the latest run."""

from hedgerow.cli.console import say, say_json, working
from hedgerow.cli.stored import WAIT_SECONDS, DryRun, Json, StateFolder, Wait, changing


def command(
    state: StateFolder, dry_run: DryRun = False, json: Json = False, wait: Wait = WAIT_SECONDS
) -> None:
    """Take back the latest run, edit, rebuild or redo.

    Each further undo takes back the one before. An undo cannot itself be taken back.
    """
    with changing(state, dry_run, wait) as combiner, working("Relearning") as progress:
        undone = combiner.undo(progress)
    if json:
        say_json({"undone": undone, "saved": not dry_run})
    elif dry_run:
        say(f"Would take back {undone}.\nDry run: {state} is as it was.")
    else:
        say(f"Took back {undone}.")
