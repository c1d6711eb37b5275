"""Shares out work that only computes among this process and copies of it."""

import sys
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, groupby, starmap
from typing import Any, TypeVar

T = TypeVar("T")
# Less than this takes longer to hand over than to parse.
LEAST_SHARE = 256 * 1024
_BATCH = 32 * 1024


def starmap_forked(work: Callable[..., T], jobs: Sequence[Sequence[Any]], sizes: Sequence[int], most: int) -> list[T]:
    """The results, in order, from at most that many processes. Sizes are in bytes."""
    count = min(most, sum(sizes) // LEAST_SHARE)
    # Elsewhere, system libraries do not survive a fork, and a fresh interpreter would take longer than it saves.
    if count < 2 or sys.platform != "linux":
        return _run(work, jobs)
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    placed = zip(accumulate(sizes, initial=0), jobs, strict=False)
    batches = [[job for _, job in some] for _, some in groupby(placed, lambda pair: pair[0] // _BATCH)]
    with ProcessPoolExecutor(count - 1, get_context("fork")) as workers:
        futures, own = [workers.submit(_run, work, batch) for batch in batches], []
        # This process works from the far end until it meets the others, so none waits long for another.
        while futures and futures[-1].cancel():
            futures.pop()
            own.append(_run(work, batches[len(futures)]))
        return list(chain(*(future.result() for future in futures), *reversed(own)))


def _run(work: Callable[..., T], jobs: Sequence[Sequence[Any]]) -> list[T]:
    return list(starmap(work, jobs))
