"""Shares out work that only computes among this process and copies of it."""

import sys
from collections.abc import Callable, Sequence
from itertools import accumulate, groupby, starmap
from typing import Any, TypeVar

T = TypeVar("T")
# Less than this takes longer to hand over than to parse.
LEAST_SHARE = 256 * 1024
# The other processes have to pickle their results too, so they get this much of a share less.
_HEAD_START = 0.2


def starmap_forked(work: Callable[..., T], jobs: Sequence[Sequence[Any]], sizes: Sequence[int], most: int) -> list[T]:
    """The results, in order, from at most that many processes. Sizes are in bytes."""
    total = sum(sizes)
    count = min(most, total // LEAST_SHARE)
    # Elsewhere, system libraries do not survive a fork, and a fresh interpreter would take longer than it saves.
    if count < 2 or sys.platform != "linux":
        return _run(work, jobs)
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    placed = zip(accumulate(sizes, initial=0), jobs, strict=False)
    share = total / (count + _HEAD_START)
    shares = groupby(placed, lambda pair: min(pair[0] // share, count - 1))
    *others, own = ([job for _, job in some] for _, some in shares)
    with ProcessPoolExecutor(count - 1, get_context("fork")) as workers:
        futures = [workers.submit(_run, work, some) for some in others]
        last = _run(work, own)
        return [result for future in futures for result in future.result()] + last


def _run(work: Callable[..., T], jobs: Sequence[Sequence[Any]]) -> list[T]:
    return list(starmap(work, jobs))
