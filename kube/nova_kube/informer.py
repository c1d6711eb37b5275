"""A cache of one kind, kept current by list and watch."""

import asyncio
import contextlib
import logging
import math
import random
import time
from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar

from nova_kube.client import Client
from nova_kube.errors import Expired, KubeError
from nova_kube.failures import INTERNAL_ERRORS, notify, record
from nova_kube.resources import Resource
from nova_kube.tasks import give_way
from nova_schemas.objects import Key, Obj

log = logging.getLogger(__name__)
T = TypeVar("T")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 3.0
_LOOP = "watch"
INTERNAL_ERRORS.labels(_LOOP)


def _has_lasted(since: float) -> bool:
    return time.monotonic() - since > 1


def version_of(obj: Obj) -> int:
    """Resource versions of one kind rise with every write."""
    return int(obj["metadata"]["resourceVersion"])


def as_is(obj: Obj) -> Obj:
    obj["metadata"].pop("managedFields", None)
    return obj


class Informer(Generic[T]):
    """Keeps `convert(object)` for every object, and calls `changed(key, old, new)`; None means absent.

    `synced` is set by the first list. `live` is set only while the cache follows the server.

    An object that `convert` raises for is listed in `unreadable`, and kept as `stand_in(object, why)`. Without a
    stand-in it keeps its last value, if it had one. It is never reported as removed.

    A list is taken in all at once, unless the informer is `gradual`. Then a large one neither fills memory nor stalls
    the event loop, but other tasks can see part of it while `live` is unset.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        convert: Callable[[Obj], T],
        changed: Callable[[Key, T | None, T | None], None],
        *,
        namespace: str = "",
        selectors: dict[str, str] | None = None,
        watch_seconds: int = 240,
        stand_in: Callable[[Obj, str], T] | None = None,
        gradual: bool = False,
    ) -> None:
        self.resource, self._is_gradual = resource, gradual
        self.items: dict[Key, T] = {}
        self.unreadable: dict[Key, str] = {}
        self.synced = asyncio.Event()
        self.live = asyncio.Event()
        self._client, self._convert, self._stand_in, self._listeners = client, convert, stand_in, [changed]
        self._namespace, self._selectors, self._watch_seconds = namespace, selectors or {}, watch_seconds
        self._versions: dict[Key, int] = {}
        self._position = 0

    @property
    def is_complete(self) -> bool:
        """Whether an object that `items` lacks is surely not on the server."""
        return self.live.is_set() and self.unreadable.keys() <= self.items.keys()

    def put(self, obj: Obj) -> None:
        """Takes the reply to a write of our own, so that the writer never reads an older state back."""
        if version_of(obj) > self._position:
            self._store(obj)

    async def run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            listed = math.inf
            try:
                await self.relist()
                listed = time.monotonic()
                while await self._follow():
                    pass
            except Expired:
                pass
            except KubeError as error:
                level = logging.WARNING if pause == _FIRST_PAUSE or _has_lasted(listed) else logging.DEBUG
                log.log(level, "watching %s: %s", self.resource.plural, error)
            except Exception as error:
                record(_LOOP, None, error, is_news=pause == _FIRST_PAUSE or _has_lasted(listed))
            self.live.clear()
            # A list alone is no success: a server may allow lists and refuse every watch.
            if _has_lasted(listed):
                pause = _FIRST_PAUSE
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def relist(self) -> None:
        before, listed = dict(self._versions), set[Key]()

        def yields_to_list(key: Key) -> bool:
            # What `put` stored meanwhile may be newer than the list. Anything else yields to it, even with a higher
            # version: a restored server counts from an earlier one.
            seen = self._versions.get(key)
            return seen is None or seen == before.get(key) or seen <= self._position

        async for objects, version in self._pages():
            self._position = int(version)
            for obj in objects:
                listed.add(key := Key.of(obj))
                if yields_to_list(key):
                    self._versions.pop(key, None)
                    self._store(obj)
                if self._is_gradual:
                    await give_way()
        for key in filter(yields_to_list, self._versions.keys() - listed):
            self._remove(key)
        self.synced.set()
        self.live.set()

    async def _pages(self) -> AsyncIterator[tuple[list[Obj], str]]:
        if self._is_gradual:
            async for page in self._client.pages(self.resource, self._namespace, **self._selectors):
                yield page
        else:
            yield await self._client.list_at(self.resource, self._namespace, **self._selectors)

    async def _follow(self) -> bool:
        """Whether the watch ran its full time. One cut short may have met a restored server, and needs a new list."""
        seconds = random.randint(self._watch_seconds, self._watch_seconds * 3 // 2)
        deadline = time.monotonic() + seconds
        events = self._client.watch(self.resource, str(self._position), seconds, self._namespace, **self._selectors)
        async with contextlib.aclosing(events):
            async for kind, obj in events:
                if self._is_gradual:
                    await give_way()
                self._position = version_of(obj)
                if kind != "BOOKMARK":
                    self._store(obj)
                if kind == "DELETED" and self._versions[key := Key.of(obj)] <= self._position:
                    self._remove(key)
        return time.monotonic() > deadline - 1

    def _store(self, obj: Obj) -> None:
        key, version = Key.of(obj), version_of(obj)
        if version <= self._versions.get(key, -1):
            return
        self._versions[key] = version
        try:
            new = self._convert(obj)
            self.unreadable.pop(key, None)
        except Exception as error:
            why = self.unreadable[key] = record(_LOOP, key, error, is_news=key not in self.unreadable)
            if self._stand_in is None:
                return
            new = self._stand_in(obj, why)
        old, self.items[key] = self.items.get(key), new
        notify(_LOOP, key, self._listeners, key, old, new)

    def _remove(self, key: Key) -> None:
        del self._versions[key]
        self.unreadable.pop(key, None)
        if key in self.items:
            notify(_LOOP, key, self._listeners, key, self.items.pop(key), None)
