"""After the hub was restored or replaced, takes what an agent says it runs as the current placements."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from nova_kube.client import Client
from nova_kube.resources import CONFIG_MAPS
from nova_reconciler.advancing.advance import issue
from nova_reconciler.advancing.copy_state import CopyState, ObjectRevision
from nova_reconciler.advancing.leaving import tombstone
from nova_reconciler.advancing.outline import outline
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.inputs import Inputs
from nova_reconciler.hub.objects import HubObject
from nova_reconciler.hub.restore_record import RestoreRecord, last_restore
from nova_reconciler.hub.schedules import ScheduleStore
from nova_reconciler.planning.matching.sizing import pods_of
from nova_reconciler.planning.model.item import Item
from nova_schemas.bundle import Entry, Share
from nova_schemas.cluster import Rewind
from nova_schemas.kinds import CLUSTER
from nova_schemas.objects import Key, digest, map_at
from nova_schemas.packed import Pieces, Unreadable, is_piece
from nova_schemas.report import RUNNING, Running

log = logging.getLogger(__name__)


class Restore:
    def __init__(
        self, client: Client, cache: HubCache, store: ScheduleStore, inputs: Inputs, wake: Callable[[float], None]
    ) -> None:
        self._client, self._cache, self._store, self._inputs, self._wake = client, cache, store, inputs, wake
        self._is_suspected = False
        self._begun: str | None = None
        """The restore whose reports are awaited. After a restart, those that are unanswered begin another."""
        self._pieces: dict[str, tuple[object, Pieces]] = {}
        """By cluster, with the token of the rewind that they are for."""
        store.on_loss.append(self._suspect)
        cache.listen(self._on_change)

    def _on_change(self, key: Key, _: HubObject | None, new: HubObject | None) -> None:
        """Here, since a step sees only the latest status, and could miss a piece."""
        if key.group_kind == CLUSTER:
            rewind, (token, pieces) = map_at(new and new.status, "rewind"), self._pieces.pop(key.name, (None, None))
            if is_piece(text := str(rewind.get("running"))):
                pieces = pieces if pieces and token == rewind.get("token") else Pieces()
                pieces.add(text)
                self._pieces[key.name] = rewind.get("token"), pieces

    def _listed(self, cluster: str, rewind: Rewind) -> str | None:
        """None until all of it has arrived."""
        if not is_piece(rewind.running):
            return rewind.running
        token, pieces = self._pieces.get(cluster, (None, None))
        return pieces.whole if pieces and token == rewind.token else None

    def _suspect(self, cluster: str, went_back: bool) -> None:
        """What a deleted Schedule recorded still runs, unless its Cluster was removed first."""
        if went_back or Key.cluster_scoped(CLUSTER, cluster) in self._cache.objects:
            self._is_suspected, self._begun = True, None
            self._wake(0)

    async def is_under_way(self) -> bool:
        """While it is, nothing may be planned."""
        clusters, stored = self._inputs.clusters, last_restore(self._cache.objects)
        reports = {
            name: rewind
            for name, cluster in clusters.items()
            if (rewind := cluster.status.rewind) and not self._store.has_answered(name, rewind)
        }
        lists = {name: self._listed(name, rewind) for name, rewind in reports.items()}
        rewinds = {
            name: running
            for name, packed in lists.items()
            if packed is not None and (running := _readable(name, packed)) is not None
        }
        is_arriving = any(
            text is None and self._inputs.members[name].liveness == "Ready" for name, text in lists.items()
        )
        beats = {name: beat for name, cluster in clusters.items() if (beat := cluster.status.last_update_time)}
        record, is_wanted = stored, bool(rewinds or is_arriving or self._is_suspected or self._begun)
        if is_wanted and (stored is None or stored.id != self._begun):
            log.warning("the hub was restored or replaced; asking the agents what runs before planning again")
            record = RestoreRecord(digest([time.time(), stored and stored.id]), beats)
        if record is None:
            return False
        unheard = {
            name: beat
            for name, beat in record.unheard.items()
            if name not in rewinds and (beats.get(name) == beat or name in reports)
        }
        if is_wanted:
            self._is_suspected, self._begun = False, record.id
        # Written before any answer, since an answer ends the agent's own hold.
        if (record := replace(record, unheard=unheard)) != stored:
            self._cache.put(await self._client.apply(CONFIG_MAPS, record.manifest()))
            if last_restore(self._cache.objects) != record:
                return True
        if not is_wanted:
            return False
        # A copy that one cluster no longer has may run on another, whose agent is about to say so.
        if is_arriving or any(
            self._inputs.members[name].liveness == "Ready" for name in unheard.keys() - reports.keys()
        ):
            return True
        for name, running in rewinds.items():
            recorded = {key: self._store.standing[key][name] for key in self._store.keys_on(name)}
            scopes, labels = self._inputs.revisions.items(), self._inputs.members[name].labels
            bound = [scope for scope, found in scopes if found.scope.destination.cluster_selector.matches(labels)]
            entries = entries_for(running, recorded, self._inputs.sources, time.time(), sorted(bound))
            await self._store.write(name, entries, answering=reports[name])
        self._begun = None
        return self._is_suspected


@lru_cache(maxsize=16)
def _readable(cluster: str, packed: str) -> list[Running] | None:
    try:
        return RUNNING.unpack(packed)
    except Unreadable as error:
        log.error("%s stays on hold, because its list of what it runs cannot be read: %s", cluster, error)
        return None


def entries_for(
    running: list[Running],
    recorded: Mapping[Key, CopyState],
    sources: Mapping[Key, ObjectRevision],
    now: float,
    scopes: Sequence[str] = (),
) -> dict[Key, Entry | None]:
    """Every copy is put on hold until the next plan, since the restored manifests may be older than what runs.

    A copy does not say whose it is. Without a record, it goes to the hub, or else to the first of `scopes` with it.
    """
    known = {key.plain: key for key in recorded}
    items: dict[Key, Item] = {key: source.item for key, source in sources.items()}
    entries: dict[Key, Entry | None] = dict.fromkeys(recorded)
    for copy in running:
        defined = (key for scope in ("", *scopes) if (key := copy.key.within(scope)) in sources)
        key = known.get(copy.key) or next(defined, copy.key)
        source = sources.get(key)
        old = recorded[key].entry if key in recorded else None
        if copy.deleted and not (source and source.uid == copy.source_uid):
            continue
        if old and old.action == "Retire" and old.uid == copy.uid and source is None:
            entries[key] = old
            continue
        share = replace(old.share if old else Share(), replicas=copy.replicas)
        if source:
            share = replace(share, pods=pods_of(source.item, copy.replicas, items), stateful=source.item.stateful)
        entry: Entry | None = Entry(
            copy.key,
            outline((source and source.item.manifest) or {"apiVersion": copy.api_version}),
            digest(["Hold", copy.uid]),
            "Hold",
            copy.uid,
            run_once=bool(copy.finished or copy.run or (source and source.run)),
            finished=copy.finished,
            source_uid=(copy.source_uid or source.uid) if source else "",
            share=share,
            run=copy.run or (old.run if old and old.uid == copy.uid else ""),
            failed=copy.failed,
        )
        if entry and copy.stopping and not copy.finished:
            # Its pods may still run, so a successor has to wait for them.
            entry = tombstone(CopyState(replace(entry, confirm_stop=True)))
        entries[key] = entry and issue(replace(entry, scope=key.scope), old, now)
    return entries
