"""Decides when a change on the hub reaches the planner, so that it never sees half a commit or half a group."""

import contextlib
from collections.abc import Callable, Collection

from nova_kube.failures import record
from nova_kube.tasks import give_way
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.chunks import source_of
from nova_reconciler.hub.inputs import Inputs
from nova_reconciler.hub.inventory import listed
from nova_reconciler.hub.objects import HubObject
from nova_reconciler.hub.revisions import Revisions
from nova_schemas.kinds import CLUSTER, GIT_SOURCE, NOVA_GROUPS
from nova_schemas.names import GIT_SYNC
from nova_schemas.objects import Key
from nova_schemas.packed import Unreadable

# A group that keeps gaining members is planned after this many quiet periods all the same.
_LONGEST_WAIT = 10
_Group = tuple[str, str]


class Intake:
    def __init__(
        self, cache: HubCache, revisions: Revisions, inputs: Inputs, quiet_period: float, wake: Callable[[float], None]
    ) -> None:
        self.whole: set[str] = set()
        """Sources that are writing a commit. The planner keeps all of the one before until they are done."""
        self.failed: dict[Key, str] = {}
        self._cache, self._revisions, self._inputs = cache, revisions, inputs
        self._quiet_period, self._wake = quiet_period, wake
        self._dirty: set[Key] = set()
        self._to_read: set[str] = set()
        self._torn: set[str] | None = None
        """Sources that were in the middle of a commit when this process first looked."""
        self._forming: dict[Key, tuple[_Group, ...]] = {}
        self._arrivals: dict[_Group, tuple[float, float]] = {}
        cache.listen(self._on_change)

    def _on_change(self, key: Key, old: HubObject | None, new: HubObject | None) -> None:
        if key.group_kind == GIT_SOURCE:
            self._to_read.add(key.name)
        elif new and (source := source_of(key, new)) in self._inputs.unreadable:
            self._to_read.add(source)
        if key.group_kind in (CLUSTER, GIT_SOURCE) or not old or not new or old.source != new.source:
            self._dirty.add(key)
            self._wake(0)

    async def take_in(self, now: Callable[[], float]) -> set[Key]:
        """Returns the users' objects that have changed. The inputs then match the cache, until the caller waits."""
        # Revisions come first, so that a source which changes inlet is never seen in both.
        changed = await self.read_revisions()
        earlier, self.failed = self.failed, {}
        ready = self._ready(now())
        for key in ready:
            try:
                changed |= self._inputs.set_object(key, self._cache.objects.get(key))
            except Exception as error:
                self.fail(key, error, is_news=key not in earlier)
        return changed | {key for key in ready if key.group not in NOVA_GROUPS} | earlier.keys()

    async def read_revisions(self) -> set[Key]:
        """Returns the objects that have changed."""
        changed: set[Key] = set()
        while self._to_read:
            await give_way()
            changed |= await self._read(self._to_read.pop())
        return changed

    def fail(self, key: Key, error: Exception, *, is_news: bool) -> None:
        self.failed[key] = f"it cannot be planned, because of {record('planning', key, error, is_news=is_news)}"

    async def _read(self, name: str) -> set[Key]:
        source = self._cache.objects.get(key := Key.cluster_scoped(GIT_SOURCE, name))
        try:
            revision = await self._revisions.load(source, self._cache) if source else None
        except Exception as error:
            cause = str(error) if isinstance(error, Unreadable) else record("planning", key, error)
            self._inputs.unreadable[name] = cause
            return set()
        if revision is None:
            self._revisions.forget(name)
        return self._inputs.set_revision(name, revision)

    def _ready(self, now: float) -> set[Key]:
        ready = self._dirty.difference(*self._being_written())
        ready.difference_update(self._in_forming_groups(ready, now))
        self._dirty -= ready
        return ready

    def _being_written(self) -> list[set[Key]]:
        """Clusters are exempt, for their heartbeats' sake."""
        writing = {}
        for key, source in self._cache.of_kind(GIT_SOURCE).items():
            with contextlib.suppress(Unreadable):
                if source.status.get("applyingCommit"):
                    writing[key.name] = listed(source, "inventory")
        self._torn = set(writing) if self._torn is None else self._torn & writing.keys()
        self.whole = writing.keys() - self._torn
        waiting = (self._dirty & writing[name] for name in self.whole)
        return [{key for key in keys if key.group_kind not in (CLUSTER, GIT_SOURCE)} for keys in waiting]

    def _in_forming_groups(self, ready: Collection[Key], now: float) -> Collection[Key]:
        """What Argo CD, Flux or kubectl writes has no commit around it, so a new group waits until it is quiet."""
        inputs, period = self._inputs, self._quiet_period
        labels = {policy.spec.group_by.label_key for policy in inputs.policies.values() if policy.spec.group_by}
        for key in ready if labels else ():
            obj = self._cache.objects.get(key)
            if obj and key not in inputs.defined and key not in self._forming and GIT_SYNC not in obj.authors:
                self._forming[key] = tuple((name, obj.item.labels[name]) for name in labels if name in obj.item.labels)
                for group in self._forming[key]:
                    self._arrivals[group] = self._arrivals.get(group, (now, now))[0], now
        waits = {
            group: min(last + period, first + _LONGEST_WAIT * period) - now
            for group, (first, last) in self._arrivals.items()
        }
        self._arrivals = {group: times for group, times in self._arrivals.items() if waits[group] > 0}
        self._forming = {
            key: groups for key, groups in self._forming.items() if any(g in self._arrivals for g in groups)
        }
        if self._arrivals:
            self._wake(min(waits[group] for group in self._arrivals))
        return self._forming.keys()
