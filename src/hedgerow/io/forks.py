"""Polars' threads do not survive a fork, and the child would wait for them for ever."""

import os

from hedgerow.errors import InputError

_user: int | None = None


def refuse_fork() -> None:
    """Call before work on a table. It remembers the first process that does."""
    global _user
    _user = _user or os.getpid()
    if _user != os.getpid():
        raise InputError(
            "This process was forked from one that had already used tables, so Polars would hang "
            'in it. Start the workers with multiprocessing.get_context("spawn"), or use threads.'
        )
