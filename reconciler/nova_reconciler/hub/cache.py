"""Every object on the hub, of every kind that it serves now or comes to serve."""

import asyncio
import base64
from collections.abc import Callable, Mapping
from typing import Protocol

from nova_kube.client import Client
from nova_kube.discovery import Discovery
from nova_kube.errors import Unreachable
from nova_kube.failures import notify
from nova_kube.informer import Informer
from nova_kube.resources import CRDS, Resource
from nova_kube.tasks import each
from nova_reconciler.hub.objects import Definition, HubObject, unreadable_object
from nova_reconciler.planning.model.ignored import HUB_KINDS
from nova_schemas.kinds import BUILT_IN_GROUPS, NOVA_KINDS, group_kind
from nova_schemas.names import SYSTEM_NAMESPACE
from nova_schemas.objects import CRD, GroupKind, Key, Obj, dig, is_true, map_at
from nova_schemas.schedule import Schedule

Listener = Callable[[Key, HubObject | None, HubObject | None], None]
_UNWATCHED = HUB_KINDS | {group_kind(Schedule)}
_CATCH_UP_SECONDS = 30


class HubView(Protocol):
    """What has been read of a hub, by the scheduler or by a command."""

    @property
    def objects(self) -> Mapping[Key, HubObject]: ...

    def of_kind(self, kind: GroupKind) -> Mapping[Key, HubObject]: ...

    def is_complete(self, kind: GroupKind) -> bool: ...


class HubCache:
    def __init__(self, client: Client) -> None:
        self.objects: dict[Key, HubObject] = {}
        self.discovery = Discovery(client)
        self._client = client
        self._informers: dict[GroupKind, Informer[HubObject]] = {}
        self._definitions: dict[GroupKind, Definition | None] = {}
        self._followed: dict[GroupKind, Definition | None] = {}
        self._running: dict[GroupKind, asyncio.Task[None]] = {}
        self._tasks: asyncio.TaskGroup | None = None
        self._listeners: list[Listener] = []
        self._changed = asyncio.Event()

    def listen(self, listener: Listener) -> None:
        self._listeners.append(listener)

    async def discover(self) -> None:
        for resource in await self.discovery.watchable(BUILT_IN_GROUPS):
            self._follow(resource.group_kind, Definition(resource))

    async def load(self) -> None:
        """Lists everything once, for a command that does not keep watching."""
        await self.discover()
        await self._informers[CRD].relist()
        await each([informer for kind, informer in self._informers.items() if kind != CRD], Informer.relist)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        self._tasks = tasks
        for kind, informer in self._informers.items():
            self._running[kind] = tasks.create_task(self._run(informer))
        await self.until_live()

    def _essential(self) -> list[Informer[HubObject]]:
        """A user's CRD may never list, as behind a dead conversion webhook, so nothing waits for those."""
        return [i for kind, i in self._informers.items() if kind[0] in BUILT_IN_GROUPS or kind in NOVA_KINDS]

    @property
    def is_live(self) -> bool:
        return all(informer.live.is_set() for informer in self._essential())

    async def until_live(self) -> None:
        while not self.is_live:
            await next(informer for informer in self._essential() if not informer.live.is_set()).live.wait()

    def is_watched(self, kind: GroupKind) -> bool:
        return kind not in _UNWATCHED

    def is_complete(self, kind: GroupKind) -> bool:
        """Whether an object of this kind that the cache lacks is surely not on the hub."""
        if kind in self._informers:
            return self._informers[kind].is_complete
        return kind not in self._definitions and kind[0] not in BUILT_IN_GROUPS and self.is_complete(CRD)

    def of_kind(self, kind: GroupKind) -> Mapping[Key, HubObject]:
        return self._informers[kind].items if kind in self._informers else {}

    def resource(self, kind: GroupKind) -> Resource | None:
        return self._informers[kind].resource if kind in self._informers else None

    @property
    def scopes(self) -> dict[GroupKind, bool]:
        return {kind: found.resource.namespaced for kind, found in self._definitions.items() if found}

    def put(self, obj: Obj) -> None:
        informer = self._informers.get(Key.of(obj).group_kind)
        if informer and informer.resource.api_version == obj["apiVersion"]:
            informer.put(obj)

    async def until(self, holds: Callable[[], bool]) -> None:
        try:
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                while not holds():
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise Unreachable("the scheduler's caches have not caught up with the hub") from None

    def _follow(self, kind: GroupKind, definition: Definition | None) -> None:
        if kind in _UNWATCHED or self._followed.get(kind) == definition:
            return
        self._followed[kind] = definition
        if task := self._running.pop(kind, None):
            task.cancel()
        self._informers.pop(kind, None)
        if definition:
            informer = self._informers[kind] = Informer(
                self._client,
                definition.resource,
                definition.convert,
                self._on_change,
                stand_in=unreadable_object,
                gradual=True,
            )
            if self._tasks:
                self._running[kind] = self._tasks.create_task(self._run(informer))

    async def _run(self, informer: Informer[HubObject]) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(informer.run())
            await informer.synced.wait()
            # What an informer for an earlier version of the kind left behind.
            self._drop(informer.resource.group_kind, keep=informer.items)

    def _drop(self, kind: GroupKind, keep: Mapping[Key, HubObject]) -> None:
        for key in [key for key in self.objects if key.kind == kind[1] and key.group == kind[0] and key not in keep]:
            self._on_change(key, None, None)

    def _on_change(self, key: Key, _: HubObject | None, new: HubObject | None) -> None:
        old = self.objects.pop(key, None)
        if new:
            self.objects[key] = new
        if key.group_kind == CRDS.group_kind and (crd := new or old):
            manifest = crd.item.manifest or {}
            kind = dig(manifest, "spec", "group"), dig(manifest, "spec", "names", "kind")
            if new:
                self._definitions[kind] = new.defines
                if is_true(new.status, "Established"):
                    self._follow(kind, self._definitions[kind])
            elif is_true(crd.status, "Established") or kind not in self._informers:
                self._definitions.pop(kind, None)
                self._follow(kind, None)
                self._drop(kind, keep={})
        self._changed.set()
        notify("watch", key, self._listeners, key, old, new)


def secret_data(cache: HubCache, name: str) -> dict[str, bytes] | None:
    secret = cache.objects.get(Key(SYSTEM_NAMESPACE, name, "Secret"))
    if secret is None:
        return None
    return {key: base64.b64decode(value) for key, value in map_at(secret.item.manifest, "data").items()}
