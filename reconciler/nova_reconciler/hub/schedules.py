"""The Schedules of every cluster: the scheduler's only memory of what runs where."""

import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from nova_kube.client import Client
from nova_kube.errors import ApiError, Conflict, KubeError, Unreachable
from nova_kube.failures import notify, record
from nova_kube.informer import Informer
from nova_kube.nova_resources import SCHEDULES
from nova_kube.queue import LASTING_SECONDS, backoff
from nova_kube.tasks import each, give_way
from nova_reconciler.advancing.copy_state import CopyState
from nova_reconciler.hub.reports import checked, unreported
from nova_reconciler.hub.shards import Homes, Shard, reshard
from nova_schemas.bundle import ENTRIES, Entry
from nova_schemas.cluster import Rewind
from nova_schemas.names import CLUSTER_NAMESPACE_PREFIX, cluster_namespace
from nova_schemas.objects import Key, Obj, map_at
from nova_schemas.packed import FORMAT, Unreadable
from nova_schemas.report import OUTCOMES
from nova_schemas.schedule import Schedule, ScheduleSpec

log = logging.getLogger(__name__)
# Tracking who owns each field would be a large part of the hub's work on a Schedule. Once cleared, it stays off.
_UNTRACKED = {"op": "add", "path": "/metadata/managedFields", "value": [{}]}
_LONGEST_PAUSE, _MOST_KEPT = 10.0, 16
_LOOP = "planning"


class _Refusal(NamedTuple):
    message: str
    tries: int
    since: float
    retry_at: float
    has_lasted: bool


class ScheduleStore:
    def __init__(self, client: Client) -> None:
        self.informer = Informer(
            client, SCHEDULES, Schedule.from_hub, self._on_schedule, stand_in=_damaged, gradual=True
        )
        self.standing: dict[Key, dict[str, CopyState]] = {}
        """The inner maps are replaced, never changed, so a shallow copy stays as it is."""
        self.unreadable: dict[Key, str] = {}
        """Schedules whose bundle cannot be read. While a cluster has one, nothing is written for it."""
        self.on_standing: list[Callable[[Key, str, CopyState | None, CopyState | None], None]] = []
        self.on_loss: list[Callable[[str, bool], None]] = []
        """Called with a cluster whose Schedule has gone or gone back, and whether it went back."""
        self.on_readability: list[Callable[[], None]] = []
        self._client = client
        self._shards: dict[str, dict[str, Shard]] = {}
        self._homes: defaultdict[str, Homes] = defaultdict(Homes)
        self._scopes: dict[tuple[str, Key], str] = {}
        """By cluster and plain key, the scope of each entry from a direct source."""
        self._sent: dict[tuple[str, str], tuple[str, Shard]] = {}
        self._refusals: dict[str, _Refusal] = {}
        self._unsure: set[str] = set()
        """Clusters for which a write may have landed without an answer."""
        self._owed: dict[str, tuple[Mapping[Key, Entry | None], Rewind]] = {}
        """Answers to rewinds that the hub has refused so far."""

    async def load(self) -> None:
        """Lists once, for a command that does not keep watching."""
        await self.informer.relist()
        for key, cause in self.unreadable.items():
            raise Unreadable(f"{key}: {cause}")

    def keys_on(self, cluster: str) -> set[Key]:
        keys = (key for shard in self._shards.get(cluster, {}).values() for key in shard.entries)
        return {key.within(self._scopes.get((cluster, key), "")) for key in keys}

    def has_answered(self, cluster: str, rewind: Rewind) -> bool:
        if cluster in self._owed:
            return self._owed[cluster][1].token == rewind.token
        shards = self._shards.get(cluster, {})
        return bool(shards) and all(shard.rewind_token == rewind.token for shard in shards.values())

    def is_troubled(self, cluster: str) -> bool:
        return cluster in self._refusals or bool(self._unreadable_on(cluster))

    def may_write(self, cluster: str) -> bool:
        return self._is_due(cluster) and cluster not in self._owed and not self._unreadable_on(cluster)

    def obstacle(self, cluster: str) -> str | None:
        """What keeps the cluster's Schedules from being written, once that has lasted."""
        for key in self._unreadable_on(cluster):
            remedy = "delete it, and the cluster's agent will say what runs there"
            return f"{key} cannot be read: {self.unreadable[key]}; {remedy}"
        refusal = self._refusals.get(cluster)
        return f"its Schedules cannot be written: {refusal.message}" if refusal and refusal.has_lasted else None

    def forget_refusals(self, but: Collection[str]) -> None:
        """Those of clusters for which nothing waits to be written any more."""
        self._refusals = {name: last for name, last in self._refusals.items() if name in but or name in self._owed}

    @property
    def next_try(self) -> float | None:
        """In how many seconds a refused write may be tried again."""
        now = time.monotonic()
        pauses = [
            refusal.retry_at - now for cluster, refusal in self._refusals.items() if not self._unreadable_on(cluster)
        ]
        return min((pause if pause > 0 else 1 for pause in pauses), default=None)

    def unrecorded(self) -> dict[str, tuple[set[Key], bool]]:
        """For each cluster whose record is in doubt, the plain keys that may run there, and whether that is all."""
        found = {cluster: ({key.plain for key in changes}, True) for cluster, (changes, _) in self._owed.items()}
        for key in self.unreadable:
            cluster = key.namespace.removeprefix(CLUSTER_NAMESPACE_PREFIX)
            shard, (keys, is_all) = self._shards[cluster][key.name], found.get(cluster, (set(), True))
            is_listed = shard.is_reported and not shard.report_problem and len(shard.outcomes) == self._count(key)
            found[cluster] = keys.union(shard.entries, shard.outcomes), is_all and is_listed
        return found

    async def catch_up(self, fleet: Collection[str]) -> None:
        """A write that got no answer may have landed. Planning without it could place a unit twice."""
        self._owed = {cluster: answer for cluster, answer in self._owed.items() if cluster in fleet}
        await self._read_again()
        for cluster in list(filter(self._is_due, self._owed)):
            with contextlib.suppress(KubeError):
                await self.write(cluster, *self._owed[cluster])

    async def _read_again(self) -> None:
        for cluster in list(self._unsure):
            for schedule in await self._client.list_all(SCHEDULES, cluster_namespace(cluster)):
                self.informer.put(schedule)
            self._unsure.discard(cluster)

    def _count(self, key: Key) -> int:
        return self.informer.items[key].spec.objects

    def _is_due(self, cluster: str) -> bool:
        return cluster not in self._refusals or time.monotonic() >= self._refusals[cluster].retry_at

    def _unreadable_on(self, cluster: str) -> list[Key]:
        return [key for key in self.unreadable if key.namespace == cluster_namespace(cluster)]

    async def write(
        self,
        cluster: str,
        changes: Mapping[Key, Entry | None],
        answering: Rewind | None = None,
        *,
        texts: Mapping[Key, bytes] | None = None,
    ) -> None:
        """An answer that the hub refuses is kept for `catch_up`, so that a restore does not wait for one cluster."""
        if not answering and (cluster in self._owed or self._unreadable_on(cluster)):
            raise KubeError(f"{cluster}: {self.obstacle(cluster) or 'its Schedules are being restored'}")
        started = time.monotonic()
        try:
            await self._write(cluster, changes, answering, texts)
        except Exception as cause:
            error = cause if isinstance(cause, KubeError) else KubeError(record(_LOOP, None, cause))
            self._note_failure(cluster, error, started)
            if not answering or isinstance(error, Unreachable | Conflict):
                raise error from None
            self._owed[cluster] = changes, answering
        else:
            self._refusals.pop(cluster, None)
            self._owed.pop(cluster, None)

    def _note_failure(self, cluster: str, error: KubeError, started: float) -> None:
        if isinstance(error, Conflict) or not (isinstance(error, ApiError) and error.code < 500):
            self._unsure.add(cluster)
        old, now = self._refusals.get(cluster), time.monotonic()
        tries, since = (old.tries + 1, old.since) if old else (1, now)
        # The other clusters wait while a write hangs, so one that keeps hanging is tried the more rarely.
        pause = max(backoff(tries, _LONGEST_PAUSE), 5 * (now - started) if old else 0)
        self._refusals[cluster] = _Refusal(str(error), tries, since, now + pause, now - since >= LASTING_SECONDS)
        if tries.bit_count() == 1:
            log.warning("writing the Schedules of %s: %s", cluster, error)

    async def _write(
        self,
        cluster: str,
        changes: Mapping[Key, Entry | None],
        answering: Rewind | None,
        texts: Mapping[Key, bytes] | None,
    ) -> None:
        shards = self._shards.get(cluster, {})
        # A cluster has one entry for each name. One scope's arrival wins over another's departure.
        keys = {key.plain: key for key in sorted(changes, key=lambda key: _precedence(changes[key]))}
        entries = {plain: changes[key] for plain, key in keys.items()}
        texts = texts and {plain: texts[key] for plain, key in keys.items() if key in texts}
        drafts, last = reshard(shards, entries, texts, self._homes[cluster])
        newest = max(shards.values(), key=lambda shard: shard.sequence, default=Shard())
        sequence, token = newest.sequence + 1, newest.rewind_token
        if answering:
            sequence, token = max(sequence, answering.sequence + 1), answering.token
            untouched = {name: Shard(entries=dict(shard.entries)) for name, shard in shards.items()}
            drafts = (untouched or {"shard-0000": Shard()}) | drafts
        known = {name: shard.sequence for name, shard in shards.items()}

        async def send(name: str) -> None:
            draft, namespace = drafts[name], cluster_namespace(cluster)
            bundle = draft.bundle()
            spec = ScheduleSpec(
                sequence=sequence, batch=len(drafts), rewind_token=token, objects=len(draft.entries), bundle=bundle
            ).dump()
            # The texts make the next edit quicker, which is not worth their memory for all of a large commit.
            self._sent[cluster, name] = bundle, draft if len(drafts) <= _MOST_KEPT else replace(draft, encoded={})
            if name not in known:
                reply = await self._client.create(SCHEDULES, SCHEDULES.manifest(name, namespace, spec=spec))
            else:
                # The test fences off a stale writer without colliding with the agent's reports.
                fence = {"op": "test", "path": "/spec/sequence", "value": known[name]}
                try:
                    reply = await self._client.patch(
                        SCHEDULES, name, [fence, _UNTRACKED, {"op": "add", "path": "/spec", "value": spec}], namespace
                    )
                except ApiError as error:
                    # A failed test and an admission policy's refusal have the same code.
                    raise (
                        Conflict(error.code, f"{namespace}/{name}: {error}") if error.code == 422 else error
                    ) from None
            await give_way()
            self.informer.put(reply)

        await each(drafts.keys() - last, send)
        await each(last, send)

    def _on_schedule(self, key: Key, _: Schedule | None, schedule: Schedule | None) -> None:
        if not key.namespace.startswith(CLUSTER_NAMESPACE_PREFIX):
            return
        cluster = key.namespace.removeprefix(CLUSTER_NAMESPACE_PREFIX)
        shards = self._shards.setdefault(cluster, {})
        old = shards.pop(key.name, Shard())
        was_unreadable = self.unreadable.pop(key, None) is not None
        new = shards.setdefault(key.name, self._decoded(cluster, key, schedule, old)) if schedule else Shard()
        if old.entries is not new.entries:
            self._homes[cluster].replace(key.name, old.entries.keys(), new.entries.keys())
        if was_unreadable != (key in self.unreadable):
            notify(_LOOP, None, self.on_readability)
        if (went_back := new.sequence < old.sequence and not self.informer.live.is_set()) or schedule is None:
            notify(_LOOP, None, self.on_loss, cluster, went_back)
        for changed in old.entries.keys() | new.entries.keys():
            same_entry = old.entries.get(changed) is new.entries.get(changed)
            same_outcome = old.outcomes.get(changed) is new.outcomes.get(changed)
            if not same_entry or not same_outcome or old.report_problem != new.report_problem:
                self._refresh(cluster, changed)

    def _decoded(self, cluster: str, key: Key, schedule: Schedule, old: Shard) -> Shard:
        spec, report = schedule.spec, schedule.status.report
        shard = replace(old, sequence=spec.sequence, rewind_token=spec.rewind_token, report=report)
        shard.is_reported = schedule.status.observed_sequence == spec.sequence
        bundle, sent = self._sent.get((cluster, key.name), (None, old))
        if bundle == spec.bundle:
            shard.entries, shard.encoded, shard.stored_bundle = sent.entries, sent.encoded, spec.bundle
        elif not old.stored_bundle or old.stored_bundle != spec.bundle:
            try:
                shard.entries, shard.encoded = {entry.key: entry for entry in ENTRIES.unpack(spec.bundle)}, {}
                shard.stored_bundle = spec.bundle
            except Unreadable as error:
                self.unreadable[key] = str(error)
        if report != old.report:
            try:
                found, damaged = OUTCOMES.salvage(report, old.unpacked_outcomes, checked) if report else ({}, 0)
                shard.report_problem = "it is damaged" if damaged else None
            except Unreadable as error:
                found, shard.report_problem = {}, str(error)
            shard.unpacked_outcomes, shard.outcomes = found, {outcome.key: outcome for outcome in found.values()}
        return shard

    def _refresh(self, cluster: str, key: Key) -> None:
        # An entry is in two shards for a moment when it changes shard.
        holders = [self._shards[cluster][name] for name in self._homes[cluster].of(key)]
        shard = max(holders, key=lambda holder: holder.sequence, default=None)
        was_in, new = self._scopes.pop((cluster, key), ""), None
        if shard:
            outcome = shard.outcomes.get(key)
            if outcome is None and shard.report_problem:
                outcome = unreported(key, shard.report_problem)
            new = CopyState(shard.entries[key], outcome)
        if scope := new.entry.scope if new else "":
            self._scopes[cluster, key] = scope
        if was_in != scope:
            self._set(key.within(was_in), cluster, None)
        self._set(key.within(scope), cluster, new)

    def _set(self, key: Key, cluster: str, new: CopyState | None) -> None:
        here = self.standing[key] = dict(self.standing.get(key, {}))
        old = here.pop(cluster, None)
        if new:
            here[cluster] = new
        elif not here:
            del self.standing[key]
        if old != new:
            notify(_LOOP, key, self.on_standing, key, cluster, old, new)


def _precedence(entry: Entry | None) -> int:
    return 0 if entry is None else 1 if entry.action == "Retire" else 2


def _damaged(obj: Obj, _: str) -> Schedule:
    """A Schedule whose own fields are invalid counts as one whose bundle cannot be read."""
    sequence = map_at(obj, "spec").get("sequence")
    spec = {"sequence": sequence if type(sequence) is int and sequence > 0 else 1, "bundle": f"{FORMAT}:"}
    return Schedule.from_hub(SCHEDULES.manifest(obj["metadata"]["name"], obj["metadata"]["namespace"], spec=spec))
