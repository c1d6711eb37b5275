"""A revision is all that a direct source should run: its objects and its destination. It never changes once stored."""

import asyncio
import contextlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import orjson
from pydantic import ValidationError

from nova_kube.failures import describe as describe_error
from nova_reconciler.advancing.copy_state import ObjectRevision
from nova_reconciler.hub.cache import HubView
from nova_reconciler.hub.chunks import Chunked, chunked, read_chunk, read_head
from nova_reconciler.hub.objects import HubObject
from nova_reconciler.planning.model.describe import describe
from nova_reconciler.planning.model.item import Item, in_scope
from nova_reconciler.planning.snapshot import Scope
from nova_schemas.git_source import Destination
from nova_schemas.kinds import BUILT_IN_GROUPS, GIT_SOURCE, KIND_PROFILE, POLICY
from nova_schemas.lifecycle import may_recreate
from nova_schemas.objects import GroupKind, Key, Obj, annotations_of, dig, digest
from nova_schemas.packed import PackedList, Unreadable
from nova_schemas.policy import SchedulePolicy
from nova_schemas.profiles.catalog import Catalog

_MANIFESTS = PackedList[Obj](Obj)
_Chunk = tuple[dict[Key, ObjectRevision], dict[str, SchedulePolicy], list[Obj]]


@dataclass(frozen=True)
class Revision:
    name: str
    scope: Scope
    objects: Mapping[Key, ObjectRevision]
    """By scoped key."""
    unknown_kinds: frozenset[GroupKind]
    """Nothing said whether these have namespaces, so their objects' keys are guesses, and they are not placed."""

    @cached_property
    def keys(self) -> frozenset[Key]:
        return frozenset(self.objects)

    @cached_property
    def plain_keys(self) -> frozenset[Key]:
        return frozenset(key.plain for key in self.objects if key.group_kind not in self.unknown_kinds)

    @cached_property
    def defined_kinds(self) -> dict[GroupKind, bool]:
        """Whether each kind that its CRDs define has namespaces."""
        items = (found.item for found in self.objects.values())
        return {i.links.defines: dig(i.manifest, "spec", "scope") != "Cluster" for i in items if i.links.defines}

    @cached_property
    def used_kinds(self) -> dict[GroupKind, bool]:
        return {key.group_kind: bool(key.namespace) for key in self.plain_keys if key.group not in BUILT_IN_GROUPS}


def encoded(manifest: Obj) -> bytes:
    """The same for the same content, however its keys were ordered."""
    text = orjson.dumps({name: v for name, v in manifest.items() if name != "status"}, option=orjson.OPT_SORT_KEYS)
    # A copy, since orjson's result keeps a buffer of 4 kB or more, and these are kept.
    return bytes(memoryview(text))


def revision_of(
    lines: Mapping[Key, bytes], destination: Destination, unknown_kinds: Iterable[GroupKind], *, prune: bool
) -> Chunked:
    """The destination is part of it, so that a source's objects never meet the destination of other objects."""
    about = {"destination": destination.dump(), "prune": prune, "unknownKinds": sorted(unknown_kinds)}
    return chunked(lines, orjson.loads(encoded(about)))


def object_revision(manifest: Obj, scope: str, unknown_kinds: Collection[GroupKind] = ()) -> ObjectRevision:
    key = Key.of(manifest)
    try:
        item = describe(manifest)
    except Exception as error:
        problem = f"it cannot be planned, because of {describe_error(error)}"
        item = Item(key, manifest["apiVersion"], problem=problem, manifest=manifest)
    if key.group_kind in unknown_kinds:
        problem = f"no cluster reports the kind {key.kind} in {key.group}; install its CRD, or upgrade the agents"
        item = replace(item, problem=problem)
    found = ObjectRevision(in_scope(item, scope), "", digest(item.manifest), from_git=True)
    # As on the hub, a job is a new one only if it had to be replaced to be changed.
    is_replaced = key.group in BUILT_IN_GROUPS or may_recreate(annotations_of(manifest))
    return found._replace(uid=digest([key, found.run if is_replaced else ""]))


class Revisions:
    """Reads each source's admitted revision, and parses only the chunks that its last one lacked."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[Revision, dict[str, _Chunk]]] = {}
        self._reading = asyncio.Lock()

    def known(self, source: HubObject) -> Revision | None:
        """Without reading anything."""
        last = self._last.get(source.item.key.name)
        return last[0] if last and last[0].name == source.status.get("revision") else None

    def forget(self, source: str) -> None:
        self._last.pop(source, None)

    def of(self, source: HubObject, objects: Mapping[Key, HubObject]) -> Revision | None:
        """None if the source is not direct. Raises Unreadable."""
        scope, name = source.item.key.name, source.status.get("revision")
        if not name or (known := self.known(source)):
            return known if name else None
        try:
            self._last[scope] = last = self._read(objects, scope, name)
        except (Unreadable, ValidationError) as error:
            cause = error if isinstance(error, Unreadable) else "this release does not understand it"
            raise Unreadable(f"revision {name[:8]} of GitSource {scope} cannot be read: {cause}") from None
        return last[0]

    async def admitted(self, hub: HubView) -> dict[str, Revision]:
        """By source. One that cannot be read is held by the planner, and replaced by its source's next sync."""
        found: dict[str, Revision] = {}
        for key, source in list(hub.of_kind(GIT_SOURCE).items()):
            with contextlib.suppress(Unreadable):
                found |= {key.name: revision} if (revision := await self.load(source, hub)) else {}
        return found

    async def load(self, source: HubObject, hub: HubView) -> Revision | None:
        """`of`, away from the event loop."""
        if not source.status.get("revision"):
            return None
        if known := self.known(source):
            return known
        # Every sync asks for every revision. Threads would parse each many times over, and crowd out the loop.
        async with self._reading:
            return self.known(source) or await asyncio.to_thread(self.of, source, hub.objects)

    def _read(self, objects: Mapping[Key, HubObject], scope: str, name: str) -> tuple[Revision, dict[str, _Chunk]]:
        head, (before, parsed) = read_head(objects, scope, name), self._last.get(scope, (None, {}))
        unknown = frozenset((group, kind) for group, kind in head.about["unknownKinds"])
        if before and before.unknown_kinds != unknown:
            parsed = {}
        chunks = {
            chunk: parsed.get(chunk) or _parse(read_chunk(objects, scope, chunk, _MANIFESTS), scope, unknown)
            for chunk in head.chunks
        }
        found, policies = dict[Key, ObjectRevision](), dict[str, SchedulePolicy]()
        for some_objects, some_policies, _ in chunks.values():
            found |= some_objects
            policies |= some_policies
        profiles = Catalog(profile for *_, some in chunks.values() for profile in some)
        settings = Scope(Destination.model_validate(head.about["destination"]), policies, head.about["prune"], profiles)
        return Revision(name, settings, found, unknown), chunks


def _parse(manifests: list[Obj], scope: str, unknown_kinds: Collection[GroupKind]) -> _Chunk:
    objects, policies, profiles = {}, {}, []
    for manifest in manifests:
        if (key := Key.of(manifest)).group_kind == POLICY:
            policies[key.name] = SchedulePolicy.from_manifest(manifest)
        elif key.group_kind == KIND_PROFILE:
            profiles.append(manifest)
        else:
            objects[key.within(scope)] = object_revision(manifest, scope, unknown_kinds)
    return objects, policies, profiles
