"""Running a long-lived program: supervised tasks, bounded concurrency, and a clean exit."""

import asyncio
import gc
import logging
import signal
import sys
import time
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

from nova_kube.errors import BadCredentials, CannotStart, KubeError
from nova_kube.failures import causes, record
from nova_kube.leader import LeaseLost
from nova_kube.queue import backoff

log = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")
# API servers gain little from more writes in flight than this.
IN_FLIGHT = 16
_TURN_SECONDS, _SLOW_COLLECTION_SECONDS, _THAW_SECONDS = 0.05, 0.1, 24 * 3600
_turn_began: "weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, float]" = weakref.WeakKeyDictionary()


async def give_way() -> None:
    """Between pieces of long work, since the loop also renews a lease. It waits only if this turn has been long."""
    loop = asyncio.get_running_loop()
    while loop in _turn_began:
        if loop.time() - _turn_began[loop] < _TURN_SECONDS:
            return
        await asyncio.sleep(0)
    _turn_began[loop] = loop.time()
    loop.call_soon(_turn_began.pop, loop)


async def each(items: Iterable[T], work: Callable[[T], Awaitable[R]], limit: int = IN_FLIGHT) -> list[R]:
    """`work` for every item, some at a time. Nothing is left running when it raises the first failure."""
    slots = asyncio.Semaphore(limit)

    async def one(item: T) -> R:
        async with slots:
            await give_way()
            return await work(item)

    results = []
    for result in await asyncio.gather(*map(one, items), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results


async def persist(what: str, attempt: Callable[[], Awaitable[R]]) -> R:
    """Tries until the server lets it succeed."""
    failures = 0
    while True:
        try:
            return await attempt()
        except KubeError as error:
            failures += 1
            log.warning("%s: %s", what, error)
        except CannotStart:
            raise
        except Exception as error:
            failures += 1
            record("starting", None, error, is_news=failures.bit_count() == 1)
        await asyncio.sleep(backoff(failures, 3))


class _SparingCollector:
    """Caches are large and hold no cycles, yet a full collection would pause the loop for seconds to scan them.

    So what survives a slow one is left out of the next. Once a day all is scanned, for cycles that have died since.
    """

    def __init__(self) -> None:
        self._began = self._thawed = time.monotonic()

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        now = time.monotonic()
        if phase == "start":
            self._began = now
        elif now - self._thawed > _THAW_SECONDS:
            self._thawed = now
            gc.unfreeze()
        elif info["generation"] == 2 and now - self._began > _SLOW_COLLECTION_SECONDS:
            gc.freeze()


def serve(program: Coroutine[Any, Any, None]) -> None:
    """Runs until a signal arrives. If any task dies, the process says so and exits."""

    async def supervised() -> None:
        task = asyncio.ensure_future(program)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await task

    gc.freeze()
    gc.set_threshold(20_000, 4, 8)
    gc.callbacks.append(_SparingCollector())
    # After each system call, the loop waits this long for a thread that plans or parses.
    sys.setswitchinterval(0.0005)
    try:
        asyncio.run(supervised())
    except asyncio.CancelledError:
        log.info("stopped")
    except Exception as error:
        for cause in causes(error):
            if isinstance(cause, BadCredentials | CannotStart | LeaseLost):
                log.error("%s", cause)
                raise SystemExit(1 if isinstance(cause, LeaseLost) else 2) from None
        log.exception("a task died; exiting")
        raise SystemExit(1) from None
