"""Running a long-lived program: supervised tasks, bounded concurrency, and a clean exit."""

import asyncio
import gc
import logging
import signal
import sys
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
_TURN_SECONDS = 0.05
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


def serve(program: Coroutine[Any, Any, None]) -> None:
    """Runs until a signal arrives. If any task dies, the process says so and exits."""

    async def supervised() -> None:
        task = asyncio.ensure_future(program)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await task

    # Caches are large and hold no cycles, so frequent collections would only pause the loop.
    gc.freeze()
    gc.set_threshold(20_000, 20, 50)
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
