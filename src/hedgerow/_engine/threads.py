"""Threads over independent jobs. Kernels release the GIL; Numba's own pool dies after a fork."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from hedgerow.errors import InputError

Job = TypeVar("Job")
Done = TypeVar("Done")


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """HEDGEROW_THREADS, or else the number of processors that this process may use."""
    text = os.environ.get("HEDGEROW_THREADS") or str(_processors())
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"HEDGEROW_THREADS is {text!r}; set it to a whole number, 1 or more.")
    return int(text)


def in_threads(function: Callable[[Job], Done], jobs: Iterable[Job]) -> list[Done]:
    """`function(job)` for each job, in order. The first error cancels the jobs not yet begun."""
    jobs = list(jobs)
    workers = min(thread_count(), len(jobs))
    if workers <= 1:
        return [function(job) for job in jobs]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, jobs))
